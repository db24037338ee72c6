package registry_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/testenv"
)

func TestPolicy(t *testing.T) {
	t.Parallel()
	inEveryFormat(t, map[string]func(*testing.T, *world){
		"a young version is refused on every route": youngVersionsAreRefused,
		"a version comes of age by the clock alone": versionsComeOfAge,
		"a block withdraws a version at once":       blockingWithdraws,
		"a rule that cannot match is refused":       unusableRulesAreRefused,
	})
}

func youngVersionsAreRefused(t *testing.T, w *world) {
	up := w.upstream("up")
	cache := w.remote("cache", up, "1h", "")
	all := w.virtual("all", "", cache)
	warm, cold := up.publish("lib", "1.0.0"), up.publishSized("lib", "2.0.0", large)
	cache.serves(warm)

	cache.patch(`{"remote":{"min_release_age":"7d"}}`).Want(http.StatusOK)
	for range 2 {
		for _, r := range []repo{all, cache} {
			for _, path := range []string{warm.counted, warm.pinned, cold.counted, cold.pinned} {
				r.get(path).Want(http.StatusForbidden, "minimum release age of 7d", "allowed from")
				w.Do(http.MethodHead, r.root+path, nil).Want(http.StatusForbidden)
			}
			if w.format != "oci" { // A list of tags says nothing of their age.
				r.list("lib").Want(http.StatusForbidden, "minimum release age")
			}
		}
	}
	assert.Equal(t, []registry.Outcome{registry.Withheld}, all.explain("lib", "2.0.0"))
	assert.EqualValues(t, 1, w.Repository(cache.name).DownloadsCount)

	cache.patch(`{"remote":{"min_release_age_except":[%q]}}`, w.prefix+"lib@2.*").Want(http.StatusOK)
	all.serves(cold)
	all.get(warm.counted).Want(http.StatusForbidden)
}

func versionsComeOfAge(t *testing.T, w *world) {
	up := w.upstream("up")
	// The exception keeps a listing there to be cached, and to expire.
	cache := w.remote("cache", up, "1h", `,"min_release_age":"3s","min_release_age_except":["*@1.0.0"]`)
	up.publish("lib", "1.0.0")
	young := up.publish("lib", "2.0.0")
	cache.list("lib").Want(http.StatusOK, "1.0.0")
	require.Eventually(t, func() bool {
		return cache.get(young.counted).Status == http.StatusOK && strings.Contains(string(cache.list("lib").Body), "2.0.0")
	}, time.Minute, 200*time.Millisecond)
	cache.serves(young)
}

func blockingWithdraws(t *testing.T, w *world) {
	team, spare, up := w.hosted("team"), w.hosted("spare"), w.upstream("up")
	cache := w.remote("cache", up, "1h", "")
	all := w.virtual("all", "", team, spare, cache)
	for _, c := range []struct {
		name            string
		origin, blocker repo
	}{{"a", team, team}, {"b", team, all}, {"c", up.repo, cache}, {"d", up.repo, all}} {
		good, bad := c.origin.publish(c.name, "1.0.0"), c.origin.publish(c.name, "1.3.0")
		if c.origin == team {
			spare.publish(c.name, "1.3.0")
		}
		all.serves(bad)
		all.list(c.name).Want(http.StatusOK, "1.3.0")

		c.blocker.patch(`{"blocked":[%q]}`, " "+w.prefix+c.name+"@1.3.0").Want(http.StatusOK)
		for _, r := range []repo{all, c.blocker} {
			r.get(bad.counted).Want(http.StatusForbidden, "is blocked", c.blocker.name)
			r.get(bad.pinned).Want(http.StatusForbidden, "is blocked")
			assert.NotContains(t, string(r.list(c.name).Want(http.StatusOK, "1.0.0").Body), "1.3.0")
			r.serves(good)
		}
		assert.Contains(t, all.explain(c.name, "1.3.0"), registry.Withheld)

		c.blocker.patch(`{"blocked":[%q]}`, w.prefix+c.name).Want(http.StatusOK)
		all.list(c.name).Want(http.StatusForbidden, "is blocked")
		all.get(good.bulk).Want(http.StatusForbidden, "is blocked")
		c.blocker.patch(`{"blocked":[]}`).Want(http.StatusOK)
		all.serves(bad)
	}

	cache.patch(`{"blocked":[%q]}`, w.prefix+"evil:1.0.0").Want(http.StatusOK)
	all.get(up.publish("evil", "1.0.0").counted).Want(http.StatusForbidden)
	assert.Empty(t, up.asked("evil"), "what is blocked is not fetched")
}

func unusableRulesAreRefused(_ *testing.T, w *world) {
	team := w.hosted("team")
	for _, rule := range []string{"lib@<2.0.0", "lib@^1.0.0", "lib@[1.0,2.0)", "lib@"} {
		team.patch(`{"blocked":[%q]}`, w.prefix+rule).Want(http.StatusBadRequest, "NAME@VERSION")
	}
	team.patch(`{"remote":{"min_release_age":"7d"}}`).Want(http.StatusBadRequest, "setting of a remote repository")
}

func TestSettingsShowAtOnceOnEveryNode(t *testing.T) {
	t.Parallel()
	database := testenv.Postgres(t)
	shared := []string{"--storage-url=file://" + t.TempDir(), "--secret-key=" + strings.Repeat("ab", 32), "--upstream-allow=127.0.0.1"}
	one, two := apptest.Start(t, database, shared...), apptest.Start(t, database, shared...)
	one.API(http.MethodPost, "/namespaces", `{"name":"far"}`).Want(http.StatusCreated)
	w := &world{Node: one, dialect: dialects[0], t: t}
	team, up := w.hosted("team"), w.upstream("up")
	cache := w.remote("cache", up, "1h", "")
	all := w.virtual("all", "", team, cache)

	first := up.publish("lib", "1.0.0")
	all.serves(first)
	two.Get(all.root + first.bulk).Want(http.StatusOK)
	assert.Len(t, up.asked("lib"), 2, "one listing and one tarball serve both nodes")

	second := up.publish("lib", "2.0.0")
	one.API(http.MethodPost, cache.api+"/purge", "").Want(http.StatusOK)
	two.Get(all.root + second.bulk).Want(http.StatusOK)
	cache.patch(`{"blocked":["lib@2.0.0"]}`).Want(http.StatusOK)
	two.Get(all.root + second.bulk).Want(http.StatusForbidden)
	team.publish("lib", "0.1.0")
	two.Get(all.root + first.bulk).Want(http.StatusNotFound)
}
