package testenv

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/rig"
)

// Link is a toxiproxy between the product and one of the test's own servers.
type Link struct {
	// URL is the server's, through the proxy.
	URL string

	t     testing.TB
	proxy *toxiproxy.Proxy
}

// Proxy puts a link in front of the server at a URL.
func Proxy(t testing.TB, serverURL string) *Link {
	t.Helper()
	target, err := url.Parse(serverURL)
	require.NoError(t, err)
	addr, err := rig.FreeAddr()
	require.NoError(t, err)
	proxy := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), "link", addr.String(), target.Host)
	require.NoError(t, proxy.Start())
	t.Cleanup(proxy.Stop)
	target.Host = addr.String()
	return &Link{URL: target.String(), t: t, proxy: proxy}
}

// Refuse closes the open connections and refuses new ones.
func (l *Link) Refuse() { l.proxy.Stop() }

// DropReplies lets requests through, and nothing back.
func (l *Link) DropReplies() { l.swallow("downstream") }

// BlackHole keeps connections open, and lets nothing through.
func (l *Link) BlackHole() {
	l.swallow("upstream")
	l.swallow("downstream")
}

func (l *Link) swallow(stream string) {
	l.t.Helper()
	_, err := l.proxy.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type":"timeout","stream":%q,"attributes":{"timeout":0}}`, stream)))
	require.NoError(l.t, err)
}

// Restore closes the connections that were harmed, and lets new ones through.
func (l *Link) Restore() {
	l.t.Helper()
	l.proxy.Stop()
	l.proxy.Toxics.ResetToxics(l.t.Context())
	require.NoError(l.t, l.proxy.Start())
}
