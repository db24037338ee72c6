package npm_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/rig"
)

func TestFirstStepOfUnpublishDoesItAll(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		node.PublishNPM("@s/a", "1.0.0")
		gone := node.PublishNPM("@s/a", "2.0.0")
		node.Get(repo + gone.TarballPath()).Want(http.StatusOK)
		seen := read(node, "@s/a")
		seen.Tags["latest"] = "1.0.0"
		seen.unpublish(t, node.User("carol", auth.Contributor), "2.0.0").Want(http.StatusForbidden, "manager")
		seen.unpublish(t, node.Client, "2.0.0").Want(http.StatusOK)

		after := read(node, "@s/a")
		assert.Equal(t, []string{"1.0.0"}, after.versions())
		assert.Equal(t, map[string]string{"latest": "1.0.0"}, after.Tags)
		node.Get(repo + gone.TarballPath()).Want(http.StatusNotFound)
		node.Get(repo + "/@s/a/2.0.0").Want(http.StatusNotFound)

		node.Do(http.MethodDelete, repo+gone.TarballPath()+"/-rev/"+after.Revision, nil).Want(http.StatusOK)
		assert.Equal(t, after, read(node, "@s/a"))
	})
}

func TestStaleDocumentsSpareNewerWrites(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		node.PublishNPM("a", "1.0.0")
		node.PublishNPM("a", "2.0.0")
		forDeprecate, forRival, forUnpublish := read(node, "a"), read(node, "a"), read(node, "a")
		node.PublishNPM("a", "3.0.0")
		read(node, "a").deprecate(t, node.Client, "2.0.0", "newer").Want(http.StatusOK)

		forDeprecate.deprecate(t, node.Client, "1.0.0", "old").Want(http.StatusOK)
		forRival.deprecate(t, node.Client, "2.0.0", "older").Want(http.StatusConflict, "run the command again")
		now := read(node, "a")
		assert.Equal(t, "old", now.Versions["1.0.0"]["deprecated"])
		assert.Equal(t, "newer", now.Versions["2.0.0"]["deprecated"])

		forUnpublish.unpublish(t, node.Client, "1.0.0").Want(http.StatusOK)
		assert.Equal(t, []string{"2.0.0", "3.0.0"}, read(node, "a").versions())
		node.Do(http.MethodDelete, repo+"/a/-rev/"+forUnpublish.Revision, nil).Want(http.StatusOK)
		now = read(node, "a")
		assert.Equal(t, []string{"3.0.0"}, now.versions())
		assert.Equal(t, map[string]string{"latest": "3.0.0"}, now.Tags)

		node.Do(http.MethodDelete, repo+"/a/-rev/undefined", nil).Want(http.StatusConflict, "not a revision")
		node.Do(http.MethodDelete, repo+"/a/-rev/"+now.Revision, nil).Want(http.StatusOK)
		for _, path := range []string{"/a", "/a/latest", "/-/package/a/dist-tags"} {
			node.Get(repo + path).Want(http.StatusNotFound)
		}
	})
}

func TestDeprecationCanBeUndone(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		node.Do(http.MethodPut, repo+"/a", []byte(release(`,"deprecated":"from birth"`, ""))).Want(http.StatusCreated)
		assert.Equal(t, "from birth", read(node, "a", "Accept", abbreviated).Versions["1.0.0"]["deprecated"])
		read(node, "a").deprecate(t, node.Client, "1.0.0", "").Want(http.StatusOK)
		assert.NotContains(t, read(node, "a").Versions["1.0.0"], "deprecated")
	})
}

func TestTrashHoldsAVersionsNumber(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		p := node.PublishNPM("a", "1.0.0")
		read(node, "a").unpublish(t, node.Client, "1.0.0").Want(http.StatusOK)
		node.PutNPM(repo, rig.NPMPackage{Name: "a", Version: "1.0.0", Padding: 1}).Want(http.StatusConflict, "trash")
		node.Get(repo + "/a").Want(http.StatusNotFound)

		node.PutNPM(repo, p).Want(http.StatusCreated)
		assert.Equal(t, p.Tarball(), node.Get(repo+p.TarballPath()).Want(http.StatusOK).Body)
		assert.Len(t, node.Objects(), 1)
	})
}

func TestOnlyAPublisherSetsTags(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		const tags = repo + "/-/package/@s%2fa/dist-tags"
		node.PublishNPM("@s/a", "2.0.0")
		node.PublishNPM("@s/a", "1.0.0")
		node.Do(http.MethodPut, tags+"/next", []byte(`"2.0.0"`)).Want(http.StatusCreated, `"ok":true`)
		node.Do(http.MethodPut, tags+"/next", []byte(`"3.0.0"`)).Want(http.StatusNotFound, "no version 3.0.0")
		node.Do(http.MethodPut, tags+"/v2", []byte(`"2.0.0"`)).Want(http.StatusBadRequest, "range")
		node.User("vera", auth.Viewer).Do(http.MethodDelete, tags+"/next", nil).Want(http.StatusForbidden)
		assert.JSONEq(t, `{"latest":"1.0.0","next":"2.0.0"}`, string(node.Get(tags).Body))
		node.Get(repo+"/@s%2fa/next").Want(http.StatusOK, `"version":"2.0.0"`)

		node.API(http.MethodDelete, "/namespaces/main/repositories/npm/versions?package=@s/a&version=1.0.0", "").Want(http.StatusNoContent)
		assert.JSONEq(t, `{"next":"2.0.0"}`, string(node.Get(tags).Body), "the server picks no new latest")
		node.Do(http.MethodDelete, tags+"/next", nil).Want(http.StatusOK)
		node.Do(http.MethodDelete, tags+"/next", nil).Want(http.StatusNotFound)
		assert.Empty(t, read(node, "@s/a").Tags)
	})
}
