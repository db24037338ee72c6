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
	"github.com/larder-registry/larder/internal/rig"
)

func namespace(node *apptest.Node, name string) registry.Namespace {
	node.Repository("npm")
	return apptest.Decode[registry.Namespace](node.Get("/api/v1/namespaces/" + name).Want(http.StatusOK))
}

func TestBytesAreSharedOnlyWithinANamespace(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		node.API(http.MethodPost, "/namespaces", `{"name":"other"}`).Want(http.StatusCreated)
		for _, name := range []string{"main", "other"} {
			node.API(http.MethodPost, "/namespaces/"+name+"/repositories", `{"name":"second","format":"npm"}`).Want(http.StatusCreated)
		}
		p := node.PublishNPM("a", "1.0.0")
		size := int64(len(p.Tarball()))
		renamed := strings.ReplaceAll(string(p.Document()), `:"a"`, `:"b"`)
		node.Do(http.MethodPut, apptest.NPM+"/b", []byte(renamed)).Want(http.StatusCreated)
		node.Get("/main/npm/second" + p.TarballPath()).Want(http.StatusNotFound)
		node.PutNPM("/main/npm/second", p).Want(http.StatusCreated)
		assert.Len(t, node.Objects(), 1)
		node.PutNPM("/other/npm/second", p).Want(http.StatusCreated)
		assert.Len(t, node.Objects(), 2)

		first, second, main, other := node.Repository("npm"), node.Repository("second"), namespace(node, "main"), namespace(node, "other")
		assert.Equal(t, []int64{2, size}, []int64{first.ArtifactsCount, first.SizeBytes})
		assert.Equal(t, []int64{1, size}, []int64{second.ArtifactsCount, second.SizeBytes})
		assert.Equal(t, []int64{3, size}, []int64{main.ComponentsCount, main.DeduplicatedSizeBytes})
		assert.Equal(t, []int64{1, size}, []int64{other.ComponentsCount, other.DeduplicatedSizeBytes})
		assert.Equal(t, size, drainedVersions(node, "b")[0].SizeBytes)
	})
}

func TestTrashAndRestore(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		const version = "?package=a&version=1.0.0"
		p := node.PublishNPM("a", "1.0.0")
		node.Get(apptest.NPM + p.TarballPath()).Want(http.StatusOK)
		node.API(http.MethodPost, npmAPI+"/versions/restore"+version, "").Want(http.StatusNotFound, "trash")
		node.API(http.MethodDelete, npmAPI+"/versions"+version, "").Want(http.StatusNoContent)
		node.API(http.MethodDelete, npmAPI+"/versions"+version, "").Want(http.StatusNotFound)
		node.API(http.MethodDelete, npmAPI+"/versions?package=b&version=1.0.0", "").Want(http.StatusNotFound)
		node.Get(apptest.NPM + p.TarballPath()).Want(http.StatusNotFound)
		assert.Empty(t, apptest.Items[registry.PackageSummary](node.Client, npmAPI+"/packages"))
		assert.Equal(t, 1, node.Rows("packages"))
		trashed := node.Repository("npm")
		assert.Equal(t, []int64{0, int64(len(p.Tarball()))}, []int64{trashed.ArtifactsCount, trashed.SizeBytes})
		assert.EqualValues(t, 1, namespace(node, "main").ComponentsCount)

		node.API(http.MethodPost, npmAPI+"/versions/restore"+version, "").Want(http.StatusOK)
		node.Get(apptest.NPM+"/a/latest").Want(http.StatusOK, `"version":"1.0.0"`)
		assert.Equal(t, p.Tarball(), node.Get(apptest.NPM+p.TarballPath()).Body)
		assert.EqualValues(t, 1, node.Repository("npm").ArtifactsCount)
		assert.EqualValues(t, 2, drainedVersions(node, "a")[0].DownloadsCount)
	})
}

func TestLastUpdatedFollowsContentAlone(t *testing.T) {
	t.Parallel()
	p := rig.NPMPackage{Name: "a", Version: "1.0.0"}
	const tag, version = apptest.NPM + "/-/package/a/dist-tags/next", "?package=a&version=1.0.0"
	steps := []struct {
		method, path, body string
		moves              bool
	}{
		{"PUT", apptest.NPM + "/a", string(p.Document()), true},
		{"PUT", apptest.NPM + "/a", string(p.Document()), false},
		{"GET", apptest.NPM + p.TarballPath(), "", false},
		{"PATCH", "/api/v1" + npmAPI, `{"description":"new"}`, false},
		{"PUT", tag, `"1.0.0"`, true},
		{"PUT", tag, `"1.0.0"`, false},
		{"DELETE", tag, "", true},
		{"PUT", apptest.NPM + "/a", `{"versions":{"1.0.0":{"deprecated":"old"}}}`, true},
		{"DELETE", "/api/v1" + npmAPI + "/versions" + version, "", true},
		{"POST", "/api/v1" + npmAPI + "/versions/restore" + version, "", true},
	}
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		require.Nil(t, node.Repository("npm").LastUpdatedAt)
		var last time.Time
		for i, step := range steps {
			require.Eventually(t, func() bool { return time.Since(last) > time.Millisecond }, time.Minute, time.Millisecond)
			require.Less(t, node.Do(step.method, step.path, []byte(step.body)).Status, 300, "step %d", i)
			now := *node.Repository("npm").LastUpdatedAt
			assert.Equal(t, step.moves, now.After(last), "step %d", i)
			last = now
		}
	})
}
