package registry

import (
	"cmp"
	"context"

	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
	"github.com/larder-registry/larder/internal/usage"
)

// NewFile is a file to publish.
type NewFile struct {
	// Path is unique in the package.
	Path    string
	Content *Staged
	// MediaType is [Binary] by default.
	MediaType string
	// Counted says that delivering the file is a download.
	Counted bool
	// Secondary marks a counted file, such as a sources jar, that does not stand for its version.
	Secondary bool
	// Version is the one that the file belongs to, if its Name is set. Its
	// Series, Metadata and Readme are kept when the file is the version's first.
	// Its PublishedAt, which only an upstream sets, dates the file too.
	Version Version
}

// Put publishes a file, and reports whether that changed anything.
//
// A path keeps its bytes for good, also while its version is in the trash:
// other bytes fail with [fault.Conflict]. The same bytes succeed, so a publish
// can be retried, and they bring a trashed version back, without its old tags.
func (c *Change) Put(ctx context.Context, f NewFile) (created bool, _ error) {
	existing, err := c.q.FileByPath(ctx, db.FileByPathParams{RepositoryID: c.key.repositoryID, Package: c.key.name, Path: f.Path})
	if err == nil {
		return c.putAgain(ctx, f, existing)
	}
	if !store.IsMissing(err) {
		return false, err
	}
	var versionID int64
	if f.Version.Name != "" {
		if versionID, err = c.versionFor(ctx, f.Version); err != nil {
			return false, err
		}
	}
	blobID, err := c.adopt(ctx, f.Content)
	if err != nil {
		return false, err
	}
	c.changed = true
	return true, c.q.InsertFile(ctx, db.InsertFileParams{
		ID: c.writer.reg.store.NewID(), PackageID: c.row.ID, Path: f.Path, VersionID: db.Optional(versionID), BlobID: blobID,
		MediaType: cmp.Or(f.MediaType, Binary), Counted: f.Counted, CreatedAt: cmp.Or(db.At(f.Version.PublishedAt), c.now),
	})
}

func (c *Change) putAgain(ctx context.Context, f NewFile, existing db.FileByPathRow) (restored bool, _ error) {
	if existing.Blob.SHA256 != f.Content.Digests.SHA256 {
		if existing.Trashed {
			return false, c.heldByTrash(existing.Version)
		}
		return false, fault.Conflict.Errorf("%s of %s is already published with other content, and cannot be replaced; publish a new version", f.Path, c.key.name)
	}
	c.duplicates = append(c.duplicates, duplicate{f.Content, existing.Blob.ID, existing.Blob.ObjectKey})
	if !existing.Trashed {
		if existing.File.VersionID.Valid {
			c.writer.reg.ledger.Touch(existing.File.VersionID.Int64) // Publishing is a use, also of the same bytes.
		}
		return false, nil
	}
	if f.Secondary {
		return false, c.heldByTrash(existing.Version)
	}
	// An unchanged descriptor often precedes a changed artifact, whose refusal
	// must not find the deleted one back in place.
	if hasArtifact, err := c.q.HasCountedFile(ctx, existing.File.VersionID); err != nil || hasArtifact && !existing.File.Counted {
		return false, err
	}
	version, err := c.findVersion(ctx, existing.Version)
	if err != nil {
		return false, err
	}
	if err := c.q.DeleteTagsOfVersion(ctx, version.ID); err != nil {
		return false, err
	}
	return true, c.restore(ctx, version)
}

func (c *Change) heldByTrash(version string) error {
	return fault.Conflict.Errorf("version %s of %s was deleted, and other content cannot take its number while it is in the trash; publish a new version", version, c.key.name)
}

// versionFor returns the id of a live version, which it creates if need be.
func (c *Change) versionFor(ctx context.Context, v Version) (int64, error) {
	reg := c.writer.reg
	existing, err := c.findVersion(ctx, v.Name)
	switch {
	case err != nil:
		return 0, err
	case existing != nil && existing.DeletedAt != 0:
		return 0, c.heldByTrash(v.Name)
	case existing != nil:
		return existing.ID, nil
	case c.row.VersionsCount >= reg.Limits.Versions:
		return 0, reg.tooManyVersions(c.key.name)
	}
	id := reg.store.NewID()
	c.versions[v.Name] = &db.Version{ID: id, Name: v.Name}
	c.row.VersionsCount++
	c.listed += listedOverhead + len(v.Name) + len(v.Metadata)
	c.row.Held = true
	c.growth.Artifacts++
	c.growth.Components++
	c.note(usage.Pushed, v.Name)
	c.log(audit.VersionPublish, v.Name, "")
	return id, c.q.InsertVersion(ctx, db.InsertVersionParams{
		ID: id, PackageID: c.row.ID, Name: v.Name, Series: v.Series, Revision: c.row.Revision,
		Publisher: c.writer.caller.Name, CreatedAt: cmp.Or(db.At(v.PublishedAt), c.now), Metadata: v.Metadata, Readme: v.Readme,
	})
}

func (reg *Registry) tooManyVersions(name string) error {
	return fault.TooLarge.Errorf("%s has reached the limit of %d versions (--max-versions)", name, reg.Limits.Versions)
}

// adopt returns the namespace's blob for staged bytes, and links it to the repository.
func (c *Change) adopt(ctx context.Context, staged *Staged) (blobID int64, _ error) {
	id, sums := c.writer.reg.store.NewID(), staged.Digests
	blob, err := c.q.UpsertBlob(ctx, db.UpsertBlobParams{
		ID: id, NamespaceID: c.writer.repo.namespaceID, SizeBytes: staged.Size, ObjectKey: staged.key, CreatedAt: c.now,
		MD5: sums.MD5, SHA1: sums.SHA1, SHA256: sums.SHA256, SHA512: sums.SHA512,
	})
	if err != nil {
		return 0, err
	}
	if blob.ID == id {
		if err := claim(ctx, c.q, staged.key); err != nil {
			return 0, err
		}
		c.adoptions = append(c.adoptions, staged)
		c.growth.NamespaceBytes += staged.Size
	} else {
		c.duplicates = append(c.duplicates, duplicate{staged, blob.ID, blob.ObjectKey})
	}
	return blob.ID, c.link(ctx, blob.ID, staged.Size)
}

// link counts a locked blob towards the repository's size, unless it does already.
func (c *Change) link(ctx context.Context, blobID, size int64) error {
	linked, err := c.q.LinkBlob(ctx, db.LinkBlobParams{BlobID: blobID, RepositoryID: c.key.repositoryID})
	c.growth.RepositoryBytes += linked * size
	return err
}
