package e2e

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

// requirePeak asserts that a node has never held more than so many MiB.
func requirePeak(t *testing.T, node *rig.Larder, mib int64) {
	t.Helper()
	peak, err := node.PeakRSS()
	if errors.Is(err, errors.ErrUnsupported) {
		testenv.Skip(t, "memory is measured on Linux only")
	}
	require.NoError(t, err)
	t.Logf("peak RSS: %d MiB", peak>>20)
	require.Less(t, peak>>20, mib, "MiB of memory")
}

// mirrorAll gives each format a remote and a virtual repository for one upstream.
func mirrorAll(t *testing.T, node *rig.Larder, upstream string) {
	t.Helper()
	for format, hosted := range firstRepositories {
		require.NoError(t, node.Mirror(t.Context(), format, hosted, upstream))
	}
}

// begin connects to a node, and sends the start of an exchange.
func begin(t *testing.T, node *rig.Larder, text string) net.Conn {
	t.Helper()
	conn, err := net.DialTCP("tcp", nil, node.Addr)
	require.NoError(t, err)
	t.Cleanup(func() { _ = errors.Join(conn.SetLinger(0), conn.Close()) })
	_, err = io.WriteString(conn, text)
	require.NoError(t, err)
	return conn
}

// head is a request up to its body, from the administrator.
func head(node *rig.Larder, line string, length int64) string {
	return fmt.Sprintf("%s HTTP/1.1\r\nHost: larder\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", line, node.Token, length)
}

func readAnswer(t *testing.T, conn net.Conn) *http.Response {
	t.Helper()
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	return answer
}

func TestThousandsOfIdleAndStalledClientsHoldUpNobody(t *testing.T) {
	t.Parallel()
	node := testenv.Larder(t, "")
	repo, large := defaultNPM(node), rig.NPMPackage{Name: "large", Version: "1.0.0", Padding: 16 << 20}
	repo.publishNPM(t, large)
	for range 1000 {
		begin(t, node, "")
		begin(t, node, "GET /healthz HTTP/1.1\r\nHost:")
		require.Equal(t, http.StatusOK, readAnswer(t, begin(t, node, head(node, "GET /healthz", 0))).StatusCode)
	}
	for n := range 100 {
		begin(t, node, head(node, fmt.Sprintf("PUT /main/maven/maven/org/a/%d/a-%[1]d.jar", n), 1<<30)+"a start")
		begin(t, node, head(node, fmt.Sprintf("PUT /v2/main/images/app/manifests/v%d", n), 4<<20)+"{")
	}
	for range 30 {
		require.Equal(t, http.StatusOK, readAnswer(t, begin(t, node, head(node, "GET "+repo.path()+large.TarballPath(), 0))).StatusCode)
	}

	for n := range 6 {
		s := newStory(n)
		require.NoError(t, s.tell(t.Context(), node.Client))
		s.requireAsAcknowledged(t, node.Client)
	}
	requirePeak(t, node, 200)
}

func TestFloodsOfUnknownNamesLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	// A cache that kept any of the padding would show it within this many requests.
	const each = 300
	padding := strings.Repeat("a", 60_000)
	upstream := apptest.NewUpstream(t)
	node := testenv.Larder(t, "", rig.AllowLoopback, "--cache-size=32MiB")
	admin := apptest.Connect(t, node.URL, node.Token)
	mirrorAll(t, node, upstream.URL)
	admin.Configure("npm-remote", `{"visibility":"public"}`)
	admin.PublishNPM("honey", "1.0.0")
	series := func() int { return strings.Count(string(admin.Get("/metrics").Want(http.StatusOK).Body), "\nlarder_") }
	seriesBefore := series()

	liveMiB := func() float64 {
		admin.Get("/debug/pprof/heap?gc=1").Want(http.StatusOK)
		return rig.Metrics(admin.Get("/metrics").Body).Sum("go_memstats_heap_alloc_bytes") / (1 << 20)
	}
	path := func(pattern string) func(int) apptest.Response {
		return func(n int) apptest.Response { return admin.Get(fmt.Sprintf(pattern, n)) }
	}
	for name, flood := range map[string]struct {
		status int
		send   func(n int) apptest.Response
	}{
		"repositories": {404, path("/main/npm/r%d/honey")},
		"routes":       {404, path("/r%d")},
		"packages":     {404, path("/main/npm/npm-all/p%d?" + padding)},
		"long names":   {404, path("/main/npm/npm-all/p%d" + padding)},
		"tarballs":     {404, path("/main/npm/npm/honey/-/honey-1.1.%d.tgz" + strings.Repeat("/", 60_000))},
		"jars":         {404, path("/main/maven/maven-all/org/a/1/a-%d.jar?" + padding)},
		"images":       {404, path("/v2/main/oci-all/i%d/manifests/latest?" + padding)},
		"explanations": {200, path("/api/v1/namespaces/main/repositories/npm-all/explain?package=e%d&" + padding)},
		"versions":     {404, path("/api/v1/namespaces/main/repositories/npm-all/version?package=v%d&" + padding)},
		"pages":        {404, path("/ui/r/main/npm-remote/package?package=w%d&" + padding)},
		"hosts": {400, func(n int) apptest.Response {
			return admin.Get(apptest.NPM+"/-/package/honey/dist-tags", "Host", fmt.Sprint(padding, n))
		}},
		"tokens": {401, func(n int) apptest.Response { return admin.As(fmt.Sprint(padding, n)).Get(apptest.NPM + "/honey") }},
		"users": {401, func(n int) apptest.Response {
			return admin.Get(apptest.NPM+"/honey", "Authorization", "Basic "+base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "u%d:%.45000s", n, padding)))
		}},
	} {
		before := liveMiB()
		var clients sync.WaitGroup
		for client := range 4 {
			clients.Go(func() {
				for n := client; n < each; n += 4 {
					if answer := flood.send(n); !assert.Equal(t, flood.status, answer.Status, "%s: %.200s", name, answer.Body) {
						return
					}
				}
			})
		}
		clients.Wait()
		assert.Less(t, liveMiB()-before, 10.0, name)
	}

	requirePeak(t, node, 150)
	require.Less(t, series(), seriesBefore+50)
	for format := range firstRepositories {
		require.JSONEq(t, `{"items":[]}`, string(admin.API(http.MethodGet, "/namespaces/main/repositories/"+format+"-remote/packages", "").Body))
	}
	admin.Get(apptest.NPM + "/honey").Want(http.StatusOK)
}
