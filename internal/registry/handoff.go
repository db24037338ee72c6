package registry

import (
	"context"
	"net/http"
	"path"
	"time"

	"github.com/larder-registry/larder/internal/cache"
)

const (
	// signedLifetime is how long a client has to begin its download.
	signedLifetime = 5 * time.Minute
	// signedReuse is how long one address, and one look at the object, serve all clients.
	signedReuse = 10 * time.Second
)

var neverStored = []string{"private, no-store"}

type handOffKey struct {
	blobID   int64
	filename string
}

// handsOff reports whether r is answered with a redirect. The store would judge
// a condition by its own ETag, and a part is no download, so those stay here.
func (reg *Registry) handsOff(r *http.Request, f *File) bool {
	return reg.redirect && f.identity.Payload && r.Method == http.MethodGet && !hasConditions(r)
}

// handOff sends the client to the store, once the object is seen to be there in full.
func (reg *Registry) handOff(w http.ResponseWriter, r *http.Request, f *File) (delivery, error) {
	key, period := handOffKey{f.blobID, path.Base(f.Path)}, cache.Stamp(time.Now().UnixNano()/int64(signedReuse))
	address, err := reg.handOffs.Get(r.Context(), key, period, func(ctx context.Context) (string, error) {
		object, objectKey, err := reg.findBlob(ctx, f, reg.blobs.Probe)
		if err != nil {
			return "", err
		}
		defer object.Close()
		return reg.blobs.Sign(ctx, objectKey, key.filename, signedLifetime)
	})
	if err != nil {
		return notDelivered, err
	}
	header := w.Header()
	header["Location"], header["Cache-Control"] = []string{address}, neverStored
	header.Set("Content-Length", "0")
	w.WriteHeader(http.StatusFound) // After a 307, yarn 1 would send its token to the store.
	if !flushed(w) {
		return notDelivered, nil
	}
	return redirected, nil
}
