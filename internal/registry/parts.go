package registry

import (
	"context"
	"errors"
	"time"

	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// A part is a file that belongs to no version, and is there for versions to
// [Need], as an image's layer is. Until one does, nothing has been published,
// so adding a part moves no date of the package or the repository.

// PutPart adds a part, or renews one that has the same bytes. Other bytes fail
// with [fault.Conflict].
func (c *Change) PutPart(ctx context.Context, path string, content *Staged) error {
	blobID, err := c.adopt(ctx, content)
	if err != nil {
		return err
	}
	return c.putPart(ctx, path, blobID)
}

func (c *Change) putPart(ctx context.Context, path string, blobID int64) error {
	put, err := c.q.UpsertPart(ctx, db.UpsertPartParams{
		ID: c.writer.reg.store.NewID(), PackageID: c.row.ID, Path: path, BlobID: blobID, MediaType: Binary, CreatedAt: c.now,
	})
	if err == nil && put == 0 {
		return fault.Conflict.Errorf("%s of %s already has other content", path, c.key.name)
	}
	c.prepared = true
	return err
}

// Mount gives a package the part that another one has at path, without a copy.
// It fails with [fault.NotFound] if that part is absent, damaged, or in another
// namespace, with which no bytes are shared.
func (w *Writer) Mount(ctx context.Context, name, path string, from *Package) error {
	if from.repo.namespaceID != w.repo.namespaceID {
		return fault.NotFound.Errorf("%s is in another namespace", from.repo.address)
	}
	file, err := from.File(ctx, path)
	if err != nil {
		return err
	}
	if err = from.checkServable(ctx, file); err == nil {
		err = w.Change(ctx, name, func(ctx context.Context, c *Change) error {
			size, err := c.q.HoldBlob(ctx, file.blobID)
			if err != nil {
				return err
			}
			if err := c.link(ctx, file.blobID, size); err != nil {
				return err
			}
			return c.putPart(ctx, path, file.blobID)
		})
	}
	if errors.Is(err, ErrDamaged) || store.IsMissing(err) {
		return fault.NotFound.Because(err, "%s has lost the bytes of %s", from.repo.address, path)
	}
	return err
}

// checkServable fails as [Package.Serve] would, and reads no large file through.
func (p *Package) checkServable(ctx context.Context, f *File) error {
	if f.Size <= maxSmallFile {
		_, err := p.Read(ctx, f)
		return err
	}
	object, err := p.reg.openBlob(ctx, f)
	if err != nil {
		return err
	}
	return object.Close()
}

// PackageWith returns any package of the repository that has a part at path.
// It fails with [fault.NotFound].
func (rd *Reader) PackageWith(ctx context.Context, path string) (*Package, error) {
	name, err := rd.reg.store.Read.PackageWithPart(ctx, db.PackageWithPartParams{RepositoryID: rd.repo.id, Path: path})
	if store.IsMissing(err) {
		return nil, fault.NotFound.Errorf("no package in %s has %s", rd.repo.address, path)
	}
	if err != nil {
		return nil, err
	}
	return rd.Package(ctx, name)
}

// TrashPart hides a part, which returns if a version that needs it is restored.
// It takes a manager, and fails with [fault.Conflict] while a live version needs it.
func (c *Change) TrashPart(ctx context.Context, path string) error {
	if err := c.writer.need(auth.Manager, "delete a file"); err != nil {
		return err
	}
	dependant, err := c.q.LiveDependantOfPath(ctx, db.LiveDependantOfPathParams{PackageID: c.row.ID, Path: path})
	if err := c.refuseIfNeeded(path, dependant, err); err != nil {
		return err
	}
	trashed, err := c.q.TrashPart(ctx, db.TrashPartParams{PackageID: c.row.ID, Path: path, DeletedAt: c.now})
	if err == nil && trashed == 0 {
		return fault.NotFound.Errorf("%s has no file %s in %s", c.key.name, path, c.writer.repo.address)
	}
	c.changed = true
	c.log(audit.FileDelete, "", path)
	return err
}

// PendingPart is an uploaded file, such as a layer, that no version needs yet.
type PendingPart struct {
	Package    string    `json:"package"`
	Path       string    `json:"path"`
	SizeBytes  int64     `json:"size_bytes"`
	UploadedAt time.Time `json:"uploaded_at"`
	ExpiresAt  time.Time `json:"expires_at"`
}

// PendingParts lists what was uploaded and never published, the oldest first.
func (rd *Reader) PendingParts(ctx context.Context, page paging.Request) (paging.Page[PendingPart], error) {
	if err := rd.need(auth.Contributor, "list what is not published yet"); err != nil {
		return paging.Page[PendingPart]{}, err
	}
	return paging.List(page,
		func(after int64, size int32) ([]db.ListPendingPartsRow, error) {
			return rd.reg.store.Read.ListPendingParts(ctx, db.ListPendingPartsParams{RepositoryID: rd.repo.id, After: after, PageSize: size})
		},
		func(row db.ListPendingPartsRow) (int64, PendingPart, bool) {
			uploaded := row.PendingAt.Time()
			return row.ID, PendingPart{row.Package, row.Path, row.SizeBytes, uploaded, uploaded.Add(rd.reg.Limits.Grace)}, true
		})
}
