package oci_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/rig"
)

const allApp = "/v2/main/all/app"

func mirror(t *testing.T) (*apptest.Node, *apptest.Upstream) {
	t.Helper()
	return apptest.Mirror(t, "oci", "images")
}

// offer puts an object, with all that it needs, in an upstream's image.
func offer(up *apptest.Upstream, name string, o rig.OCIObject, tags ...string) rig.OCIObject {
	for _, object := range o.All() {
		up.Put("/v2/"+name+object.Path(), string(object.Body), "Content-Type", object.MediaType)
	}
	for _, tag := range tags {
		up.Put("/v2/"+name+"/manifests/"+tag, string(o.Body), "Content-Type", o.MediaType, "Docker-Content-Digest", o.Digest.String())
	}
	return o
}

func requireTagged(t *testing.T, node *apptest.Node, tag string, o rig.OCIObject) {
	t.Helper()
	require.Equal(t, string(o.Body), string(node.Get(allApp+"/manifests/"+tag).Want(http.StatusOK).Body))
}

// age makes all that the node has seen two days older.
func age(t *testing.T, node *apptest.Node) {
	t.Helper()
	for table, column := range map[string]string{"sightings": "seen_at", "versions": "created_at", "files": "created_at"} {
		_, err := node.App.Store.DB().ExecContext(t.Context(), fmt.Sprintf("UPDATE %s SET %s = %[2]s - %d", table, column, (48*time.Hour).Milliseconds()))
		require.NoError(t, err)
	}
	node.Configure("up", "{}")
}

func TestPullThroughAPathATokenAndACDN(t *testing.T) {
	t.Parallel()
	node, up := mirror(t)
	cdn := apptest.NewUpstream(t)
	node.Configure("up", `{"remote":{"url":"%s/team/"}}`, up.URL)
	o := offer(up, "team/app", rig.OCIImage("large", "amd64", 300_000))
	layer := o.Needs[1]
	cdn.Put("/layer?signed=1", string(layer.Body))
	up.Put("/token", `{"token":"ticket"}`)
	guarded := func(path string, next http.HandlerFunc) {
		up.Handle("/v2/team/app"+path, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") == "Bearer ticket" {
				next(w, r)
				return
			}
			w.Header().Set("WWW-Authenticate", `Bearer realm="`+up.URL+`/token",service="mock"`)
			w.WriteHeader(http.StatusUnauthorized)
		})
	}
	guarded("/manifests/1", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(o.Body) }) // With neither digest nor type.
	guarded(layer.Path(), http.RedirectHandler(cdn.URL+"/layer?signed=1", http.StatusTemporaryRedirect).ServeHTTP)

	requireTagged(t, node, "1", o)
	requirePullable(t, node.Client, allApp, o)
	assert.Equal(t, o.MediaType, node.Get(allApp+o.Path()).Header.Get("Content-Type"))
	assert.Equal(t, 1, strings.Count(strings.Join(up.Lines(), "\n"), "GET /token?scope="+url.QueryEscape("repository:team/app:pull")))
	assert.Empty(t, cdn.Asked()[0].Header.Get("Authorization"))
	node.Get("/v2/_catalog").Want(http.StatusOK, `["main/all/app","main/up/app"]`)
}

