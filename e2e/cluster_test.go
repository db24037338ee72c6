package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

const mainNPM = "/namespaces/main/repositories/npm"

var marmalade = rig.NPMPackage{Name: "marmalade", Version: "1.0.0", Padding: 200}

// A cluster is what nodes share: a database, a blob folder and a secret key.
type cluster struct {
	t           *testing.T
	databaseURL string
	sql         *pgx.Conn
	flags       []string
}

func newCluster(t *testing.T, flags ...string) *cluster {
	url := testenv.Postgres(t)
	shared := []string{"--database-url", url, "--storage-url", "file://" + t.TempDir(), "--secret-key", strings.Repeat("5a", 32)}
	return &cluster{t, url, testenv.SQL(t, url), append(shared, flags...)}
}

// node describes a node, whose own flags win over the cluster's.
func (c *cluster) node(flags ...string) *rig.Larder {
	node := testenv.NewLarder(c.t, c.flags...)
	node.Flags = append(slices.Clip(node.Flags), flags...)
	return node
}

func (c *cluster) start(flags ...string) *rig.Larder {
	c.t.Helper()
	node := c.node(flags...)
	require.NoError(c.t, node.Start(c.t.Context()))
	return node
}

// startLeader starts the first node, and publishes marmalade through it.
func (c *cluster) startLeader(flags ...string) *rig.Larder {
	c.t.Helper()
	node := c.start(flags...)
	defaultNPM(node).publishNPM(c.t, marmalade)
	c.await("SELECT COUNT(*) FROM river_leader", 1)
	return node
}

func (c *cluster) number(query string) (n int64) {
	c.t.Helper()
	require.NoError(c.t, c.sql.QueryRow(c.t.Context(), query).Scan(&n))
	return n
}

// await waits until a query gives at least n, and returns what it gave.
func (c *cluster) await(query string, n int64) (got int64) {
	c.t.Helper()
	require.EventuallyWithT(c.t, func(t *assert.CollectT) {
		require.NoError(t, c.sql.QueryRow(c.t.Context(), query).Scan(&got))
		require.GreaterOrEqual(t, got, n, query)
	}, 90*time.Second, 10*time.Millisecond)
	return got
}

const (
	repositoryDownloads = "SELECT downloads_count FROM repositories WHERE name = 'npm'"
	versionDownloads    = "SELECT COALESCE(SUM(downloads_count), 0) FROM version_downloads"
)

// awaitDownloads asks for no drain: the counts must arrive by themselves.
func (c *cluster) awaitDownloads(want int64) {
	c.t.Helper()
	require.Equal(c.t, want, c.await(repositoryDownloads, want))
	require.Equal(c.t, want, c.await(versionDownloads, want))
}

func fetchMarmalade(t *testing.T, node *rig.Larder, times int) {
	t.Helper()
	for range times {
		defaultNPM(node).requireTarball(t, marmalade)
	}
}

func metric(t *testing.T, node *rig.Larder, name string, labels ...string) float64 {
	t.Helper()
	page, err := node.Metrics(t.Context())
	require.NoError(t, err)
	return page.Sum(name, labels...)
}

func TestAWriteOnOneNodeShowsAtOnceOnAll(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	nodes := []*rig.Larder{c.node(), c.node(), c.node()}
	var starts errgroup.Group
	for _, node := range nodes {
		starts.Go(func() error { return node.Start(t.Context()) })
	}
	require.NoError(t, starts.Wait())
	require.EqualValues(t, 1, c.number("SELECT COUNT(*) FROM namespaces"))

	for i := range 9 {
		p := rig.NPMPackage{Name: "jam", Version: fmt.Sprintf("1.%d.0", i)}
		everywhere := func(listed bool) {
			for _, node := range nodes {
				repo := defaultNPM(node)
				packument, _ := repo.Get(t.Context(), repo.path()+p.Path())
				require.Equal(t, listed, strings.Contains(string(packument), `"`+p.Version+`":{`))
				if listed {
					repo.requireTarball(t, p)
				} else {
					repo.requireAbsent(t, p.TarballPath())
				}
			}
		}
		everywhere(false)
		defaultNPM(nodes[i%3]).publishNPM(t, p)
		everywhere(true)
		if i%2 == 1 {
			require.NoError(t, nodes[(i+1)%3].API(t.Context(), http.MethodDelete, mainNPM+"/versions?package=jam&version="+p.Version, nil, nil))
			everywhere(false)
		}
	}
}

