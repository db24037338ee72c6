package oci_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/rig"
)

const (
	dockerManifest = "application/vnd.docker.distribution.manifest.v2+json"
	dockerList     = "application/vnd.docker.distribution.manifest.list.v2+json"
)

// config is the field by which a manifest names emptyConfig.
var config = fmt.Sprintf(`"config":{"mediaType":"a/b","digest":%q,"size":2}`, emptyConfig.Digest)

func TestManifestsComeBackAsPushed(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "")
	node.PushOCI(app, emptyConfig)
	absent := digest.FromString("absent")
	foreign := func(mediaType string) string {
		return fmt.Sprintf(`,"layers":[{"mediaType":%q,"digest":%q,"size":6}]`, mediaType, absent)
	}
	for i, c := range []struct{ fields, sent, served string }{
		{config + `, "odd" : [1e999, null],"layers":null`, v1.MediaTypeImageManifest + "; charset=utf-8", v1.MediaTypeImageManifest},
		{config, "application/x-www-form-urlencoded", v1.MediaTypeImageManifest},
		{`"manifests":[]`, "", v1.MediaTypeImageIndex},
		{`"manifests":[],"mediaType":"` + dockerList + `"`, "application/json", dockerList},
		{config + foreign("application/vnd.docker.image.rootfs.foreign.diff.tar.gzip"), dockerManifest, dockerManifest},
		{config + foreign("application/vnd.oci.image.layer.nondistributable.v1.tar"), "", v1.MediaTypeImageManifest},
		{fmt.Sprintf(`%s,"subject":{"digest":%q}`, config, absent), "", v1.MediaTypeImageManifest},
		{fmt.Sprintf(`"manifests":[{"mediaType":"application/vnd.buildkit.cacheconfig.v0","digest":%q,"size":2}]`, emptyConfig.Digest), "", v1.MediaTypeImageIndex},
	} {
		body, address := []byte(`{"schemaVersion":2,`+c.fields+"}\r\n"), fmt.Sprint(app, "/manifests/", i)
		node.Do("PUT", address, body, "Content-Type", c.sent).Want(201)
		answer := node.Get(address).Want(200)
		assert.Equal(t, body, answer.Body)
		assert.Equal(t, c.served, answer.Header.Get("Content-Type"), c.fields)
		assert.Equal(t, digest.FromBytes(body).String(), answer.Header.Get("Docker-Content-Digest"))
	}
}

func TestABadManifestIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "", "--max-manifest-size=1KiB")
	node.PushOCI(app, emptyConfig)
	good := `{"schemaVersion":2,` + config + `}`
	with := func(fields string) string { return strings.Replace(good, "{", "{"+fields+",", 1) }
	for _, c := range []struct{ ref, body, code, cause string }{
		{"v1", `<html>`, "MANIFEST_INVALID", "not the JSON"},
		{"v1", with(config), "MANIFEST_INVALID", "duplicate"},
		{"v1", `{"schemaVersion":1}`, "MANIFEST_INVALID", "schemaVersion is 1"},
		{"v1", `{"schemaVersion":2}`, "MANIFEST_INVALID", "must have a config"},
		{"v1", with(`"manifests":[{}]`), "MANIFEST_INVALID", "cannot list manifests"},
		{"v1", with(`"mediaType":"` + dockerManifest + `"`), "MANIFEST_INVALID", "Content-Type"},
		{"v1", with(`"layers":[{"digest":"sha256:../x"}]`), "MANIFEST_INVALID", "not a sha256"},
		{"v1", strings.Replace(good, `"size":2`, `"size":3`, 1), "MANIFEST_INVALID", "3 bytes long, but has 2"},
		{"-v1", good, "MANIFEST_INVALID", "not a valid tag"},
		{strings.Repeat("v", 129), good, "MANIFEST_INVALID", "not a valid tag"},
		{emptyConfig.Digest.String(), good, "DIGEST_INVALID", digest.FromString(good).String()},
	} {
		node.Do("PUT", app+"/manifests/"+c.ref, []byte(c.body), "Content-Type", v1.MediaTypeImageManifest).Want(400, c.code, c.cause)
	}
	node.Do("PUT", app+"/manifests/v1", []byte(with(`"mediaType":"text/html"`))).Want(400, "not the media type")
	node.Do("PUT", app+"/manifests/v1", []byte(good+strings.Repeat(" ", 1024))).Want(413, "--max-manifest-size")
	assert.Len(t, node.Objects(), 1)
	assert.Zero(t, node.Rows("versions", "tags", "edges"))
}

