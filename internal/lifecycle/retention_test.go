package lifecycle_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
)

// age moves all that has happened a hundred days into the past.
func (w world) age() {
	const days = "8640000000"
	w.API(http.MethodPost, "/admin/drain", "").Want(http.StatusOK)
	w.exec("UPDATE versions SET created_at = created_at - " + days)
	w.exec("UPDATE tags SET updated_at = updated_at - " + days)
	w.exec("UPDATE version_downloads SET last_used_at = last_used_at - " + days)
}

func TestChildrenAndSignaturesStayUntilTheirIndexGoes(t *testing.T) {
	each(t, func(t *testing.T, w world) {
		old, stray := w.pushSigned("old"), w.pushImage("", "stray")
		w.age()
		w.keep("images", `{"keep_untagged_for":"1d"}`)
		assert.EqualValues(t, 1, w.retain("").Versions)
		w.wantManifests(http.StatusNotFound, stray)
		w.wantManifests(http.StatusOK, old...)
		w.collect()

		current, fresh := w.pushSigned("new"), w.pushImage("", "untagged, and newer than the release")
		w.age()
		w.keep("images", `{"keep_last":1,"keep_untagged_for":"0s"}`)
		size, foreseen := w.Repository("images").SizeBytes, w.retain("?dry_run=true")
		assert.Len(t, foreseen.Items, len(old))
		assert.EqualValues(t, 2*len(old)+1, w.Repository("images").ArtifactsCount, "a dry run changes nothing")

		w.retain("")
		w.wantManifests(http.StatusNotFound, old...)
		w.wantManifests(http.StatusOK, append(current, fresh)...)
		w.API(http.MethodPost, repositories+"images/versions/restore?package=app&version="+digestOf(old[0]), "").Want(http.StatusOK)
		w.wantManifests(http.StatusOK, old...)
		assert.Zero(t, w.retain("").Versions, "a restored version stays, and pushes nothing out")

		w.Do(http.MethodDelete, app+"/manifests/"+digestOf(old[0]), nil).Want(http.StatusAccepted)
		w.collect()
		assert.Equal(t, foreseen.FreedBytes, size-w.Repository("images").SizeBytes)
		w.Get(app + "/blobs/" + digestOf("base")).Want(http.StatusOK)
		w.requireNoDrift()
	}, atOnce...)
}

func TestAnyRuleKeepsAVersionAndNoRuleKeepsAll(t *testing.T) {
	each(t, func(t *testing.T, w world) {
		for _, version := range []string{"1", "2", "3", "4"} {
			w.putJar(version, version).Want(http.StatusCreated)
		}
		release, nightly := w.pushImage("v1", "release"), w.pushImage("nightly", "nightly")
		w.age()
		w.keep("maven", `{}`)
		assert.Zero(t, w.retain("").Versions)

		w.Do(http.MethodHead, jar("1"), nil).Want(http.StatusOK)
		w.trashJar("2")
		w.API(http.MethodPost, repositories+"maven/versions/restore?package=com.acme:lib&version=2", "").Want(http.StatusOK)
		w.putJar("5", "never pulled").Want(http.StatusCreated)
		w.keep("maven", `{"keep_used_within":"90d","keep_matching":["3*"]}`)
		w.keep("images", `{"keep_matching":["v*"]}`)
		w.retain("")
		assert.Equal(t, []string{"5", "3", "2", "1"}, w.versions("maven", "com.acme:lib"))
		w.wantManifests(http.StatusOK, release)
		w.wantManifests(http.StatusNotFound, nightly)

		w.API(http.MethodPatch, repositories+"images", `{"immutable_tags":["v1"],"retention":{"keep_matching":["none"]}}`).Want(http.StatusOK)
		assert.Zero(t, w.retain("").Versions, "an immutable tag outranks retention")
	})
}

func TestSnapshotsHaveTheirOwnRuleAndPushNoReleaseOut(t *testing.T) {
	each(t, func(t *testing.T, w world) {
		w.putJar("1", "1").Want(http.StatusCreated)
		for build := range 3 {
			path := fmt.Sprintf("/main/maven/maven/com/acme/lib/2-SNAPSHOT/lib-2-20270101.00000%d-%d.jar", build, build+1)
			w.Do(http.MethodPut, path, []byte(path)).Want(http.StatusCreated)
		}
		w.keep("maven", `{"keep_last":1}`)
		assert.Zero(t, w.retain("").Versions)
		w.keep("maven", `{"keep_snapshots":1}`)
		w.retain("")
		assert.Equal(t, []string{"2-20270101.000002-3", "1"}, w.versions("maven", "com.acme:lib"))
	})
}

