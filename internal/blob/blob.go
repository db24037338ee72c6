// Package blob stores bytes under keys. It knows nothing of what they mean.
package blob

import (
	"context"
	"crypto/rand"
	"io"
	"strings"
	"time"
)

// Store holds immutable objects.
type Store interface {
	// Put stores what content writes, under a key from [NewKey]. The object is
	// durable once Put returns. After an error there is no object.
	Put(ctx context.Context, key string, content io.WriterTo) error

	// Open returns an object and its size, or fails with [io/fs.ErrNotExist].
	Open(ctx context.Context, key string) (io.ReadSeekCloser, int64, error)

	// Delete removes an object, and succeeds if there is none.
	Delete(ctx context.Context, key string) error
}

// NewKey returns a key that has never been used and never will be again, so a
// late delete cannot hit a newer upload of the same bytes. Keys sort by the
// time of their making.
func NewKey() string {
	return time.Now().UTC().Format("2006-01-02/15/0405-") + strings.ToLower(rand.Text())
}
