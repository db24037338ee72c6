package oci_test

import (
	"net/http"
	"testing"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	app       = apptest.OCI
	imagesAPI = "/namespaces/main/repositories/images"
)

var emptyConfig = rig.OCIBlob(v1.MediaTypeEmptyJSON, []byte("{}"))

func image(seed string) rig.OCIObject { return rig.OCIImage(seed, "amd64", 100) }

func multiPlatform(seed string) rig.OCIObject {
	return rig.OCIIndex(image(seed), rig.OCIImage(seed, "arm64", 100))
}

func blob(text string) rig.OCIObject { return rig.OCIBlob(registry.Binary, []byte(text)) }

// referrer returns an artifact about a subject.
func referrer(subject rig.OCIObject, artifactType string) rig.OCIObject {
	m := v1.Manifest{Subject: &subject.Descriptor, ArtifactType: artifactType, Annotations: map[string]string{"of": artifactType}}
	return rig.OCIManifest(m, emptyConfig, blob(artifactType))
}

func sizeOf(objects ...rig.OCIObject) (size int64) {
	for _, object := range objects {
		size += object.Size
	}
	return size
}

// requirePullable fetches an object and all that it needs.
func requirePullable(t *testing.T, c apptest.Client, image string, o rig.OCIObject) {
	t.Helper()
	for _, object := range o.All() {
		answer := c.Get(image + object.Path()).Want(http.StatusOK)
		require.Equal(t, object.Body, answer.Body)
		require.Equal(t, object.Digest.String(), answer.Header.Get("Docker-Content-Digest"))
	}
}

func createRepository(node *apptest.Node, namespace, name, visibility string) {
	node.API("POST", "/namespaces/"+namespace+"/repositories", `{"name":%q,"format":"oci","visibility":%q}`, name, visibility).Want(201)
}

func restore(node *apptest.Node, o rig.OCIObject) apptest.Response {
	return node.API("POST", imagesAPI+"/versions/restore?package=app&version="+o.Digest.String(), "")
}
