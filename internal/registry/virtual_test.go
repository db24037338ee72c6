package registry_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/registry"
)

func TestVirtualRepositories(t *testing.T) {
	t.Parallel()
	inEveryFormat(t, map[string]func(*testing.T, *world){
		"members merge, and the first wins":      membersMerge,
		"a hosted name hides the upstream's":     aHostedNameHidesTheUpstreams,
		"a fork merges once it is named":         aForkMerges,
		"no lower member stands in":              noLowerMemberStandsIn,
		"publishing takes a role on the target":  publishingThrough,
		"membership holds in any order of edits": membershipHolds,
	})
}

func (r repo) explain(name, version string) (outcomes []registry.Outcome) {
	answer := r.w.API(http.MethodGet, r.api+"/explain?package="+r.w.prefix+name+"&version="+version, "").Want(http.StatusOK)
	for _, step := range apptest.Decode[registry.Explanation](answer).Members {
		outcomes = append(outcomes, step.Outcome)
	}
	return outcomes
}

// holder returns a client whose user has roles on single repositories.
func (w *world) holder(name string, roles map[repo]auth.Role) apptest.Client {
	name = fmt.Sprintf("%s-%d", name, w.id)
	client := w.User(name, auth.NoRole)
	for r, role := range roles {
		w.API(http.MethodPost, "/namespaces/main/grants", `{"user":%q,"role":%q,"repository":%q}`, name, role, r.name).Want(http.StatusCreated)
	}
	return client
}

func membersMerge(t *testing.T, w *world) {
	first, second, up := w.hosted("first"), w.hosted("second"), w.upstream("up")
	cache := w.remote("cache", up, "1h", "")
	all := w.virtual("all", "", first, second, cache)
	own, public := first.publish("lib", "1.0.0"), up.publish("public", "1.0.0")
	second.publish("lib", "1.0.0")
	etag := all.list("lib").Want(http.StatusOK, "1.0.0").Header.Get("ETag")
	later := second.publish("lib", "2.0.0")
	all.get(w.listing("lib"), "If-None-Match", etag).Want(http.StatusOK, "1.0.0", "2.0.0")

	all.serves(own)
	all.serves(later)
	all.serves(public)
	for r, want := range map[repo]int64{first: 1, second: 1, cache: 1, all: 3} {
		assert.Equal(t, want, w.Repository(r.name).DownloadsCount, r.name)
	}
	versions := apptest.Items[registry.VersionSummary](w.Client, cache.api+"/versions?package="+w.prefix+"public")
	assert.EqualValues(t, 1, versions[0].DownloadsCount)
	assert.Len(t, apptest.Items[registry.PackageSummary](w.Client, all.api+"/packages"), 2)
	assert.Equal(t, []registry.Outcome{registry.Serves, registry.Shadowed, registry.Hidden}, all.explain("lib", "1.0.0"))
	assert.Equal(t, []registry.Outcome{registry.Absent, registry.Absent, registry.Serves}, all.explain("public", "1.0.0"))

	reader := w.holder("reader", map[repo]auth.Role{all: auth.Viewer})
	reader.Get(all.root + own.counted).Want(http.StatusOK)
	reader.Get(first.root + own.counted).Want(http.StatusNotFound)
}

func aHostedNameHidesTheUpstreams(t *testing.T, w *world) {
	team, up := w.hosted("team"), w.upstream("up")
	// Even a remote member that comes first is hidden.
	all := w.virtual("all", "", w.remote("cache", up, "0s", ""), team)
	own, impostor := team.publish("secret", "1.0.0"), up.publish("secret", "99.0.0")

	assert.NotContains(t, string(all.list("secret").Want(http.StatusOK, "1.0.0").Body), "99.0.0")
	all.serves(own)
	all.get(impostor.counted).Want(http.StatusNotFound)
	all.get(impostor.bulk).Want(http.StatusNotFound)

	release := team.api + "/packages/release?package=" + w.prefix + "secret"
	w.API(http.MethodPost, release, "").Want(http.StatusConflict, "still has versions")
	team.trash("secret", "1.0.0", own)
	assert.NotContains(t, string(all.list("secret").Body), "99.0.0")
	all.get(impostor.counted).Want(http.StatusNotFound)
	assert.Empty(t, up.asked("secret"), "the upstream never hears the name")

	w.holder("dev", map[repo]auth.Role{team: auth.Contributor}).API(http.MethodPost, release, "").Want(http.StatusForbidden)
	w.API(http.MethodPost, release, "").Want(http.StatusNoContent)
	all.serves(impostor)

	team.publish("secret", "2.0.0")
	all.get(impostor.counted).Want(http.StatusNotFound)
}

func aForkMerges(t *testing.T, w *world) {
	team, up := w.hosted("team"), w.upstream("up")
	all := w.virtual("all", "", team, w.remote("cache", up, "0s", ""))
	up.publish("fork", "1.0.0")
	patched, public := team.publish("fork", "1.0.0"), up.publish("fork", "2.0.0")
	assert.NotContains(t, string(all.list("fork").Body), "2.0.0")

	all.patch(`{"merge_upstream":["*for*"]}`).Want(http.StatusOK)
	all.list("fork").Want(http.StatusOK, "1.0.0", "2.0.0")
	all.serves(patched)
	all.serves(public)
}

