package registry_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
	"github.com/larder-registry/larder/internal/upstream"
)

const large = 400 << 10

func TestRemoteRepositories(t *testing.T) {
	t.Parallel()
	inEveryFormat(t, map[string]func(*testing.T, *world){
		"content is fetched once and counted":           fetchedOnceAndCounted,
		"a cut or false body is not cached":             badBodiesAreNotCached,
		"an outage serves the copy, and is never a 404": outagesServeTheCopy,
		"a hang costs one short wait":                   aHangServesTheCopy,
		"many clients share one fetch":                  manyClientsShareOneFetch,
		"a miss lasts until a purge":                    aMissLastsUntilAPurge,
		"a removed version stays listed or goes whole":  removalKeepsListingAndBytesAgreed,
		"an error page does not replace a listing":      garbageKeepsTheCopy,
		"offline serves only the cache":                 offlineServesOnlyTheCache,
		"a damaged copy is fetched again":               damageIsRefetched,
		"credentials are write-only":                    credentialsAreWriteOnly,
	})
}

func fetchedOnceAndCounted(t *testing.T, w *world) {
	up := w.upstream("up")
	cache := w.remote("cache", up, "0s", "")
	small, big := up.publish("lib", "1.0.0"), up.publishSized("lib", "2.0.0", large)
	for range 3 {
		cache.serves(small)
		cache.serves(big)
		cache.list("lib").Want(http.StatusOK, "1.0.0", "2.0.0")
	}
	assert.Len(t, up.asked(small.bulk), 1)
	assert.Len(t, up.asked(big.bulk), 1)
	assert.Equal(t, up.get(big.pinned).Body, cache.get(big.pinned, "Range", "bytes=0-").Body, "byte for byte")
	if listings := up.asked(w.listing("lib")); w.format != "oci" {
		assert.NotEmpty(t, listings[len(listings)-1].Header.Get("If-None-Match"), "a listing is revalidated")
	}

	counters := w.Repository(cache.name)
	assert.EqualValues(t, 7, counters.DownloadsCount, "cold and cached count alike")
	assert.EqualValues(t, 2, counters.ArtifactsCount)
	assert.InDelta(t, len(small.content)+len(big.content), counters.SizeBytes, 500)
	assert.Nil(t, counters.LastUpdatedAt, "a fill is no change of content")
	assert.Equal(t, upstream.Up, counters.Upstream.Status)
	cache.get(strings.ReplaceAll(small.counted, "1.0.0", "3.0.0")).Want(http.StatusNotFound)
	w.Do(http.MethodPut, cache.root+map[string]string{"npm": "/lib", "maven": small.bulk, "oci": small.counted}[w.format], nil).
		Want(http.StatusMethodNotAllowed, "caches another registry")
}

func badBodiesAreNotCached(t *testing.T, w *world) {
	up := w.upstream("up")
	cache := w.remote("cache", up, "1h", "")
	for i, size := range []int64{500, large} {
		rel := up.publishSized(fmt.Sprint("lib", i), "1.0.0", size)
		for _, spoil := range []func([]byte) []byte{
			func(body []byte) []byte { return body[:len(body)/2] },
			func(body []byte) []byte { return append(body[:len(body)-1], ^body[len(body)-1]) },
		} {
			for _, chunked := range []bool{false, true} {
				up.behave(only(rel.bulk, func(w http.ResponseWriter, _ *http.Request, honest *httptest.ResponseRecorder) {
					if chunked {
						honest.Header().Del("Content-Length")
					}
					begin(w, honest, spoil(honest.Body.Bytes()))
				}))
				answer, err := cache.open(rel.bulk)
				require.NoError(t, err)
				_, err = io.Copy(io.Discard, answer.Body)
				assert.True(t, answer.StatusCode == http.StatusBadGateway || err != nil, "the transfer visibly fails: %s", answer.Status)
			}
		}
		counters := w.Repository(cache.name)
		assert.EqualValues(t, i, counters.ArtifactsCount)
		assert.EqualValues(t, i, counters.DownloadsCount)
		up.behave(faithfully)
		cache.serves(rel)
	}
}