func TestAManifestWaitsForWhatItNeeds(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		nested := rig.OCIIndex(multiPlatform("a"), image("b"))
		node.PushOCI("/v2/main/images/other", nested) // Another image's blobs do not count.
		var push func(rig.OCIObject)
		push = func(o rig.OCIObject) {
			for _, need := range o.Needs {
				node.PutOCI(app, o).Want(400, "MANIFEST_BLOB_UNKNOWN", need.Digest.String())
				node.Get(app + o.Path()).Want(404)
				push(need)
			}
			node.PutOCI(app, o).Want(201)
		}
		push(nested)
		requirePullable(t, node.Client, app, nested)
	})
}

func TestDeletesNeverBreakALiveImage(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		child := image("a")
		nested := node.PushOCI(app, rig.OCIIndex(rig.OCIIndex(child), child), "v1")
		order := nested.All()[:4] // The config, the layer, the image, the inner index.
		for _, object := range order {
			node.Do("DELETE", app+object.Path(), nil).Want(409, "DENIED", "needs it")
		}
		requirePullable(t, node.Client, app, nested)

		for _, object := range slices.Backward(append(order, nested)) {
			node.Do("DELETE", app+object.Path(), nil).Want(202)
			node.Get(app + object.Path()).Want(404)
			node.Do("DELETE", app+object.Path(), nil).Want(404)
		}
		node.Get(app+"/manifests/v1").Want(404, "MANIFEST_UNKNOWN")
		node.PutOCI(app, nested).Want(400, "MANIFEST_BLOB_UNKNOWN")
		assert.Zero(t, node.Repository("images").ArtifactsCount)

		restore(node, nested).Want(200)
		requirePullable(t, node.Client, app, nested)
		assert.Equal(t, nested.Body, node.Get(app+"/manifests/v1").Want(200).Body)
		assert.EqualValues(t, 3, node.Repository("images").ArtifactsCount)
		node.API("POST", "/admin/reconcile", "").Want(200, `"drift":[]`)
	})
}

func TestPushingADeletedImageBringsBackNoOldTag(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		a := node.PushOCI(app, image("a"), "old")
		for _, object := range slices.Backward(a.All()) {
			node.Do("DELETE", app+object.Path(), nil).Want(202)
		}
		node.PushOCI(app, a, "new")
		requirePullable(t, node.Client, app, a)
		node.Get(app+"/tags/list").Want(200, `"tags":["new"]`)
	})
}

func TestAnAcceptedManifestIsPullableThoughDeletesRace(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		for i := range 10 {
			o := []rig.OCIObject{image(fmt.Sprint(i)), multiPlatform(fmt.Sprint(i))}[i%2]
			for _, need := range o.Needs {
				node.PushOCI(app, need)
			}
			var put, deleted int
			var racers sync.WaitGroup
			racers.Go(func() { put = node.PutOCI(app, o).Status })
			racers.Go(func() {
				node.PutOCI(app, blob(fmt.Sprint(i))) // As slow as the manifest's staging.
				deleted = node.Do("DELETE", app+o.Needs[1].Path(), nil).Status
			})
			racers.Wait()
			require.Contains(t, [][]int{{201, 409}, {400, 202}}, []int{put, deleted})
			if put == 201 {
				requirePullable(t, node.Client, app, o)
			}
		}
	})
}

func TestImagesPushedAtOnceAreAllListed(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		var pushers sync.WaitGroup
		var want []string
		size := emptyConfig.Size
		for i := range 50 {
			tag := fmt.Sprintf("v%02d", i)
			o := rig.OCIManifest(v1.Manifest{Annotations: map[string]string{"tag": tag}}, emptyConfig)
			want, size = append(want, tag), size+o.Size
			pushers.Go(func() {
				assert.Equal(t, 201, node.PutOCI(app, emptyConfig).Status)
				assert.Equal(t, 201, node.TagOCI(app, tag, o).Status)
			})
		}
		pushers.Wait()
		assert.Equal(t, want, apptest.Decode[names](node.Get(app+"/tags/list")).Tags)
		assert.Equal(t, size, node.Repository("images").SizeBytes)
		assert.Len(t, node.Objects(), 51)
	})
}