func noLowerMemberStandsIn(t *testing.T, w *world) {
	high, low := w.upstream("high"), w.upstream("low")
	all := w.virtual("all", "", w.remote("first", high, "0s", ""), w.remote("second", low, "0s", ""))
	cached, onlyLow := high.publish("cached", "1.0.0"), low.publish("only-low", "1.0.0")
	low.publish("cached", "1.0.0")
	high.publish("cold", "1.0.0")
	standIn := low.publish("cold", "1.0.0")
	all.serves(cached)
	all.serves(onlyLow)
	all.list("only-low").Want(http.StatusOK)

	high.behave(failingWith(http.StatusInternalServerError))
	all.list("cold").Want(http.StatusBadGateway)
	all.get(standIn.counted).Want(http.StatusBadGateway)
	assert.Empty(t, low.asked("cold"))
	assert.Equal(t, []registry.Outcome{registry.Failed, registry.Shadowed}, all.explain("cold", "1.0.0"))
	all.serves(cached)

	// That the higher member lacked it is a stale copy too.
	low.behave(failingWith(http.StatusInternalServerError))
	all.serves(onlyLow)
	all.list("only-low").Want(http.StatusOK, "1.0.0")
}

func publishingThrough(t *testing.T, w *world) {
	team, up := w.hosted("team"), w.upstream("up")
	all := w.virtual("all", "", w.remote("cache", up, "0s", ""), team)
	attempt := func(c apptest.Client) apptest.Response {
		return c.Do(http.MethodPut, all.root+map[string]string{"npm": "/lib", "maven": "/org/lib/1/lib-1.jar", "oci": "/lib/manifests/1"}[w.format], []byte("{}"))
	}
	attempt(w.Client).Want(http.StatusMethodNotAllowed, "publish_to")
	all.patch(`{"publish_to":%q}`, team.name).Want(http.StatusOK)
	attempt(w.holder("outer", map[repo]auth.Role{all: auth.Manager})).Want(http.StatusForbidden, team.name)

	dev := w.holder("dev", map[repo]auth.Role{all: auth.Viewer, team: auth.Contributor})
	narrowed := func(role auth.Role) apptest.Client {
		answer := dev.API(http.MethodPost, "/tokens", `{"name":"ci","namespace":"main","repository":%q,"role":%q}`, all.name, role)
		return dev.As(apptest.Decode[auth.Token](answer.Want(http.StatusCreated)).Secret)
	}
	attempt(narrowed(auth.Viewer)).Want(http.StatusForbidden)
	rel := w.publish(narrowed(auth.Contributor), all.root, "lib", "1.0.0", 500)
	team.serves(rel)
	all.serves(rel)
	assert.Empty(t, up.asked("lib"))
}

func membershipHolds(t *testing.T, w *world) {
	team, other := w.hosted("team"), w.hosted("other")
	all := w.virtual("all", "", team)
	const public, private = `{"visibility":"public"}`, `{"visibility":"private"}`
	both := fmt.Sprintf(`{"members":[%q,%q]}`, team.name, other.name)

	w.holder("half", map[repo]auth.Role{all: auth.Manager, other: auth.Contributor}).
		API(http.MethodPatch, all.api, "%s", both).Want(http.StatusForbidden, "manager role")
	w.holder("blind", map[repo]auth.Role{all: auth.Manager}).
		API(http.MethodPatch, all.api, "%s", both).Want(http.StatusBadRequest, "does not exist")
	all.patch(`{"members":[%q]}`, all.name).Want(http.StatusBadRequest, "virtual itself")
	all.patch(`{"members":["npm","maven"]}`).Want(http.StatusBadRequest, "is a repository for")

	all.patch(public).Want(http.StatusBadRequest, "private member")
	team.patch(public).Want(http.StatusOK)
	all.patch(public).Want(http.StatusOK)
	team.patch(private).Want(http.StatusConflict, all.name)
	all.patch("%s", both).Want(http.StatusBadRequest, "private member")
	w.API(http.MethodDelete, team.api, "").Want(http.StatusConflict, "is a member")

	w.API(http.MethodDelete, all.api, "").Want(http.StatusNoContent)
	team.patch(private).Want(http.StatusOK)
	w.API(http.MethodPost, all.api+"/restore", "").Want(http.StatusBadRequest, "private member")
	team.patch(public).Want(http.StatusOK)
	w.API(http.MethodPost, all.api+"/restore", "").Want(http.StatusOK)

	for range 5 {
		all.patch(private).Want(http.StatusOK)
		team.patch(public).Want(http.StatusOK)
		var opened, closed int
		var racers sync.WaitGroup
		racers.Go(func() { opened = all.patch(public).Status })
		racers.Go(func() { closed = team.patch(private).Status })
		racers.Wait()
		assert.NotEqual(t, opened == http.StatusOK, closed == http.StatusOK, "exactly one of two racing edits wins")
	}
}
