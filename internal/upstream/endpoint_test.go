package upstream

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/httpx"
)

var (
	thing = Request{Path: []string{"thing"}}
	login = Credentials{Username: "ci", Password: "secret"}
)

const loginHeader = "Basic Y2k6c2VjcmV0"

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

// echo answers with the credentials that it was sent.
func echo(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("Authorization")) }

func connect(t *testing.T, address string, credentials Credentials, adjust ...func(*Options)) *Endpoint {
	t.Helper()
	options := Options{Allow: []string{"127.0.0.1"}, Patience: time.Minute, DocumentLimit: httpx.Limit{Bytes: 1 << 20, Setting: "--max-listing-size"}}
	for _, change := range adjust {
		change(&options)
	}
	client, err := NewClient(options)
	require.NoError(t, err)
	client.proxyFor = func(*http.Request) (*url.URL, error) { return nil, nil }
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	base, err := url.Parse(address)
	require.NoError(t, err)
	return client.Endpoint("main/remote", base, credentials, false)
}

func fetch(t *testing.T, e *Endpoint, req Request) string {
	t.Helper()
	document, err := e.Fetch(t.Context(), req)
	require.NoError(t, err)
	return string(document.Body)
}

// trust returns an option that adds a test server's certificate, saved as Windows would.
func trust(t *testing.T, server *httptest.Server) func(*Options) {
	t.Helper()
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	file := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(file, []byte("\ufeff"+strings.ReplaceAll(string(text), "\n", "\r\n")), 0o600))
	return func(o *Options) { o.CAFile = file }
}

func TestGuardAppliesAtDialTimeAndOnEachRedirect(t *testing.T) {
	t.Parallel()
	var reached atomic.Int32
	inner := serve(t, func(http.ResponseWriter, *http.Request) { reached.Add(1) })
	outer := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, inner.URL, http.StatusFound) })
	byName := strings.Replace(outer.URL, "127.0.0.1", "localhost", 1)

	for address, allow := range map[string][]string{inner.URL: nil, byName: {"localhost"}} {
		_, err := connect(t, address, Credentials{}, func(o *Options) { o.Allow = allow }).Fetch(t.Context(), thing)
		assert.ErrorIs(t, err, fault.BadGateway)
		assert.ErrorContains(t, err, "127.0.0.1 is not a public address")
	}
	assert.Zero(t, reached.Load())
	fetch(t, connect(t, outer.URL, Credentials{}), thing)
	assert.EqualValues(t, 1, reached.Load())
}

func TestCredentialsStayWithTheirOrigin(t *testing.T) {
	t.Parallel()
	cdn := serve(t, echo)
	origin := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/base/away":
			http.Redirect(w, r, cdn.URL, http.StatusTemporaryRedirect)
		case "/base/near":
			http.Redirect(w, r, "/base/thing", http.StatusTemporaryRedirect)
		default:
			echo(w, r)
		}
	})
	e := connect(t, origin.URL+"/base", login)
	assert.Equal(t, loginHeader, fetch(t, e, thing))
	assert.Equal(t, loginHeader, fetch(t, e, Request{Path: []string{"near"}}))
	assert.Empty(t, fetch(t, e, Request{Path: []string{"away"}}), "another port is another origin")
	assert.Empty(t, fetch(t, e, Request{Link: cdn.URL}))
	assert.Equal(t, "Bearer abc", fetch(t, connect(t, origin.URL, Credentials{Token: "abc"}), thing))

	for _, escape := range []string{"..", "a/../b", `..\x`, "..;"} {
		_, err := e.Fetch(t.Context(), Request{Path: []string{escape, "other"}})
		assert.ErrorIs(t, err, fault.NotFound, escape)
	}
}

func TestPathsAreEscapedBelowTheBase(t *testing.T) {
	t.Parallel()
	server := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI) })
	assert.Equal(t, "/repo/@s%2Fa%3Fb?n=1", fetch(t, connect(t, server.URL+"/repo", Credentials{}), Request{Path: []string{"@s/a?b"}, Query: url.Values{"n": {"1"}}}))
	assert.Equal(t, "/v2/", fetch(t, connect(t, server.URL, Credentials{}), Request{Path: []string{"v2", ""}}))
	assert.Equal(t, "/next?last=b", fetch(t, connect(t, server.URL+"/repo", Credentials{}), Request{Link: "/next?last=b"}))
}