func TestPagedListsAreJoinedAndMerged(t *testing.T) {
	t.Parallel()
	node, up := mirror(t)
	subject := node.PushOCI(allApp, image("subject"), "own", "b")
	own, first, second := node.PushOCI(allApp, referrer(subject, "a/own")), referrer(subject, "a/first"), referrer(subject, "a/second")
	first.ArtifactType, second.ArtifactType = "a/first", "a/second"
	node.Configure("all", `{"merge_upstream":["app"]}`)
	referrers := "/referrers/" + subject.Digest.String()
	up.Put("/v2/app/tags/list", `{"tags":["c","b"]}`, "Link", `</v2/app/tags/list?last=b>; rel="next"`)
	up.Put("/v2/app/tags/list?last=b", `{"tags":["a","not a tag"]}`, "Link", `<`+up.URL+`/v2/app/tags/list?last=a>; type="application/json"; rel=next`)
	up.Put("/v2/app/tags/list?last=a", `{"tags":["d"]}`)
	up.Put("/v2/app"+referrers, string(rig.OCIIndex(first).Body), "Link", `<?page=2>; rel="next"`)
	up.Put("/v2/app"+referrers+"?page=2", string(rig.OCIIndex(second).Body))

	node.Get(allApp+"/tags/list").Want(http.StatusOK, `["a","b","c","d","own"]`)
	node.Get(allApp+"/tags/list?n=2&last=a").Want(http.StatusOK, `["b","c"]`)
	node.Get(allApp+referrers).Want(http.StatusOK, own.Digest.String(), first.Digest.String(), second.Digest.String())
	assert.Equal(t, []v1.Descriptor{second.Descriptor}, apptest.Decode[v1.Index](node.Get(allApp+referrers+"?artifactType=a/second")).Manifests)
	offer(up, "app", image("theirs"), "b")
	requireTagged(t, node, "b", subject)

	up.Put("/v2/cut/tags/list", `{"tags":["a"]}`, "Link", `</gone>; rel="next"`)
	node.Get("/v2/main/all/cut/tags/list").Want(http.StatusBadGateway)
	up.Put("/v2/endless/tags/list", `{"tags":["a"]}`, "Link", `</v2/endless/tags/list>; rel="next"`)
	node.Get("/v2/main/all/endless/tags/list").Want(http.StatusBadGateway, "does not end")
	up.Put("/v2/portal/tags/list", `<html>`)
	node.Get("/v2/main/all/portal/tags/list").Want(http.StatusBadGateway)
}

