package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/larder-registry/larder/internal/textfile"
)

const (
	headerTimeout  = 20 * time.Second
	maxHeaderBytes = 64 << 10
)

// Listener is an open port.
type Listener struct {
	socket *net.TCPListener
	tls    *tls.Config
}

// Listen opens address, for HTTPS if a certificate is named.
func Listen(ctx context.Context, address, certFile, keyFile string) (*Listener, error) {
	var l Listener
	if certFile != "" {
		certificate, err := loadCertificate(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("load the TLS certificate: %w", err)
		}
		l.tls = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	}
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	l.socket, _ = socket.(*net.TCPListener)
	return &l, nil
}

func loadCertificate(certFile, keyFile string) (tls.Certificate, error) {
	chain, chainErr := textfile.Read(certFile)
	key, keyErr := textfile.Read(keyFile)
	if err := errors.Join(chainErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair([]byte(chain), []byte(key))
}

// URL returns the address under which this machine reaches the listener.
func (l *Listener) URL() string {
	host, port, _ := net.SplitHostPort(l.socket.Addr().String())
	if net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	if l.tls != nil {
		return "https://" + net.JoinHostPort(host, port)
	}
	return "http://" + net.JoinHostPort(host, port)
}

// Close releases the port, if [Listener.Serve] has not.
func (l *Listener) Close() error {
	if err := l.socket.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

// Serve runs until ctx ends, and then gives the requests under way up to grace to finish.
func (l *Listener) Serve(ctx context.Context, handler *Handler, grace time.Duration, log *slog.Logger) error {
	server := &http.Server{
		Handler: handler, ConnContext: withConn, TLSConfig: l.tls, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		ReadHeaderTimeout: min(headerTimeout, handler.patience), IdleTimeout: handler.patience, MaxHeaderBytes: maxHeaderBytes,
	}
	socket, failed := patientListener{l.socket, handler.patience}, make(chan error, 1)
	go func() {
		if l.tls != nil {
			failed <- server.ServeTLS(socket, "", "")
		} else {
			failed <- server.Serve(socket)
		}
	}()
	select {
	case err := <-failed:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}

	log.Info("stopping")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		log.Warn("cutting off the requests that outlasted --shutdown-timeout")
	}
	return server.Close()
}