// tokenRegistry answers only to the token that is valid at present.
func tokenRegistry(t *testing.T, realm string, valid *atomic.Int32) *httptest.Server {
	t.Helper()
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		challenge := fmt.Sprintf(`Bearer realm=%q,service="registry",scope="repository:app:pull"`, realm)
		switch {
		case r.Header.Get("Authorization") != fmt.Sprintf("Bearer token-%d", valid.Load()):
		case r.URL.Path == "/absent":
			challenge += `,error="insufficient_scope"`
		default:
			return
		}
		w.Header().Set("WWW-Authenticate", challenge)
		w.WriteHeader(http.StatusUnauthorized)
	})
}

func TestTokensAreExchangedAndReused(t *testing.T) {
	t.Parallel()
	var valid, exchanges atomic.Int32
	realm := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		exchanges.Add(1)
		if r.Header.Get("Authorization") != loginHeader {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		assert.Equal(t, "scope=repository%3Aapp%3Apull&service=registry", r.URL.RawQuery)
		fmt.Fprintf(w, `{"access_token":"token-%d","expires_in":300}`, valid.Load())
	}))
	t.Cleanup(realm.Close)
	registry := tokenRegistry(t, realm.URL, &valid)
	pull := Request{Path: []string{"app"}, Scope: "repository:app:pull"}

	e := connect(t, registry.URL, login, trust(t, realm))
	for range 5 {
		fetch(t, e, pull)
	}
	assert.EqualValues(t, 1, exchanges.Load())
	valid.Add(1)
	fetch(t, e, pull)
	assert.EqualValues(t, 2, exchanges.Load(), "a token that stops working is replaced")

	_, err := e.Fetch(t.Context(), Request{Path: []string{"absent"}, Scope: pull.Scope})
	assert.ErrorIs(t, err, fault.BadGateway, "an account that has lost its access must not let another member stand in")
	_, err = e.Fetch(t.Context(), Request{Path: []string{"absent"}, Scope: pull.Scope, DeniedMeansAbsent: true})
	assert.ErrorIs(t, err, fault.NotFound)
	assert.ErrorIs(t, err, ErrMaybeAbsent)

	_, err = connect(t, registry.URL, Credentials{Username: "ci", Password: "wrong"}, trust(t, realm)).Fetch(t.Context(), pull)
	assert.ErrorIs(t, err, fault.BadGateway)
	assert.ErrorContains(t, err, "credentials")

	_, err = connect(t, registry.URL, login).Fetch(t.Context(), pull)
	assert.ErrorContains(t, err, "certificate", "the private CA is trusted only when named")
}

func TestATokenServersDenialOfAStrangerMayMeanAbsent(t *testing.T) {
	t.Parallel()
	const denial = `{"errors":[{"code":"DENIED"}]}`
	for _, c := range []struct {
		body        string
		credentials Credentials
		want        error
	}{{denial, Credentials{}, ErrMaybeAbsent}, {denial, login, fault.BadGateway}, {"<html>", Credentials{}, fault.BadGateway}} {
		realm := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, c.body, http.StatusForbidden) }))
		t.Cleanup(realm.Close)
		e := connect(t, tokenRegistry(t, realm.URL, new(atomic.Int32)).URL, c.credentials, trust(t, realm))
		_, err := e.Fetch(t.Context(), Request{Path: []string{"app"}, Scope: "repository:app:pull"})
		assert.ErrorIs(t, err, c.want)
	}
}

func TestCredentialsAvoidAPlainTokenServerElsewhere(t *testing.T) {
	t.Parallel()
	realm := serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Authorization"))
		fmt.Fprint(w, `{"token":"token-0"}`)
	})
	registry := tokenRegistry(t, realm.URL, new(atomic.Int32))
	_, err := connect(t, registry.URL, login).Fetch(t.Context(), thing)
	assert.ErrorContains(t, err, "without HTTPS")
	fetch(t, connect(t, registry.URL, Credentials{}), thing)
}

func TestARedirectNeverLeavesHTTPS(t *testing.T) {
	t.Parallel()
	plain := serve(t, echo)
	secure := httptest.NewTLSServer(http.RedirectHandler(plain.URL+"/?signature=hush", http.StatusFound))
	t.Cleanup(secure.Close)
	_, err := connect(t, secure.URL, login, trust(t, secure)).Fetch(t.Context(), thing)
	require.ErrorContains(t, err, "plain HTTP")
	assert.NotContains(t, err.Error(), "hush")
}

