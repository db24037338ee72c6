package app_test

import (
	"log/slog"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app"
)

func TestBadSettingsAreNamed(t *testing.T) {
	t.Parallel()
	for flag, cause := range map[string]string{
		"--tls-cert=cert.pem": "--tls-key", "--base-url=registry.test": "--base-url", "--database-url=mysql://db": "--database-url",
		"--storage-url=file://folder": "--storage-url", "--secret-key=abc": "64 hex digits", "--admin-token=short": "at least 24", "--listen=8080": "--listen",
	} {
		var config app.Config
		_, err := kong.Must(&config).Parse([]string{"--listen=127.0.0.1:0", "--data=" + t.TempDir(), flag})
		require.NoError(t, err)
		_, err = app.Open(t.Context(), config, slog.New(slog.DiscardHandler))
		assert.ErrorContains(t, err, cause)
	}
}
