package registry

import (
	"context"
	"time"

	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/store/db"
)

// MaxUploadAge is how long after their arrival began bytes can still be put to
// use. For that long the sweep remembers the orphans that it deleted.
const MaxUploadAge = 7 * 24 * time.Hour

// claim belongs in every transaction that makes a row name an object. It fails
// if the sweep has taken the object for an orphan, and otherwise stops it from doing so.
func claim(ctx context.Context, q *db.Queries, key string) error {
	claimed, err := q.ClaimObject(ctx, key)
	if made, _ := blob.MadeAt(key); err == nil && (claimed == 0 || time.Since(made) > MaxUploadAge) {
		return fault.Unavailable.Errorf("the upload was idle for so long that its bytes were collected (--gc-grace); send it again")
	}
	return err
}