func outagesServeTheCopy(t *testing.T, w *world) {
	up := w.upstream("up")
	cache := w.remote("cache", up, "0s", "")
	cached, uncached := up.publish("lib", "1.0.0"), up.publish("other", "1.0.0")
	cache.serves(cached)
	listing := cache.list("lib").Want(http.StatusOK).Body

	hangUp := func(http.ResponseWriter, *http.Request, *httptest.ResponseRecorder) { panic(http.ErrAbortHandler) }
	for _, outage := range []struct {
		conduct conduct
		status  int
	}{{failingWith(500), 502}, {failingWith(503), 503}, {failingWith(429), 429}, {failingWith(401), 502}, {failingWith(403), 502}, {hangUp, 502}} {
		up.behave(outage.conduct)
		cache.serves(cached)
		assert.Equal(t, listing, cache.list("lib").Want(http.StatusOK).Body)
		cache.list("other").Want(outage.status, "upstream")
		cache.get(uncached.counted).Want(outage.status, "upstream")
	}
	assert.Equal(t, upstream.Failing, apptest.Decode[upstream.Health](w.API(http.MethodPost, cache.api+"/test", "")).Status)

	up.behave(faithfully)
	cache.serves(uncached)
	assert.Equal(t, upstream.Up, apptest.Decode[upstream.Health](w.API(http.MethodPost, cache.api+"/test", "")).Status)
}

func aHangServesTheCopy(t *testing.T, w *world) {
	up := w.upstream("up")
	cache := w.remote("cache", up, "0s", "")
	rel := up.publish("lib", "1.0.0")
	cache.serves(rel)
	cache.list("lib").Want(http.StatusOK)

	up.behave(func(_ http.ResponseWriter, r *http.Request, _ *httptest.ResponseRecorder) { <-r.Context().Done() })
	before := len(up.asked(w.listing("lib")))
	for range 20 {
		cache.list("lib").Want(http.StatusOK, "1.0.0")
		cache.serves(rel)
	}
	assert.Len(t, up.asked(w.listing("lib")), before+1)
}

func manyClientsShareOneFetch(t *testing.T, w *world) {
	const clients = 200
	up := w.upstream("up")
	cache := w.remote("cache", up, "1h", "")
	rel := up.publishSized("lib", "1.0.0", large)
	rest := make(chan struct{})
	up.behave(only(rel.bulk, func(w http.ResponseWriter, r *http.Request, honest *httptest.ResponseRecorder) {
		begin(w, honest, honest.Body.Next(4096))
		select {
		case <-rest:
			_, _ = honest.Body.WriteTo(w)
		case <-r.Context().Done():
		}
	}))

	// Each has its first bytes while the upstream still holds back the rest.
	bodies := make([]io.ReadCloser, clients+1)
	for i := range bodies {
		answer, err := cache.open(rel.bulk)
		require.NoError(t, err)
		defer answer.Body.Close()
		_, err = io.CopyN(io.Discard, answer.Body, 1000)
		require.NoError(t, err)
		if bodies[i] = answer.Body; i == 0 {
			require.NoError(t, answer.Body.Close())
		}
	}
	close(rest)
	var readers sync.WaitGroup
	for _, body := range bodies[1:] {
		readers.Go(func() {
			got, err := io.ReadAll(body)
			assert.NoError(t, err)
			assert.True(t, bytes.Equal(rel.content[1000:], got))
		})
	}
	readers.Wait()
	assert.Len(t, up.asked(rel.bulk), 1)
	if rel.bulk == rel.counted {
		assert.EqualValues(t, clients, w.Repository(cache.name).DownloadsCount)
	}
}