func TestAccessEndsOnEveryNodeAlsoAcrossAnOutage(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]func(*testenv.Link){"none": nil, "refused": (*testenv.Link).Refuse, "black hole": (*testenv.Link).BlackHole} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t)
			link := testenv.Proxy(t, c.databaseURL)
			admin, far := c.startLeader(), c.start("--database-url", link.URL)
			call := func(method, path string, in map[string]string) (out struct {
				ID, Token string
			}) {
				var into any = &out
				if method == http.MethodDelete {
					into = nil
				}
				require.NoError(t, admin.API(t.Context(), method, path, in, into))
				return out
			}
			call(http.MethodPost, "/users", map[string]string{"name": "reader"})
			grant := call(http.MethodPost, "/namespaces/main/grants", map[string]string{"user": "reader", "role": "viewer"})
			reader := call(http.MethodPost, "/tokens", map[string]string{"name": "kept", "user": "reader"})
			revoked := call(http.MethodPost, "/tokens", map[string]string{"name": "revoked"})
			call(http.MethodPost, "/namespaces/main/repositories", map[string]string{"name": "open", "format": "npm", "visibility": "public"})
			repository{admin.Client, "npm", "open"}.publishNPM(t, marmalade)

			read := func(token, name string) error {
				_, err := rig.Client{URL: far.URL, Token: token}.Get(t.Context(), "/main/npm/"+name+marmalade.TarballPath())
				return err
			}
			require.NoError(t, read(reader.Token, "npm"))
			require.NoError(t, read(revoked.Token, "npm"))
			require.NoError(t, read("", "open"))

			if outage != nil {
				outage(link)
			}
			call(http.MethodDelete, fmt.Sprint("/namespaces/main/grants/", grant.ID), nil)
			call(http.MethodDelete, fmt.Sprint("/tokens/", revoked.ID), nil)
			call(http.MethodPatch, "/namespaces/main/repositories/open", map[string]string{"visibility": "private"})
			promised := time.After(2 * time.Second)
			if outage != nil {
				requireRetryLater(t, far)
				link.Restore()
				require.Eventually(t, func() bool { return read(far.Token, "npm") == nil }, time.Minute, 10*time.Millisecond)
			}

			<-promised
			requireStatus(t, http.StatusNotFound, read(reader.Token, "npm"))
			requireStatus(t, http.StatusUnauthorized, read(revoked.Token, "npm"))
			requireStatus(t, http.StatusUnauthorized, read("", "open"))
		})
	}
}

// requireRetryLater asks a node that has no database for more than it has connections.
func requireRetryLater(t *testing.T, node *rig.Larder) {
	client := http.Client{Timeout: 30 * time.Second}
	var requests sync.WaitGroup
	for range 10 {
		for _, path := range []string{"/readyz", "/api/v1" + mainNPM, "/main/npm/npm" + marmalade.Path(), "/main/npm/npm" + marmalade.TarballPath()} {
			requests.Go(func() {
				request, _ := http.NewRequest(http.MethodGet, node.URL+path, nil)
				request.SetBasicAuth("any", node.Token)
				if response, err := client.Do(request); assert.NoError(t, err) {
					defer response.Body.Close()
					assert.Equal(t, http.StatusServiceUnavailable, response.StatusCode, path)
					assert.NotEmpty(t, response.Header.Get("Retry-After"), path)
				}
			})
		}
	}
	requests.Wait()
}