func TestImmutableTags(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		node.API("PATCH", imagesAPI, `{"immutable_tags":[" v* "]}`).Want(200, `"immutable_tags":["v*"]`)
		a, b := node.PushOCI(app, image("a"), "v1", "v1", "latest"), node.PushOCI(app, image("b"), "latest")
		node.TagOCI(app, "v1", b).Want(409, "DENIED", "immutable", "v*")
		node.TagOCI(app, b.Digest.String()+"?tag=next&tag=v1", b).Want(409)
		node.Do("DELETE", app+"/manifests/v1", nil).Want(409, "immutable")
		node.Do("DELETE", app+a.Path(), nil).Want(409, "immutable")
		node.API("DELETE", imagesAPI+"/versions?package=app&version="+a.Digest.String(), "").Want(409, "immutable")
		node.Get(app+"/tags/list").Want(200, `["latest","v1"]`)

		statuses := make([]int, 2)
		var racers sync.WaitGroup
		for i, o := range []rig.OCIObject{a, b} {
			racers.Go(func() { statuses[i] = node.TagOCI(app, "v2", o).Status })
		}
		racers.Wait()
		assert.ElementsMatch(t, []int{201, 409}, statuses)

		node.API("PATCH", imagesAPI, `{"immutable_tags":[]}`).Want(200)
		node.TagOCI(app, "v1", b).Want(201)
	})
}

func TestDeletingTakesAManager(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "")
	contributor, manager := node.User("carl", auth.Contributor), node.User("mary", auth.Manager)
	a := contributor.PushOCI(app, image("a"), "v1")
	for _, path := range []string{"/manifests/v1", a.Path(), a.Needs[0].Path()} {
		contributor.Do("DELETE", app+path, nil).Want(403, "DENIED", "manager")
		manager.Do("DELETE", app+path, nil).Want(202)
	}
}

func TestAMovedTagIsNeverStale(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		older, newer := node.PushOCI(app, image("a")), node.PushOCI(app, image("b"), "latest")
		etag := node.Get(app + "/manifests/latest").Want(200).Header.Get("Etag")
		assert.Equal(t, `"`+newer.Digest.String()+`"`, etag)
		node.Get(app+"/manifests/latest", "If-None-Match", etag).Want(304)
		listed := node.Get(app + "/tags/list").Header.Get("Etag")

		node.PushOCI(app, older, "latest", "old")
		assert.Equal(t, older.Body, node.Get(app+"/manifests/latest", "If-None-Match", etag).Want(200).Body)
		node.Get(app+"/manifests/latest", "If-Modified-Since", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)).Want(200)
		node.Get(app+"/tags/list", "If-None-Match", listed).Want(200, "old")
	})
}

func TestAPullCountsOnceAndAVersionWeighsWhatItNeeds(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		a, revalidated := image("a"), node.PushOCI(app, image("b"))
		attestation := rig.OCIManifest(v1.Manifest{}, a.Needs[0], rig.OCIBlob("application/vnd.in-toto+json", []byte("in-toto")))
		index := node.PushOCI(app, rig.OCIIndex(rig.OCIIndex(a), attestation), "v1")
		signature := node.PushOCI(app, referrer(index, "a/signature"))
		artifact := node.PushOCI(app, rig.OCIManifest(v1.Manifest{ArtifactType: "a/b"}, emptyConfig))
		legacyTag := "sha256-" + index.Digest.Encoded() + ".sbom"
		sbom := rig.OCIManifest(v1.Manifest{}, emptyConfig, emptyConfig)
		node.TagOCI(app, legacyTag, sbom).Want(201)

		for _, o := range []rig.OCIObject{index, signature, artifact, sbom} {
			requirePullable(t, node.Client, app, o)
		}
		node.Do("HEAD", app+revalidated.Path(), nil).Want(200)
		node.Get(app+a.Path(), "Range", "bytes=0-9").Want(206)
		require.NoError(t, rig.Client{URL: node.URL, Token: node.Token}.CheckDownloads(t.Context(), "images", 2))

		versions := map[digest.Digest]registry.VersionSummary{}
		for _, version := range apptest.Items[registry.VersionSummary](node.Client, imagesAPI+"/versions?package=app") {
			versions[digest.Digest(version.Version)] = version
		}
		assert.EqualValues(t, 1, versions[a.Digest].DownloadsCount)
		assert.EqualValues(t, 1, versions[artifact.Digest].DownloadsCount)
		assert.NotNil(t, versions[revalidated.Digest].LastUsedAt)
		assert.NotNil(t, versions[index.Digest].LastUsedAt)
		assert.Equal(t, sizeOf(a.All()...), versions[a.Digest].SizeBytes)
		assert.Equal(t, sizeOf(index.All()...)-a.Needs[0].Size, versions[index.Digest].SizeBytes, "a shared blob weighs once")
		assert.NotNil(t, node.Repository("images").LastUpdatedAt)
	})
}