func aMissLastsUntilAPurge(t *testing.T, w *world) {
	up := w.upstream("up")
	patient, eager := w.remote("patient", up, "1h", ""), w.remote("eager", up, "0s", "")
	for range 3 {
		patient.list("lib").Want(http.StatusNotFound)
	}
	assert.Len(t, up.asked("lib"), 1)
	eager.list("lib").Want(http.StatusNotFound)

	first := up.publish("lib", "1.0.0")
	eager.list("lib").Want(http.StatusOK, "1.0.0")
	patient.list("lib").Want(http.StatusNotFound)
	w.API(http.MethodPost, patient.api+"/purge", "").Want(http.StatusOK)
	patient.list("lib").Want(http.StatusOK, "1.0.0")

	patient.get(strings.ReplaceAll(first.counted, "1.0.0", "2.0.0")).Want(http.StatusNotFound)
	second := up.publish("lib", "2.0.0")
	eager.serves(second)
	w.API(http.MethodPost, patient.api+"/purge", "").Want(http.StatusOK)
	patient.serves(second)
}

func removalKeepsListingAndBytesAgreed(t *testing.T, w *world) {
	up := w.upstream("up")
	cache := w.remote("cache", up, "0s", "")
	releases := map[string]release{}
	for _, version := range []string{"1.0.0", "2.0.0", "3.0.0"} {
		releases[version] = up.publish("lib", version)
	}
	cache.serves(releases["1.0.0"])
	for _, removed := range []string{"1.0.0", "2.0.0", "3.0.0"} {
		up.trash("lib", removed, releases[removed])
		listing := string(cache.list("lib").Body)
		for _, version := range []string{"1.0.0", removed} {
			assert.Equal(t, strings.Contains(listing, version), cache.get(releases[version].counted).Status == http.StatusOK, "%s in %s", version, listing)
		}
		cache.get(releases["1.0.0"].pinned).Want(http.StatusOK)
	}
}

func garbageKeepsTheCopy(t *testing.T, w *world) {
	up := w.upstream("up")
	cache := w.remote("cache", up, "0s", "")
	up.publish("lib", "1.0.0")
	listing := cache.list("lib").Want(http.StatusOK).Body
	up.behave(func(w http.ResponseWriter, _ *http.Request, _ *httptest.ResponseRecorder) {
		fmt.Fprint(w, "<html>Sign in to the network</html>")
	})
	assert.Equal(t, listing, cache.list("lib").Want(http.StatusOK).Body)
	cache.list("other").Want(http.StatusBadGateway, "cannot be used")
}

func offlineServesOnlyTheCache(t *testing.T, w *world) {
	up := w.upstream("up")
	cache := w.remote("cache", up, "0s", "")
	cached, uncached := up.publish("lib", "1.0.0"), up.publish("lib", "2.0.0")
	cache.serves(cached)
	cache.list("lib").Want(http.StatusOK)

	cache.patch(`{"remote":{"offline":true}}`).Want(http.StatusOK, `"status":"offline"`)
	before := len(up.asked(""))
	cache.serves(cached)
	cache.list("lib").Want(http.StatusOK, "2.0.0")
	cache.get(uncached.counted).Want(http.StatusServiceUnavailable, "offline")
	assert.Len(t, up.asked(""), before)

	cache.patch(`{"remote":{"offline":false}}`).Want(http.StatusOK)
	cache.serves(uncached)
}

func damageIsRefetched(t *testing.T, w *world) {
	up := w.upstream("up")
	cache := w.remote("cache", up, "1h", "")
	rel := up.publishSized("lib", "1.0.0", large+w.id)
	originals := w.Objects()
	cache.serves(rel)
	damaged := 0
	for _, path := range w.Objects() {
		if info, err := os.Stat(path); err == nil && info.Size() == int64(len(rel.content)) && !slices.Contains(originals, path) {
			if content, _ := os.ReadFile(path); bytes.Equal(content, rel.content) {
				require.NoError(t, os.Truncate(path, 10))
				damaged++
			}
		}
	}
	require.Equal(t, 1, damaged)
	cache.serves(rel)
	cache.serves(rel)
	assert.Len(t, up.asked(rel.bulk), 2)
}

