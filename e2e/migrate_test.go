package e2e

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

const migratedParcels = 24

func migration(t *testing.T, data, databaseURL, storageURL string) rig.Command {
	binary, err := rig.Binary()
	require.NoError(t, err)
	return rig.Command{Path: binary, Env: rig.S3Env, Args: []string{"migrate", "--data", data, "--database-url", databaseURL, "--storage-url", storageURL}}
}

// fingerprints returns the hash of each file below dir, but for the two that
// matter only while a server runs: its address, and SQLite's index of its log.
func fingerprints(t *testing.T, dir string) map[string][sha256.Size]byte {
	sums := map[string][sha256.Size]byte{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(entry.Name(), "-url") || entry.Name() == "larder.db-shm" {
			return err
		}
		content, err := os.ReadFile(path)
		sums[path] = sha256.Sum256(content)
		return err
	}))
	return sums
}

// Each server moves these by running, or by being asked.
var ownTimes = regexp.MustCompile(`"(last_reconciled_at|last_used_at)":("[^"]*"|null)`)

// listings returns every list of the API and of the protocols, by path.
func listings(t *testing.T, admin rig.Client) map[string]string {
	require.NoError(t, admin.API(t.Context(), http.MethodPost, "/admin/drain", nil, nil))
	const main = "/api/v1/namespaces/main"
	paths := []string{"/api/v1/users", "/api/v1/tokens", main, main + "/grants", main + "/repositories"}
	for n := range 12 {
		p := newParcel(n)
		repository, name := main+"/repositories/"+firstRepositories[p.format], fmt.Sprint("tin", n%4)
		if p.format == "maven" {
			name = "org.example:" + name
		}
		paths = append(paths, p.home()+p.listing, repository+"/packages", repository+"/downloads", repository+"/versions?package="+name)
	}
	pages := map[string]string{}
	for _, path := range paths {
		page, err := admin.Get(t.Context(), path)
		require.NoError(t, err)
		pages[path] = ownTimes.ReplaceAllString(string(page), "")
	}
	return pages
}

// failingS3 returns an endpoint that takes so many objects, and then fails until told otherwise.
func failingS3(t *testing.T, puts *atomic.Int64) string {
	endpoint, err := url.Parse(testenv.S3Endpoint(t))
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(endpoint)
	proxy.ErrorLog = log.New(t.Output(), "", 0)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut && puts.Add(-1) < 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	return front.URL
}

func TestAfterAMigrationEverythingIsAsBefore(t *testing.T) {
	t.Parallel()
	ctx, sameLinks := t.Context(), "--base-url=https://registry.test"
	old := testenv.Larder(t, "", sameLinks, "--drain-interval=1h")
	var reader struct{ Token string }
	require.NoError(t, old.API(ctx, http.MethodPost, "/users", map[string]string{"name": "reader"}, nil))
	require.NoError(t, old.API(ctx, http.MethodPost, "/namespaces/main/grants", map[string]string{"user": "reader", "role": "viewer"}, nil))
	require.NoError(t, old.API(ctx, http.MethodPost, "/tokens", map[string]string{"name": "ci", "user": "reader"}, &reader))
	for n := range migratedParcels {
		p := newParcel(n)
		require.NoError(t, p.publish(ctx, old.Client, p.home()))
		if n < migratedParcels/2 {
			require.NoError(t, p.fetch(ctx, old.Client, p.home()))
			require.NoError(t, old.API(ctx, http.MethodPost, "/admin/drain", nil, nil))
		}
	}
	const firstVersion = "?package=tin0&version=1.0.0"
	require.NoError(t, old.API(ctx, http.MethodDelete, mainNPM+"/versions"+firstVersion, nil, nil))

	var puts atomic.Int64
	databaseURL, storageURL := testenv.Postgres(t), rig.StorageURL(failingS3(t, &puts), rand.Text())
	migrate := migration(t, old.Data, databaseURL, storageURL)
	assert.Contains(t, fail(t, migrate), "in use by another larder")
	old.Kill() // The later publishes are now in SQLite's log alone, and their sizes in the journal.
	source := fingerprints(t, old.Data)

	puts.Store(20)
	assert.Contains(t, fail(t, migrate), "cannot reach its storage")
	early := testenv.NewLarder(t, "--database-url", databaseURL, "--storage-url", storageURL)
	assert.ErrorContains(t, early.Start(ctx), "belongs to another database", "no node starts on half a copy")

	puts.Store(1000)
	output := succeed(t, migrate)
	assert.Regexp(t, `blobs 100%(?s:.*), [12]\d were there already(?s:.*)rows 100%(?s:.*)LARDER_SECRET_KEY`, output)
	assert.Contains(t, succeed(t, migrate), "Verifying rows 100%")
	assert.Equal(t, source, fingerprints(t, old.Data))

	key, err := os.ReadFile(filepath.Join(old.Data, "secret-key"))
	require.NoError(t, err)
	assert.NotContains(t, output, strings.TrimSpace(string(key)))
	assert.ErrorContains(t, early.Start(ctx), "same --secret-key")
	moved, err := rig.StartCluster(ctx, nil, sameLinks, "--database-url", databaseURL, "--storage-url", storageURL, "--secret-key", string(key))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, moved.Close()) })
	require.NoError(t, old.Start(ctx))
	assert.Equal(t, listings(t, old.Client), listings(t, moved.Client))
	counters, err := moved.Counters(ctx, "npm")
	require.NoError(t, err)
	assert.Equal(t, rig.Counters{Artifacts: migratedParcels/3 - 1, Downloads: migratedParcels / 6, SizeBytes: counters.SizeBytes}, counters)

	require.NoError(t, moved.API(ctx, http.MethodPost, mainNPM+"/versions/restore"+firstVersion, nil, nil))
	for n := range migratedParcels {
		p := newParcel(n)
		assert.NoError(t, p.fetch(ctx, rig.Client{URL: moved.URL, Token: reader.Token}, p.home()))
	}
	fresh := newParcel(migratedParcels)
	require.NoError(t, fresh.publish(ctx, moved.Client, fresh.home()))

	// A mistaken later run must not undo what the cluster has done since.
	require.NoError(t, old.Stop())
	source = fingerprints(t, old.Data)
	assert.Contains(t, fail(t, migrate), "Nothing was changed")
	assert.Contains(t, fail(t, migration(t, old.Data, testenv.Postgres(t), storageURL)), "a server may be using it")
	assert.Equal(t, source, fingerprints(t, old.Data))
	assert.NoError(t, fresh.fetch(ctx, moved.Client, fresh.home()))
}
