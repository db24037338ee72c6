package apptest

import (
	"net/http"

	"github.com/larder-registry/larder/internal/rig"
)

// OCI is the address of the image "app" in the first OCI repository.
const OCI = "/v2/main/images/app"

// PutOCI sends one blob, or one manifest by its digest, to an image's address.
func (c Client) PutOCI(image string, o rig.OCIObject) Response {
	c.t.Helper()
	if o.IsManifest() {
		return c.TagOCI(image, o.Digest.String(), o)
	}
	return c.Do(http.MethodPost, image+"/blobs/uploads/?digest="+o.Digest.String(), o.Body)
}

// TagOCI sends one manifest under a tag.
func (c Client) TagOCI(image, tag string, o rig.OCIObject) Response {
	c.t.Helper()
	return c.Do(http.MethodPut, image+"/manifests/"+tag, o.Body, "Content-Type", o.MediaType)
}

// PushOCI pushes an object with all that it needs, and tags it. Each step must succeed.
func (c Client) PushOCI(image string, o rig.OCIObject, tags ...string) rig.OCIObject {
	c.t.Helper()
	for _, object := range o.All() {
		c.PutOCI(image, object).Want(http.StatusCreated)
	}
	for _, tag := range tags {
		c.TagOCI(image, tag, o).Want(http.StatusCreated)
	}
	return o
}
