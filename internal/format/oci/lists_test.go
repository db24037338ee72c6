package oci_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/rig"
)

type names struct {
	Tags         []string `json:"tags"`
	Repositories []string `json:"repositories"`
}

// follow returns the pages of a list, by its Link headers.
func follow(c apptest.Client, address string) (pages [][]string) {
	for address != "" {
		answer := c.Get(address).Want(200)
		page := apptest.Decode[names](answer)
		pages = append(pages, slices.Concat(page.Tags, page.Repositories))
		address, _, _ = strings.Cut(strings.TrimPrefix(answer.Header.Get("Link"), "<"), ">")
	}
	return pages
}

func TestTagsArePaged(t *testing.T) {
	t.Parallel()
	tags := []string{"1", "A", "Z", "_", "a", "a-", "a.b", "aa", strings.Repeat("z", 128)}
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		const list = app + "/tags/list"
		node.Get(list).Want(404, "NAME_UNKNOWN")
		a := node.PushOCI(app, image("a"))
		node.Get(list).Want(200, `{"name":"main/images/app","tags":[]}`)
		node.Get(list+"?n=1").Want(200, `"tags":[]`)

		node.PushOCI(app, a, tags...)
		for n := 1; n <= len(tags)+1; n++ {
			assert.Equal(t, slices.Collect(slices.Chunk(tags, n)), follow(node.Client, fmt.Sprint(list, "?n=", n)))
		}
		assert.Equal(t, [][]string{tags[7:]}, follow(node.Client, list+"?last=a0"))
		assert.Equal(t, [][]string{nil}, follow(node.Client, list+"?last=~"))
		assert.Equal(t, [][]string{nil}, follow(node.Client, list+"?n=0"))
		assert.Equal(t, [][]string{tags}, follow(node.Client, list+"?n=99999999999"))
		node.Get(list+"?n=-1").Want(400, "PAGINATION_NUMBER_INVALID")
	})
}

func TestReferrers(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		subject := image("a")
		list := func(query string) []v1.Descriptor {
			answer := node.Get(app + "/referrers/" + subject.Digest.String() + query).Want(200)
			assert.Equal(t, v1.MediaTypeImageIndex, answer.Header.Get("Content-Type"))
			assert.Equal(t, query != "", answer.Header.Get("OCI-Filters-Applied") == "artifactType")
			return apptest.Decode[v1.Index](answer).Manifests
		}
		assert.Equal(t, []v1.Descriptor{}, list(""))

		var want []v1.Descriptor
		for _, artifactType := range []string{"a/sbom+json", "a/signature"} {
			entry := node.PushOCI(app, referrer(subject, artifactType)).Descriptor
			entry.ArtifactType, entry.Annotations = artifactType, map[string]string{"of": artifactType}
			want = append(want, entry)
		}
		untyped := node.PushOCI(app, rig.OCIManifest(v1.Manifest{Subject: &subject.Descriptor}, emptyConfig)).Descriptor
		untyped.ArtifactType = emptyConfig.MediaType
		want = append(want, untyped)
		node.PushOCI(app, image("by tag"), "sha256-"+subject.Digest.Encoded()+".sig")
		node.PushOCI(app, referrer(image("b"), "a/signature"))

		assert.Equal(t, want, list(""))
		assert.Equal(t, want[:1], list("?artifactType="+url.QueryEscape("a/sbom+json")))
		assert.Equal(t, want[:1], list("?artifactType=a/sbom+json"))
		assert.Empty(t, list("?artifactType=a/none"))
		node.Do("DELETE", app+"/manifests/"+want[0].Digest.String(), nil).Want(202)
		assert.Equal(t, want[1:], list(""))
		node.Get(app+"/referrers/latest").Want(400, "DIGEST_INVALID")
	})
}

func TestTheCatalogueHoldsWhatTheCallerMayRead(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		node.API("POST", "/namespaces", `{"name":"main-2"}`).Want(201)
		createRepository(node, "main-2", "images", "private")
		createRepository(node, "main", "images-open", "public")
		createRepository(node, "main", "gone", "public")
		all := []string{"main-2/images/z", "main/images-open/a", "main/images/a", "main/images/a-b", "main/images/a/b"}
		for _, name := range append([]string{"main/gone/a"}, all...) {
			node.PushOCI("/v2/"+name, rig.OCIIndex())
		}
		node.API("DELETE", "/namespaces/main/repositories/gone", "").Want(204)
		node.PushOCI("/v2/main/images/only-a-layer", blob("a"))
		node.PublishNPM("a", "1.0.0")

		for n := 1; n <= len(all); n++ {
			assert.Equal(t, slices.Collect(slices.Chunk(all, n)), follow(node.Client, fmt.Sprint("/v2/_catalog?n=", n)))
		}
		assert.Equal(t, [][]string{all[1:]}, follow(node.User("vera", auth.Viewer), "/v2/_catalog"))
		assert.Equal(t, [][]string{all[1:2]}, follow(exchange(node.As("")), "/v2/_catalog"))
		node.As("").Get("/v2/_catalog").Want(401)
	})
}

func TestAWrongMethodIsToldTheRightOnes(t *testing.T) {
	t.Parallel()
	answer := apptest.Start(t, "").Do(http.MethodPost, app+"/manifests/1", nil).Want(http.StatusMethodNotAllowed, "UNSUPPORTED")
	assert.Equal(t, "DELETE, GET, HEAD, PUT", answer.Header.Get("Allow"))
}