func TestAProxyIsUsedAndTheGuardStillApplies(t *testing.T) {
	t.Parallel()
	proxy := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "proxied ", r.URL) })
	through := func(resolved string) *Endpoint {
		e := connect(t, "http://registry.test", Credentials{}, func(o *Options) { o.Allow = nil })
		e.client.proxyFor = func(*http.Request) (*url.URL, error) { return url.Parse(proxy.URL) }
		e.client.resolve = func(context.Context, string, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr(resolved)}, nil
		}
		return e
	}
	assert.Equal(t, "proxied http://registry.test/thing", fetch(t, through("93.184.215.14"), thing))
	_, err := through("127.0.0.1").Fetch(t.Context(), thing)
	assert.ErrorContains(t, err, "not a public address")
}

func TestOnlyTheUpstreamsWordIsNotFound(t *testing.T) {
	t.Parallel()
	for status, want := range map[int]fault.Kind{
		404: fault.NotFound, 410: fault.NotFound, 429: fault.Throttled, 503: fault.Unavailable,
		204: fault.BadGateway, 304: fault.BadGateway, 401: fault.BadGateway, 403: fault.BadGateway, 405: fault.BadGateway, 500: fault.BadGateway,
	} {
		server := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		_, err := connect(t, server.URL, Credentials{}).Fetch(t.Context(), thing)
		assert.ErrorIs(t, err, want, status)
	}
}

func TestRetryAfterIsObeyedAndPassedOn(t *testing.T) {
	t.Parallel()
	var asked atomic.Int32
	e := connect(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		w.Header().Set("Retry-After", "120")
		w.WriteHeader(http.StatusTooManyRequests)
	}).URL, Credentials{})
	_, err := e.Fetch(t.Context(), Request{Aside: true})
	require.ErrorIs(t, err, fault.Throttled)
	assert.False(t, e.Down(), "a refused search stops no install")
	for range 3 {
		_, err := e.Fetch(t.Context(), thing)
		require.ErrorIs(t, err, fault.Throttled)
		assert.Greater(t, fault.Of(err).RetryAfter, time.Minute)
	}
	assert.EqualValues(t, 2, asked.Load())
	assert.True(t, e.Down())
}

func TestHealthFollowsFailureAndRecovery(t *testing.T) {
	t.Parallel()
	var status atomic.Int32
	e := connect(t, serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(status.Load())) }).URL, Credentials{})
	assert.Equal(t, Unknown, e.Health().Status)

	status.Store(http.StatusInternalServerError)
	for range failuresUntilDown {
		assert.False(t, e.Down())
		_, err := e.Fetch(t.Context(), thing)
		require.Error(t, err)
	}
	assert.True(t, e.Down())
	assert.Equal(t, Failing, e.Health().Status)
	assert.Contains(t, e.Health().Error, "500")

	status.Store(http.StatusOK)
	fetch(t, e, thing)
	assert.False(t, e.Down())
	assert.Equal(t, Up, e.Health().Status)
}

func TestSilenceEndsARequest(t *testing.T) {
	t.Parallel()
	e := connect(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/halfway" {
			fmt.Fprint(w, "half")
			assert.NoError(t, http.NewResponseController(w).Flush())
		}
		<-r.Context().Done()
	}).URL, Credentials{}, func(o *Options) { o.Patience = 300 * time.Millisecond })

	_, err := e.Fetch(t.Context(), thing)
	assert.ErrorContains(t, err, "did not answer in time")
	assert.True(t, e.Down())
	_, err = e.Fetch(t.Context(), Request{Path: []string{"halfway"}})
	assert.ErrorIs(t, err, fault.BadGateway)
	assert.ErrorContains(t, err, "did not answer in time")
}

func TestDocumentsAreBoundedOnceDecompressed(t *testing.T) {
	t.Parallel()
	e := connect(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		packer := gzip.NewWriter(w)
		_, _ = io.WriteString(packer, strings.Repeat("x", map[string]int{"/thing": 5, "/large": 2 << 20}[r.URL.Path]))
		_ = packer.Close()
	}).URL, Credentials{})
	assert.Equal(t, "xxxxx", fetch(t, e, thing))
	_, err := e.Fetch(t.Context(), Request{Path: []string{"large"}})
	assert.ErrorIs(t, err, fault.BadGateway)
	assert.ErrorContains(t, err, "--max-listing-size")
}
