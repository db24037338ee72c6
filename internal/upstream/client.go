// Package upstream is the guarded HTTP client through which remote
// repositories reach other registries.
package upstream

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/textfile"
)

// Options configure a [Client].
type Options struct {
	// Allow is as for [NewGuard].
	Allow []string
	// CAFile holds certificates to trust beside the system's.
	CAFile string
	// Patience is how long an upstream may stay silent, before or during its answer.
	Patience time.Duration
	// DocumentLimit bounds what [Endpoint.Fetch] reads, decompressed.
	DocumentLimit httpx.Limit
}

// Client holds the connections that all endpoints share.
type Client struct {
	options         Options
	guard           *Guard
	direct, proxied *http.Transport
	proxyFor        func(*http.Request) (*url.URL, error)
	resolve         resolver
}

// NewClient returns a client that honours HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
func NewClient(options Options) (*Client, error) {
	guard, err := NewGuard(options.Allow)
	if err != nil {
		return nil, err
	}
	roots, err := loadRoots(options.CAFile)
	if err != nil {
		return nil, fmt.Errorf("--upstream-ca: %w", err)
	}
	c := &Client{options: options, guard: guard, proxyFor: http.ProxyFromEnvironment, resolve: net.DefaultResolver.LookupNetIP}
	c.direct = &http.Transport{
		DialContext:     guard.dial,
		TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		// A file must arrive as its digest knows it, even if it is labelled gzip.
		DisableCompression:  true,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: options.Patience},
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     90 * time.Second,
	}
	// The operator chose the proxy, so its own address needs no guard.
	c.proxied = c.direct.Clone()
	c.proxied.DialContext = (&net.Dialer{Timeout: dialTimeout}).DialContext
	c.proxied.Proxy = func(r *http.Request) (*url.URL, error) { return c.proxyFor(r) }
	return c, nil
}

// loadRoots returns nil for the system's certificates alone.
func loadRoots(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	text, err := textfile.Read(file)
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if !roots.AppendCertsFromPEM([]byte(text)) {
		return nil, fmt.Errorf("%s holds no PEM certificate", file)
	}
	return roots, nil
}

// roundTrip makes one hop, so the guard sees every redirect.
func (c *Client) roundTrip(r *http.Request) (*http.Response, error) {
	proxy, err := c.proxyFor(r)
	if err != nil {
		return nil, err
	}
	if proxy == nil {
		return c.direct.RoundTrip(r)
	}
	if err := c.guard.checkProxied(r.Context(), c.resolve, r.URL.Hostname()); err != nil {
		return nil, err
	}
	return c.proxied.RoundTrip(r)
}

// Close drops the idle connections.
func (c *Client) Close() error {
	c.direct.CloseIdleConnections()
	c.proxied.CloseIdleConnections()
	return nil
}