func credentialsAreWriteOnly(t *testing.T, w *world) {
	up, moved := w.upstream("up"), w.upstream("moved")
	cache := w.remote("cache", up, "0s", `,"username":"robot","password":"hush-hush"`)
	sent := func(to *upstreamServer) string {
		cache.list("lib")
		requests := to.asked("lib")
		return requests[len(requests)-1].Header.Get("Authorization")
	}
	assert.Equal(t, "Basic cm9ib3Q6aHVzaC1odXNo", sent(up))

	shown := string(cache.patch(`{"description":"kept"}`).Want(http.StatusOK, `"has_credentials":true`).Body)
	assert.NotContains(t, shown, "hush")
	assert.NotContains(t, shown, "robot")
	cache.patch("%s", shown).Want(http.StatusOK)
	assert.Equal(t, "Basic cm9ib3Q6aHVzaC1odXNo", sent(up), "other edits keep them")

	var settings string
	var sealed []byte
	require.NoError(t, w.App.Store.DB().QueryRow("SELECT settings, credentials FROM repositories WHERE name = $1", cache.name).Scan(&settings, &sealed))
	assert.NotEmpty(t, sealed)
	assert.NotContains(t, settings+string(sealed), "hush")

	cache.patch(`{"remote":{"token":" abc\r\n"}}`).Want(http.StatusOK)
	assert.Equal(t, "Bearer abc", sent(up))
	cache.patch(`{"remote":{"url":%q}}`, moved.url+moved.root).Want(http.StatusOK, `"has_credentials":false`)
	assert.Empty(t, sent(moved), "a new address clears them")
	cache.patch(`{"remote":{"url":"http://robot:hush@example.test"}}`).Want(http.StatusBadRequest, "remote.username")
}

func TestAnUpstreamOnLoopbackIsRefusedByDefault(t *testing.T) {
	t.Parallel()
	w := soleWorld(t, "npm")
	up := w.upstream("up")
	w.remote("cache", up, "0s", "").list("lib").Want(http.StatusBadGateway, "--upstream-allow")
	assert.Empty(t, up.asked(""))
}

func TestTheCacheOutlivesARestartAndItsUpstream(t *testing.T) {
	t.Parallel()
	far := apptest.Start(t, "")
	far.API(http.MethodPost, "/namespaces", `{"name":"far"}`).Want(http.StatusCreated)
	node := apptest.Start(t, "", "--upstream-allow=127.0.0.1")
	cached := map[repo]release{}
	for i, d := range dialects {
		up := (&world{Node: far, dialect: d, t: t, id: int64(i)}).upstream("up")
		cache := (&world{Node: node, dialect: d, t: t, id: int64(i)}).remote("cache", up, "0s", "")
		cached[cache] = up.publish("lib", "1.0.0")
		cache.serves(cached[cache])
		cache.list("lib").Want(http.StatusOK)
		up.behave(failingWith(http.StatusInternalServerError))
	}
	node.Stop()
	*node = *apptest.Start(t, "", "--upstream-allow=127.0.0.1", "--data="+node.Data)
	for cache, rel := range cached {
		cache.serves(rel)
		cache.list("lib").Want(http.StatusOK, "1.0.0")
	}
}

