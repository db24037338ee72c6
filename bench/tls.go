package main

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/larder-registry/larder/internal/rig"
)

// Verdaccio has no HTTP/2, so the row is OCI's.
var secured = format{
	name: "tls", subject: secureLarder, repository: oci.repository, path: oci.path,
	peers: []host{{secureDistribution, "/v2"}},
	rows: []row{{
		name: "blob-20KB-http2", prepare: ociBlobOverHTTP2, target: 2,
		references: []reference{{name: "nginx, a static file", host: host{peer: secureNginx}, prepare: staticFileOverHTTP2}},
	}},
}

// certificateVariable names the one authority that this process trusts. Its file holds the key as well.
const certificateVariable = "SSL_CERT_FILE"

func withTLS(p peer, configure func(s *server, certificate string) error) *peer {
	p.extra, p.configure = true, func(_ context.Context, s *server) error {
		s.secure = true
		return configure(s, os.Getenv(certificateVariable))
	}
	return &p
}

var (
	secureLarder = withTLS(*larder, func(s *server, certificate string) error {
		return s.runLarder("--tls-cert", certificate, "--tls-key", certificate)
	})
	secureNginx = withTLS(*nginx, func(s *server, certificate string) error {
		return s.runNginx(fmt.Sprintf("%s ssl http2; ssl_certificate %q; ssl_certificate_key %[2]q", s.addr, certificate))
	})
	secureDistribution = withTLS(*distribution, func(s *server, certificate string) error {
		if err := s.writeFile("config.yaml", []byte(rig.Distribution.Settings(s.addr, ""))); err != nil {
			return err
		}
		env := []string{"REGISTRY_HTTP_TLS_CERTIFICATE=" + certificate, "REGISTRY_HTTP_TLS_KEY=" + certificate}
		return s.serve(rig.Distribution.Tool, rig.Command{Args: []string{"serve", "config.yaml"}, Env: env}, "/v2/")
	})
)

// certify makes a certificate for 127.0.0.1, before this process first loads those that it trusts.
func (l *lab) certify() error {
	dir, dirErr := l.folder(machine)
	key, keyErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(dirErr, keyErr); err != nil {
		return err
	}
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(24 * time.Hour)}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	secret, secretErr := x509.MarshalPKCS8PrivateKey(key)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret})...)
	path := filepath.Join(dir, "loopback.pem")
	return errors.Join(certificateErr, secretErr, os.WriteFile(path, text, 0o600), os.Setenv(certificateVariable, path))
}

func ociBlobOverHTTP2(_ context.Context, s site) (workload, error) {
	s, image, err := s.storeImage(20_000)
	layer := image.Needs[1]
	return s.multiplex(layer.Path(), layer.Body), err
}

func staticFileOverHTTP2(_ context.Context, s site) (workload, error) {
	content := noise("file", 20_000)
	return s.multiplex("/file", content), s.writeFile("file", content)
}

// multiplex repeats a read on four connections, as four clients with eight streams each would.
func (s site) multiplex(path string, body []byte) workload {
	var transports [4]http.Transport
	for i := range transports {
		transports[i].Protocols = new(http.Protocols)
		transports[i].Protocols.SetHTTP2(true)
		transports[i].MaxConnsPerHost = 1
	}
	return func(ctx context.Context, _ time.Duration) (load, error) {
		read, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url()+s.path+path, nil)
		if err == nil && s.readAuth != "" {
			read.Header.Set("Authorization", s.readAuth)
		}
		return load{clients: connections, limit: math.MaxInt, operation: func(c *conn, i int) error {
			answer, err := transports[i%len(transports)].RoundTrip(read)
			if err != nil {
				return err
			}
			defer answer.Body.Close()
			c.body.Reset()
			if _, err = c.body.ReadFrom(answer.Body); err == nil && !bytes.Equal(c.body.Bytes(), body) {
				return fmt.Errorf("%s: %w: %s", path, errWrongBody, answer.Status)
			}
			return err
		}}, err
	}
}