func TestReferrersFallBackOnTheirTag(t *testing.T) {
	t.Parallel()
	node, up := mirror(t)
	subject := image("subject")
	signature := referrer(subject, "a/signature")
	offer(up, "app", rig.OCIIndex(signature), "sha256-"+subject.Digest.Encoded())
	node.Get(allApp+"/referrers/"+subject.Digest.String()).Want(http.StatusOK, signature.Digest.String())
	node.Get(allApp+"/referrers/"+signature.Digest.String()).Want(http.StatusOK, `"manifests":[]`)

	for _, status := range []int{http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusNotAcceptable} {
		subject := image(fmt.Sprint(status))
		offer(up, "app", rig.OCIIndex(signature), "sha256-"+subject.Digest.Encoded())
		up.Handle("/v2/app/referrers/"+subject.Digest.String(), func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		node.Get(allApp+"/referrers/"+subject.Digest.String()).Want(http.StatusOK, signature.Digest.String())
	}
}

func TestAnIndexGivesItsAgeToPlatformsAndSignatures(t *testing.T) {
	t.Parallel()
	node, up := mirror(t)
	node.Configure("up", `{"remote":{"min_release_age":"1d"}}`)
	index := offer(up, "app", multiPlatform("signed"), "1")
	// Only the refused tag has been seen, and a client will ask for the rest much later.
	node.Get(allApp+"/manifests/1").Want(http.StatusForbidden, "DENIED", "minimum release age")
	age(t, node)
	requireTagged(t, node, "1", index)
	requirePullable(t, node.Client, allApp, index)

	config, cosignTag := rig.OCIBlob(v1.MediaTypeImageConfig, []byte("{}")), "sha256-"+index.Digest.Encoded()+".sig"
	cosign := offer(up, "app", rig.OCIManifest(v1.Manifest{}, config, rig.OCIBlob("application/vnd.dev.cosign.simplesigning.v1+json", []byte("s"))), cosignTag)
	requireTagged(t, node, cosignTag, cosign)
	attached := offer(up, "app", referrer(index, "a/signature"))
	up.Put("/v2/app/referrers/"+index.Digest.String(), string(rig.OCIIndex(attached).Body))
	node.Get(allApp+"/referrers/"+index.Digest.String()).Want(http.StatusOK, attached.Digest.String())
	requirePullable(t, node.Client, allApp, attached)
	assert.EqualValues(t, 2, node.Repository("all").DownloadsCount, "one for each platform")

	runnable := offer(up, "app", rig.OCIManifest(v1.Manifest{Subject: &index.Descriptor}, config, blob("code")))
	for _, young := range []rig.OCIObject{runnable, offer(up, "app", image("new"))} {
		node.Get(allApp+young.Path()).Want(http.StatusForbidden, "minimum release age")
	}
}

func TestAMovingTagStaysOnTheNewestAllowedDigest(t *testing.T) {
	t.Parallel()
	node, up := mirror(t)
	first, second, third := image("first"), image("second"), image("third")
	for _, o := range []rig.OCIObject{first, second} {
		offer(up, "app", o, "latest")
		requireTagged(t, node, "latest", o)
		age(t, node)
	}
	offer(up, "app", third, "latest")
	node.Configure("up", `{"remote":{"min_release_age":"1d"}}`)
	requireTagged(t, node, "latest", second)
	node.Get(allApp+third.Path()).Want(http.StatusForbidden, "minimum release age")
	node.Configure("all", `{"blocked":["app@%s"]}`, second.Digest)
	requireTagged(t, node, "latest", first)
	age(t, node)
	requireTagged(t, node, "latest", third)

	node.Configure("all", `{"blocked":["app:latest"]}`)
	node.Get(allApp+"/manifests/latest").Want(http.StatusForbidden, "blocked by the rule app:latest")
	node.Get(allApp+third.Path()).Want(http.StatusForbidden, "blocked by the rule app:latest")
}

func TestABlockedTagCoversItsImageUnderEveryName(t *testing.T) {
	t.Parallel()
	node, up := mirror(t)
	good := offer(up, "app", image("good"), "latest")
	requireTagged(t, node, "latest", good)
	bad := offer(up, "app", multiPlatform("bad"), "latest", "1.3", "1.3.0")
	offer(up, "other", bad, "1.3.0")
	node.Configure("up", `{"blocked":["*:1.3.0"]}`)

	for _, o := range []rig.OCIObject{bad.Needs[0], bad} {
		node.Get("/v2/main/all/other"+o.Path()).Want(http.StatusForbidden, "blocked by the rule *:1.3.0")
	}
	requireTagged(t, node, "latest", good)
	node.Get(allApp+"/manifests/1.3").Want(http.StatusForbidden, "blocked by the rule *:1.3.0")
	node.API(http.MethodGet, "/namespaces/main/repositories/up/explain?package=app@"+bad.Digest.String(), "").Want(http.StatusOK, `"withheld"`)

	// While the upstream does not say what a blocked tag is, only what is cached is served.
	unknown := offer(up, "app", image("unknown"))
	up.Handle("/v2/app/manifests/2.0.0", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	node.Configure("up", `{"blocked":["app:2.0.0"]}`)
	node.Get(allApp + unknown.Path()).Want(http.StatusBadGateway)
	node.Get(allApp + good.Path()).Want(http.StatusOK)
}

func TestTagsThatAreKnownToBeWithheldAreNotListed(t *testing.T) {
	t.Parallel()
	node, up := mirror(t)
	up.Put("/v2/app/tags/list", `{"tags":["latest","new","old","unseen"]}`)
	node.Configure("up", `{"remote":{"min_release_age":"1d"}}`)
	old := offer(up, "app", image("old"), "old", "latest")
	node.Get(allApp+"/manifests/old").Want(http.StatusForbidden, "first seen")
	node.Get(allApp + "/manifests/latest").Want(http.StatusForbidden)
	age(t, node)
	node.Get(allApp+"/tags/list").Want(http.StatusOK, `["latest","new","old","unseen"]`)

	offer(up, "app", image("new"), "new", "latest")
	requireTagged(t, node, "latest", old)
	node.Get(allApp + "/manifests/new").Want(http.StatusForbidden)
	node.Get(allApp+"/tags/list").Want(http.StatusOK, `["latest","old","unseen"]`)
	node.Configure("all", `{"blocked":["app@%s"]}`, old.Digest)
	node.Get(allApp+"/tags/list").Want(http.StatusOK, `["unseen"]`)

	const own = "/v2/main/images/own"
	node.PushOCI(own, image("kept"), "1")
	node.PushOCI(own, image("withdrawn"), "2", "stable")
	node.Configure("images", `{"blocked":["own:2"]}`)
	node.Get(own+"/tags/list").Want(http.StatusOK, `["1"]`)
}

// withScopes returns a client that holds the ticket for some scopes.
func withScopes(c apptest.Client, scopes ...string) apptest.Client {
	type grant struct {
		Token string `json:"token"`
	}
	return c.As(apptest.Decode[grant](c.Get("/v2/token?" + url.Values{"scope": scopes}.Encode()).Want(http.StatusOK)).Token)
}

func TestAPushAsksOnlyItsTarget(t *testing.T) {
	t.Parallel()
	const push = "repository:main/all/app:push,pull"
	node, up := mirror(t)
	o := offer(up, "app", multiPlatform("both"), "1")
	pusher := withScopes(node.Client, "repository:main/all/base:pull "+push)
	for _, object := range o.All() {
		pusher.Do(http.MethodHead, allApp+object.Path(), nil).Want(http.StatusNotFound)
	}
	assert.Empty(t, up.Lines())

	for _, puller := range []apptest.Client{
		node.Client,
		withScopes(node.Client, "repository:main/all/app:pull", "repository:main/all/other:push"),
		withScopes(node.User("viewer", auth.Viewer), push),
	} {
		puller.Do(http.MethodHead, allApp+o.Path(), nil).Want(http.StatusOK)
	}
	pusher.PushOCI(allApp, o, "1")
	pusher.Do(http.MethodHead, allApp+o.Path(), nil).Want(http.StatusOK)

	node.Configure("all", `{"blocked":["app"]}`)
	for _, path := range []string{"/manifests/1", o.Path(), o.All()[0].Path(), "/tags/list"} {
		pusher.Get(allApp+path).Want(http.StatusForbidden, "is blocked")
	}

	for _, name := range []string{"images", "up", "all"} {
		node.Configure(name, `{"visibility":"public","blocked":[]}`)
	}
	node.As("").Do(http.MethodHead, allApp+o.Path(), nil).Want(http.StatusUnauthorized)
	withScopes(node.As(""), push).Do(http.MethodHead, allApp+o.Path(), nil).Want(http.StatusOK)
}

func TestAPushWithoutItsScopeGetsTheBlobsThatItSkipped(t *testing.T) {
	t.Parallel()
	node, up := mirror(t)
	node.TagOCI(allApp, "1", image("nowhere")).Want(http.StatusBadRequest, "MANIFEST_BLOB_UNKNOWN")
	o := offer(up, "app", image("both"))
	node.TagOCI(allApp, "1", o).Want(http.StatusCreated)
	requirePullable(t, node.Client, app, o)
}

func TestMountsFromRemoteAndVirtualSources(t *testing.T) {
	t.Parallel()
	node, up := mirror(t)
	mount := func(o rig.OCIObject, from string) apptest.Response {
		return node.Do(http.MethodPost, allApp+"/blobs/uploads/?mount="+o.Digest.String()+"&from="+from, nil)
	}
	for _, from := range []string{"main/all/base", "main/up/base"} {
		layer := offer(up, "base", blob(from))
		mount(layer, from).Want(http.StatusCreated)
		requirePullable(t, node.Client, app, layer)
	}
	mount(blob("absent"), "main/all/base").Want(http.StatusAccepted)
	node.Configure("up", `{"blocked":["bad"]}`)
	mount(offer(up, "bad", blob("blocked")), "main/all/bad").Want(http.StatusAccepted)
	node.Configure("up", `{"remote":{"offline":true}}`)
	mount(offer(up, "base", blob("out of reach")), "main/all/base").Want(http.StatusAccepted)
}