func TestMissesOutliveARestartInAnOutage(t *testing.T) {
	t.Parallel()
	far := apptest.Start(t, "")
	far.API(http.MethodPost, "/namespaces", `{"name":"far"}`).Want(http.StatusCreated)
	testenv.Engines(t, func(t *testing.T, database string) {
		node := apptest.Start(t, database, rig.AllowLoopback)
		var inOutage []func()
		for _, d := range dialects {
			id := worlds.Add(1)
			there, w := &world{Node: far, dialect: d, t: t, id: id}, &world{Node: node, dialect: d, t: t, id: id}
			high, low := there.upstream("high"), there.upstream("low")
			first, second := w.remote("first", high, "0s", ""), w.remote("second", low, "0s", "")
			all := w.virtual("all", "", first, second)
			onlyHigh, onlyLow, late := high.publish("only-high", "1.0.0"), low.publishSized("only-low", "1.0.0", large), low.publish("late", "1.0.0")
			build := func() {
				all.serves(onlyHigh)
				all.serves(onlyLow)
				all.list("only-high").Want(http.StatusOK, "1.0.0")
				all.list("only-low").Want(http.StatusOK, "1.0.0")
			}
			build()

			// The first member has come to have this one, and has then lost its copy.
			all.serves(late)
			late = high.publish("late", "1.0.0")
			all.serves(late)
			first.trash("late", "1.0.0", late)
			unasked := low.publish("unasked", "1.0.0")
			second.serves(unasked)

			kept := node.Rows("misses")
			all.list("nowhere").Want(http.StatusNotFound)
			assert.Equal(t, kept, node.Rows("misses"), "an unknown name writes nothing")

			high.behave(failingWith(http.StatusInternalServerError))
			low.behave(failingWith(http.StatusInternalServerError))
			inOutage = append(inOutage, build, func() {
				all.get(late.counted).Want(http.StatusBadGateway)
				all.get(unasked.counted).Want(http.StatusBadGateway)
			})
		}
		node.Stop()
		*node = *apptest.Start(t, database, rig.AllowLoopback, "--data="+node.Data)
		for _, check := range inOutage {
			check()
		}
	})
}

func TestAMovedTagStaysWhileItsManifestCannotBeFetched(t *testing.T) {
	t.Parallel()
	w := soleWorld(t, "oci", "--upstream-allow=127.0.0.1")
	up := w.upstream("up")
	cache := w.remote("cache", up, "0s", "")
	old := up.publishSized("app", "latest", 500)
	cache.serves(old)
	moved := up.publishSized("app", "latest", 600)

	up.behave(only(moved.pinned, failingWith(http.StatusTooManyRequests)))
	assert.Equal(t, cache.get(old.pinned).Body, cache.get(old.counted).Want(http.StatusOK).Body)
	up.behave(faithfully)
	assert.Equal(t, up.get(moved.pinned).Body, cache.get(old.counted).Want(http.StatusOK).Body)
}

func TestATagThatMovedBackFallsBackToWhereItWasLast(t *testing.T) {
	t.Parallel()
	w := soleWorld(t, "oci", rig.AllowLoopback)
	up := w.upstream("up")
	cache := w.remote("cache", up, "0s", "")
	var good release
	for _, size := range []int64{500, 600, 500} {
		time.Sleep(2 * time.Millisecond) // Moves are dated in milliseconds.
		good = up.publishSized("app", "latest", size)
		cache.serves(good)
	}
	_, digest, _ := strings.Cut(good.pinned, "/manifests/")
	w.API(http.MethodGet, cache.api+"/versions?package=app", "").Want(http.StatusOK, `"version":"`+digest+`","tags":["latest"]`)

	up.behave(only(up.publishSized("app", "latest", 700).pinned, failingWith(http.StatusTooManyRequests)))
	assert.Equal(t, cache.get(good.pinned).Body, cache.get(good.counted).Want(http.StatusOK).Body)
}

func TestSearchFollowsEvictionsAndHiddenNames(t *testing.T) {
	t.Parallel()
	w := soleWorld(t, "npm", rig.AllowLoopback)
	up, own := w.upstream("up"), w.hosted("own")
	cache := w.remote("cache", up, "1h", "")
	all := w.virtual("all", "", own, cache)
	jar := up.publish("jam-jar", "1.0.0")
	cache.serves(jar)
	cache.serves(up.publish("jam", "9.0.0"))
	own.publish("jam", "1.0.0")
	search := func(in repo, parts ...string) {
		answer := w.API(http.MethodGet, "/search?q=jam&namespace=main&repository="+in.name, "").Want(http.StatusOK, parts...)
		assert.Equal(t, in == cache, strings.Contains(string(answer.Body), "9.0.0"))
	}
	search(all, `"total":2`)
	search(cache, `"total":2`)
	_, err := w.App.Store.DB().ExecContext(t.Context(), "UPDATE packages SET updated_at = 1")
	require.NoError(t, err)
	cache.trash("jam-jar", "1.0.0", jar)
	search(all, `"total":1`)
	search(cache, `"total":1`)
}
