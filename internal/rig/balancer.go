package rig

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"sync/atomic"
	"time"
)

// Balancer gives each request to the next server in turn, also within one
// connection, and passes over a server that is not listening.
type Balancer struct {
	URL string

	servers   []*net.TCPAddr
	turn      atomic.Uint64
	front     *http.Server
	transport *http.Transport
}

// StartBalancer listens at addr.
func StartBalancer(addr *net.TCPAddr, servers ...*net.TCPAddr) (*Balancer, error) {
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, err
	}
	b := &Balancer{
		URL: "http://" + listener.Addr().String(), servers: servers,
		transport: &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true, ExpectContinueTimeout: time.Second},
	}
	quiet := slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	b.front = &http.Server{ReadHeaderTimeout: time.Minute, ErrorLog: quiet, Handler: &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.RawQuery = "http", r.In.URL.RawQuery },
		Transport: b, ErrorLog: quiet,
	}}
	go b.front.Serve(listener) //nolint:errcheck // It ends with Close.
	return b, nil
}

// RoundTrip implements [http.RoundTripper].
func (b *Balancer) RoundTrip(r *http.Request) (response *http.Response, err error) {
	first := b.turn.Add(1)
	for i := range uint64(len(b.servers)) {
		attempt := r.Clone(r.Context())
		attempt.URL.Host = b.servers[(first+i)%uint64(len(b.servers))].String()
		if r.Body != nil {
			attempt.Body = io.NopCloser(r.Body) // A failed dial would close it.
		}
		response, err = b.transport.RoundTrip(attempt)
		if failure, ok := errors.AsType[*net.OpError](err); !ok || failure.Op != "dial" {
			break
		}
	}
	return response, err
}

// Close stops listening.
func (b *Balancer) Close() error {
	defer b.transport.CloseIdleConnections()
	return b.front.Close()
}
