package app_test

import (
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/rig"
)

func TestKeysAndCertificatesAreReadHoweverTheyWereSaved(t *testing.T) {
	t.Parallel()
	upstream := httptest.NewTLSServer(http.NotFoundHandler())
	defer upstream.Close()
	key, err := x509.MarshalPKCS8PrivateKey(upstream.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	data, secretKey := t.TempDir(), strings.Repeat("0f", 32)
	first := apptest.Start(t, "", "--data="+data, "--secret-key="+secretKey)
	first.API(http.MethodPost, "/namespaces/main/repositories", `{"name":"up","format":"npm","kind":"remote","visibility":"public","remote":{"url":%q}}`, upstream.URL).Want(http.StatusCreated)
	first.Stop()

	for name, save := range map[string]func(string) string{
		"joined with marks": func(text string) string { return "\ufeff\n\ufeff" + text },
		"with returns":      func(text string) string { return strings.ReplaceAll(text, "\n", "\r") },
		"by PowerShell": func(text string) string {
			saved, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
			return saved
		},
	} {
		file := func(name, text string) string {
			require.NoError(t, os.WriteFile(filepath.Join(data, name), []byte(save(text)), 0o600))
			return filepath.Join(data, name)
		}
		file("secret-key", secretKey+"\n")
		certificate := file("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: upstream.Certificate().Raw})))
		node := apptest.Start(t, "", "--data="+data, rig.AllowLoopback, "--upstream-ca="+certificate, "--tls-cert="+certificate,
			"--tls-key="+file("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))))
		answer, err := upstream.Client().Get(node.URL + "/main/npm/up/absent")
		require.NoError(t, err, name)
		require.NoError(t, answer.Body.Close())
		require.Equal(t, http.StatusNotFound, answer.StatusCode, "%s: only a trusted upstream can say so", name)
		node.Stop()
	}
}
