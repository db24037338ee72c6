package npm_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/rig"
)

func TestNoChangeLeavesAStale304(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		const versions = "/namespaces/main/repositories/npm/versions"
		node.PublishNPM("a", "1.0.0")
		changes := []func(){
			func() { node.PublishNPM("a", "2.0.0") },
			func() { node.Do(http.MethodPut, repo+"/-/package/a/dist-tags/next", []byte(`"1.0.0"`)) },
			func() { node.Do(http.MethodDelete, repo+"/-/package/a/dist-tags/next", nil) },
			func() { read(node, "a").deprecate(t, node.Client, "1.0.0", "old") },
			func() { read(node, "a").deprecate(t, node.Client, "1.0.0", "") },
			func() { read(node, "a").unpublish(t, node.Client, "1.0.0") },
			func() { node.API(http.MethodPost, versions+"/restore?package=a&version=1.0.0", "") },
			func() { node.API(http.MethodDelete, versions+"?package=a&version=2.0.0", "") },
		}
		forms := [][]string{nil, {"Accept", abbreviated}, {"Accept-Encoding", "gzip"}, {"Accept", abbreviated, "Accept-Encoding", "gzip"}}
		for _, change := range changes {
			var conditions [][]string
			for _, form := range forms {
				etag := node.Get(repo+"/a", form...).Want(http.StatusOK).Header.Get("ETag")
				condition := append([]string{"If-None-Match", etag}, form...)
				node.Get(repo+"/a", condition...).Want(http.StatusNotModified)
				conditions = append(conditions, condition)
			}
			change()
			for _, condition := range append(conditions, []string{"If-Modified-Since", "Fri, 01 Jan 2100 00:00:00 GMT"}) {
				node.Get(repo+"/a", condition...).Want(http.StatusOK)
			}
		}
	})
}

func TestFormsOfAPackumentStayApart(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		node.PutNPM(repo, rig.NPMPackage{Name: "@s/a", Version: "1.0.0", Description: strings.Repeat("long ", 300)}).Want(http.StatusCreated)
		assert.Empty(t, read(node, "@s/a", "Accept", abbreviated).Revision)
		assert.NotEmpty(t, read(node, "@s/a?write=true", "Accept", abbreviated).Revision)

		packed := node.Get(repo+"/@s%2fa", "Accept-Encoding", "br, gzip").Want(http.StatusOK)
		assert.Equal(t, "gzip", packed.Header.Get("Content-Encoding"))
		unpacker, err := gzip.NewReader(bytes.NewReader(packed.Body))
		require.NoError(t, err)
		unpacked, err := io.ReadAll(unpacker)
		require.NoError(t, err)
		assert.Equal(t, unpacked, node.Get(repo+"/@s/a").Body)

		for _, base := range []string{"http://one.test", "http://two.test:81", "https://one.test", node.URL} {
			scheme, host, _ := strings.Cut(base, "://")
			for _, accept := range []string{"*/*", abbreviated} {
				seen := read(node, "@s/a", "Host", host, "X-Forwarded-Proto", scheme, "Accept", accept)
				assert.Equal(t, base+repo+"/@s/a/-/a-1.0.0.tgz", seen.dist("1.0.0", "tarball"))
			}
		}
		for _, path := range []string{"/@s/a/-/a-1.0.0.tgz", "/@s%2fa/-/a-1.0.0.tgz", "/@s/a/-/@s/a-1.0.0.tgz", "//@s/a/latest/", "/@s%2Fa/v1.0.0"} {
			node.Get(repo + path).Want(http.StatusOK)
		}
	})
}

func TestBaseURLOutranksTheHostHeader(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "", "--base-url=https://registry.test/")
	node.PublishNPM("a", "1.0.0")
	assert.Equal(t, "https://registry.test"+repo+"/a/-/a-1.0.0.tgz", read(node, "a", "Host", "other.test").dist("1.0.0", "tarball"))
}

func TestSearch(t *testing.T) {
	t.Parallel()
	type answer struct {
		Total   int `json:"total"`
		Objects []struct {
			Package struct {
				Name string `json:"name"`
			} `json:"package"`
		} `json:"objects"`
	}
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		for name, description := range map[string]string{"pad": "", "left-pad": "Adds SPACES", "fill": "Can pad 100% of Ünïcode", "old-pad": ""} {
			node.PutNPM(repo, rig.NPMPackage{Name: name, Version: "1.0.0", Description: description}).Want(http.StatusCreated)
		}
		node.Do(http.MethodPut, repo+"/a", []byte(release(`,"keywords":["tiny",7]`, ""))).Want(http.StatusCreated)
		read(node, "old-pad").unpublish(t, node.Client, "1.0.0").Want(http.StatusOK)

		search := func(query string) (found []string, total int) {
			result := apptest.Decode[answer](node.Get(repo + "/-/v1/search?text=" + query).Want(http.StatusOK))
			for _, hit := range result.Objects {
				found = append(found, hit.Package.Name)
			}
			return found, result.Total
		}
		for query, want := range map[string][]string{
			"PAD": {"pad", "left-pad", "fill"}, "spaces+pad": {"left-pad"}, "tiny": {"a"}, "%25": {"fill"}, "_": nil,
			"%C3%BCn%C3%AFcode": {"fill"}, "": {"a", "pad", "fill", "left-pad"},
		} {
			found, total := search(query)
			assert.Equal(t, want, found, query)
			assert.Equal(t, len(want), total, query)
		}
		found, total := search("pad&from=1&size=1")
		assert.Equal(t, []string{"left-pad"}, found)
		assert.Equal(t, 3, total)
		node.Get(repo+"/-/v1/search?text=fill").Want(http.StatusOK, `"maintainers":[{"username":"admin"}]`, `"date"`, `"links"`)
		node.Get(repo+"/-/v1/search?size=-1").Want(http.StatusBadRequest, "size")
	})
}

func TestAuditIsRefusedRatherThanClean(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "")
	node.Do(http.MethodPost, repo+"/-/npm/v1/security/advisories/bulk", []byte("{}")).Want(http.StatusNotFound, "nothing was audited")
}
