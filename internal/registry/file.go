package registry

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/store/db"
)

// maxSmallFile is the size up to which serving from memory beats sendfile.
const maxSmallFile = 128 << 10

// ErrDamaged marks a file whose stored bytes are gone or are not the published ones.
var ErrDamaged = blob.ErrDamaged

// File is a stored file. It is shared between requests, so do not change it.
type File struct {
	Path      string
	Version   string // Empty for a file that belongs to no version.
	Size      int64
	Digests   Digests
	CreatedAt time.Time

	repositoryID int64
	versionID    int64
	blobID       int64
	objectKey    string
	counted      bool
	identity     Identity
	entity       entity
	// arrival is set, in place of the stored parts, while the file comes from an upstream.
	arrival *flight[*arrival]
}

func newFile(src source, row db.FileByPathRow) *File {
	f, b := row.File, row.Blob
	return &File{
		Path: f.Path, Version: row.Version, Size: b.SizeBytes, CreatedAt: f.CreatedAt.Time(),
		Digests:      Digests{b.MD5, b.SHA1, b.SHA256, b.SHA512},
		identity:     src.repo.format.Identify(src.key.name, f.Path),
		repositoryID: src.repo.id, versionID: f.VersionID.Int64, blobID: b.ID, objectKey: b.ObjectKey, counted: f.Counted,
		entity: newEntity(f.MediaType, "sha256:"+b.SHA256, b.SizeBytes).dated(f.CreatedAt.Time()),
	}
}

// stored waits for a file that is still arriving.
func (f *File) stored(ctx context.Context) (*File, error) {
	if f.arrival == nil {
		return f, nil
	}
	if err := f.arrival.wait(ctx); err != nil {
		return nil, err
	}
	return f.arrival.state.file, nil
}

// ByTag returns the file as served under a name that can move to another file.
func (f *File) ByTag() *File {
	moving := *f
	moving.entity = f.entity.undated()
	return &moving
}

// Read returns the bytes of a file that is known to be of modest size. This is
// an internal read, which counts as no use. Do not change the bytes.
func (p *Package) Read(ctx context.Context, f *File) ([]byte, error) {
	return p.reg.bodies.Get(ctx, f.blobID, 0, func(ctx context.Context) ([]byte, error) {
		object, err := p.reg.openBlob(ctx, f)
		if err != nil {
			return nil, err
		}
		defer object.Close()
		body := make([]byte, f.Size)
		if _, err := io.ReadFull(object, body); err != nil {
			return nil, err
		}
		if sum := sha256.Sum256(body); hex.EncodeToString(sum[:]) != f.Digests.SHA256 {
			return nil, damaged(f)
		}
		return body, nil
	})
}

// openBlob fails with [ErrDamaged] unless the object is there in full.
func (reg *Registry) openBlob(ctx context.Context, f *File) (io.ReadSeekCloser, error) {
	object, _, err := reg.findBlob(ctx, f, reg.blobs.Open)
	return object, err
}

// opener is the blob store's Open or Probe.
type opener func(ctx context.Context, key string) (io.ReadSeekCloser, int64, error)

// findBlob is openBlob by either way of opening, and also returns the object's key.
func (reg *Registry) findBlob(ctx context.Context, f *File, open opener) (io.ReadSeekCloser, string, error) {
	key := f.objectKey
	object, err := open.whole(ctx, key, f.Size)
	if errors.Is(err, ErrDamaged) {
		// A later push may have repaired the blob, under another key.
		if key, err = reg.store.Read.BlobObjectKey(ctx, f.blobID); err == nil {
			object, err = open.whole(ctx, key, f.Size)
		}
	}
	if errors.Is(err, ErrDamaged) {
		return nil, "", damaged(f)
	}
	return object, key, err
}

func (reg *Registry) openWhole(ctx context.Context, key string, size int64) (io.ReadSeekCloser, error) {
	return opener(reg.blobs.Open).whole(ctx, key, size)
}

func (open opener) whole(ctx context.Context, key string, size int64) (io.ReadSeekCloser, error) {
	object, stored, err := open(ctx, key)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, ErrDamaged
	case err == nil && stored != size:
		return nil, errors.Join(ErrDamaged, object.Close())
	}
	return object, err
}

func damaged(f *File) error {
	return fault.Internal.Because(ErrDamaged, "the stored copy of %s is missing or damaged; publishing the same bytes again repairs it", f.Path)
}
