// Package blob stores bytes under keys. It knows nothing of what they mean.
package blob

import (
	"context"
	"crypto/rand"
	"io"
	"iter"
	"strings"
	"time"
)

// Store holds immutable objects. A key is a path with slashes: one from
// [NewKey], or a marker's, which begins with a letter.
//
// Only an object that is known to be absent gives [io/fs.ErrNotExist].
type Store interface {
	// Put stores what content writes, under a key that is not in use. The object
	// is durable once Put returns. After an error there is no object, unless the
	// process died or a reply was lost: then a sweep finds it.
	Put(ctx context.Context, key string, content io.WriterTo) error

	// Open returns an object and its size, for reading from the start.
	Open(ctx context.Context, key string) (io.ReadSeekCloser, int64, error)

	// Probe is Open for a caller that may read only a part, or nothing. It
	// fetches no bytes before the first Read, which then costs another request.
	Probe(ctx context.Context, key string) (io.ReadSeekCloser, int64, error)

	// Delete removes an object, and succeeds if there is none.
	Delete(ctx context.Context, key string) error

	// List yields, in byte order, the objects whose keys begin with prefix and
	// come after the key after. It ends at the first error. An object whose Put
	// is under way may be among them, and the caller may delete as it goes.
	List(ctx context.Context, prefix, after string) iter.Seq2[Object, error]

	// AbortPuts discards what unfinished Puts hold that List cannot show, for
	// keys made before a time. It returns how many there were.
	AbortPuts(ctx context.Context, before time.Time) (int, error)

	// Sign returns an address where anyone can GET an object for a while, as a
	// file of that name. A store without addresses gives [errors.ErrUnsupported].
	Sign(ctx context.Context, key, filename string, lifetime time.Duration) (string, error)
}

// Object is one entry of a listing.
type Object struct {
	Key      string
	Size     int64
	Modified time.Time
}

const keyTime = "2006-01-02/15/0405-"

// NewKey returns a key that has never been used and never will be again, so a
// late delete cannot hit a newer upload of the same bytes. Keys sort by the
// time of their making.
func NewKey() string { return KeysFrom(time.Now()) + strings.ToLower(rand.Text()) }

// KeysFrom returns a text that sorts just before the keys made in t's second.
func KeysFrom(t time.Time) string { return t.UTC().Format(keyTime) }

// MadeAt returns the second in which [NewKey] made key. It reports false for a
// marker, and for anything else that shares the folder or bucket.
func MadeAt(key string) (time.Time, bool) {
	if len(key) <= len(keyTime) {
		return time.Time{}, false
	}
	made, err := time.Parse(keyTime, key[:len(keyTime)])
	return made, err == nil
}