func TestACacheEvictsTheLeastRecentlyUsed(t *testing.T) {
	t.Parallel()
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, ".jar") {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintf(w, "%100s", r.URL.Path)
	}))
	t.Cleanup(upstream.Close)
	t.Run("engines", func(t *testing.T) {
		each(t, func(t *testing.T, w world) {
			w.API(http.MethodPost, "/namespaces/main/repositories",
				`{"name":"up","format":"maven","kind":"remote","remote":{"url":%q,"max_size_bytes":200}}`, upstream.URL).Want(http.StatusCreated)
			w.API(http.MethodPatch, "/namespaces/main", `{"quota_bytes":250}`).Want(http.StatusOK)
			fetch := func(version string) {
				w.Get(strings.Replace(jar(version), "/maven/maven/", "/maven/up/", 1)).Want(http.StatusOK, "lib-"+version)
			}
			for _, version := range []string{"1", "2", "3"} {
				fetch(version) // The third is past the quota, and builds go on.
			}
			w.age()
			fetch("1")
			assert.EqualValues(t, 100, w.retain("?dry_run=true").FreedBytes)
			require.EqualValues(t, 100, w.retain("").FreedBytes)
			assert.Equal(t, []string{"3", "1"}, w.versions("up", "com.acme:lib"))
			assert.Zero(t, w.retain("").Versions)

			w.keep("up", `{"keep_used_within":"30d"}`)
			w.retain("")
			assert.Equal(t, []string{"1"}, w.versions("up", "com.acme:lib"))
			fetch("2")
			w.API(http.MethodDelete, repositories+"up/versions?package=com.acme:lib&version=2", "").Want(http.StatusNoContent)
			w.API(http.MethodDelete, repositories+"up/packages?package=com.acme:lib", "").Want(http.StatusNoContent)
			w.collect()
			w.requireEmpty()
			assert.Zero(t, w.Rows("packages"))
		}, "--gc-grace=0s", "--upstream-allow=127.0.0.1")
	})
}

func TestListingsOfWhichNothingWasDownloadedExpire(t *testing.T) {
	each(t, func(t *testing.T, w world) {
		up := apptest.NewUpstream(t)
		w.API(http.MethodPost, "/namespaces/main/repositories", `{"name":"up","format":"maven","kind":"remote","remote":{"url":%q}}`, up.URL).Want(http.StatusCreated)
		list := func(name string) apptest.Response { return w.Get("/main/maven/up/org/" + name + "/maven-metadata.xml") }
		offer := func(name string) {
			up.Put("/org/"+name+"/maven-metadata.xml", "<metadata><versioning><versions><version>1</version></versions></versioning></metadata>")
			list(name).Want(http.StatusOK, "<version>1")
		}
		offer("browsed")
		offer("used")
		up.Put("/org/used/1/used-1.jar", "jar")
		w.Get("/main/maven/up/org/used/1/used-1.jar").Want(http.StatusOK)
		w.exec("UPDATE documents SET fetched_at = fetched_at - 40 * CAST(86400000 AS BIGINT)")
		offer("recent")

		w.retain("?dry_run=true")
		for _, settings := range []string{`{"offline":true}`, `{"offline":false,"min_release_age":"14d"}`} {
			w.Configure("up", `{"remote":%s}`, settings)
			w.retain("")
			require.Equal(t, 3, w.Rows("documents"), settings)
		}
		w.Configure("up", `{"remote":{"min_release_age":"0s"}}`)
		list("browsed").Want(http.StatusOK)
		w.exec("UPDATE documents SET fetched_at = 1 WHERE package_id IN (SELECT id FROM packages WHERE name <> 'org:recent')")
		w.retain("")
		assert.Equal(t, []int{2, 2}, []int{w.Rows("documents"), w.Rows("packages")})

		up.Asked()
		list("browsed").Want(http.StatusOK, "<version>1")
		assert.Len(t, up.Asked(), 1, "it is fetched again, although it had just been revalidated")
	}, "--upstream-allow=127.0.0.1")
}
