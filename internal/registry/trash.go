package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/store/db"
	"github.com/larder-registry/larder/internal/usage"
)

// Trash hides a live version, with its files and tags, what is attached to it,
// and the untagged versions that only it needs. From a cache it evicts instead.
//
// It takes a manager, and fails with [fault.Conflict] if the version has an
// immutable tag or another needs it.
func (c *Change) Trash(ctx context.Context, versionName string) error {
	if err := c.writer.need(auth.Manager, "delete a version"); err != nil {
		return err
	}
	version, err := c.findVersion(ctx, versionName)
	if err == nil && version != nil && version.DeletedAt != 0 && version.WentAlong {
		// Tools delete an index and then each of its children.
		return c.trash(ctx, version, false)
	}
	if version, err = c.liveVersion(ctx, versionName); err != nil {
		return err
	}
	if c.writer.repo.kind == Remote {
		return c.evict(ctx, version, audit.VersionEvict)
	}
	if err := c.checkTrashable(ctx, version); err != nil {
		return err
	}
	return c.trashWhole(ctx, version, false)
}

func (c *Change) checkTrashable(ctx context.Context, version *db.Version) error {
	return cmp.Or(c.checkTagsMovable(ctx, version), c.checkUnneeded(ctx, version))
}

func (c *Change) trashWhole(ctx context.Context, version *db.Version, along bool) error {
	if err := c.trash(ctx, version, along); err != nil {
		return err
	}
	companions, err := c.q.Companions(ctx, db.CompanionsParams{PackageID: c.row.ID, VersionID: version.ID, Name: version.Name})
	if err != nil {
		return err
	}
	for _, name := range companions {
		companion, err := c.liveVersion(ctx, name)
		if err == nil {
			err = c.checkTrashable(ctx, companion)
		}
		if err == nil {
			err = c.trashWhole(ctx, companion, true)
		}
		// It has gone with an earlier one, or has a reason of its own to stay.
		if err != nil && !errors.Is(err, fault.NotFound) && !errors.Is(err, fault.Conflict) {
			return err
		}
	}
	return nil
}

func (c *Change) trash(ctx context.Context, version *db.Version, along bool) error {
	if version.DeletedAt == 0 {
		c.growth.Artifacts--
		c.note(usage.Deleted, version.Name)
	}
	c.log(audit.VersionDelete, version.Name, "")
	version.DeletedAt, version.WentAlong, c.changed = c.now, along, true
	return c.q.TrashVersion(ctx, db.TrashVersionParams{ID: version.ID, DeletedAt: c.now, WentAlong: along, Revision: c.row.Revision})
}

// TrashPackage is [Change.Trash] for all the live versions.
func (c *Change) TrashPackage(ctx context.Context) error {
	if err := c.writer.need(auth.Manager, "delete a package"); err != nil {
		return err
	}
	live, err := c.q.VersionUses(ctx, c.row.ID)
	if err == nil && len(live) == 0 {
		return fault.NotFound.Errorf("there is no package %s in %s", c.key.name, c.writer.repo.address)
	}
	for _, row := range live {
		version := &db.Version{ID: row.ID, Name: row.Name}
		c.versions[row.Name] = version
		if c.writer.repo.kind == Remote {
			err = c.evict(ctx, version, audit.VersionEvict)
		} else if err = c.checkTagsMovable(ctx, version); err == nil {
			err = c.trash(ctx, version, false)
		}
		if err != nil {
			break
		}
	}
	return err
}

// RestorePackage undoes the package's last deletion, be it of all its versions
// or of some, and returns those. It takes a manager.
func (c *Change) RestorePackage(ctx context.Context) (versions []string, _ error) {
	if err := c.writer.need(auth.Manager, "restore a package"); err != nil {
		return nil, err
	}
	versions, err := c.q.LastTrashed(ctx, c.row.ID)
	if err != nil {
		return nil, err
	}
	if len(versions) == 0 {
		return nil, fault.NotFound.Errorf("the trash of %s holds nothing of %s", c.writer.repo.address, c.key.name)
	}
	return versions, c.restoreAll(ctx, versions)
}

// restoreAttached brings back what went to the trash for being attached to a version.
func (c *Change) restoreAttached(ctx context.Context, subject *db.Version) error {
	attached, err := c.q.TrashedAttachments(ctx, db.TrashedAttachmentsParams{PackageID: c.row.ID, Subject: subject.Name})
	if err != nil {
		return err
	}
	return c.restoreAll(ctx, attached)
}

func (c *Change) restoreAll(ctx context.Context, names []string) error {
	for _, name := range names {
		version, err := c.findVersion(ctx, name)
		if err == nil && version.DeletedAt != 0 { // An earlier one may have brought it back.
			err = c.restoreWhole(ctx, version)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// TrashedVersion is a version that can be restored.
type TrashedVersion struct {
	Package   string    `json:"package"`
	Version   string    `json:"version"`
	SizeBytes int64     `json:"size_bytes" doc:"Its own files, without what it needs."`
	DeletedAt time.Time `json:"deleted_at"`
	PurgeAt   time.Time `json:"purge_at" doc:"Until when it can be restored."`
	WentAlong bool      `json:"went_along" doc:"It went with a version that needs it or that it is attached to, and returns with that one."`
}

// Trashed lists the trash of one package or, when pkg is empty, of the
// repository; the last deleted first. It takes a manager.
func (rd *Reader) Trashed(ctx context.Context, pkg string, page paging.Request) (paging.Page[TrashedVersion], error) {
	if err := rd.need(auth.Manager, "list its trash"); err != nil {
		return paging.Page[TrashedVersion]{}, err
	}
	return paging.List(page,
		func(before string, size int32) ([]db.ListTrashRow, error) {
			params := db.ListTrashParams{RepositoryID: rd.repo.id, Package: pkg, BeforeAt: math.MaxInt64, PageSize: size}
			if _, err := fmt.Sscan(before, &params.BeforeAt, &params.BeforeID); err != nil && before != "" {
				return nil, fault.Invalid.Errorf("the cursor is not one that this list gave")
			}
			return rd.reg.store.Read.ListTrash(ctx, params)
		},
		func(row db.ListTrashRow) (string, TrashedVersion, bool) {
			deleted := row.DeletedAt.Time()
			return fmt.Sprint(row.DeletedAt, row.ID),
				TrashedVersion{row.Package, row.Name, row.SizeBytes, deleted, deleted.Add(rd.reg.Limits.TrashRetention), row.WentAlong}, true
		})
}
