package registry

import (
	"context"
	"strconv"
	"strings"

	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// Replace is [Change.Put] for a path that its protocol overwrites. The earlier
// bytes do not go to the trash, and the version counts as published now.
//
// A version in the trash is set aside there, so that a publish neither fails nor
// touches what was deleted.
func (c *Change) Replace(ctx context.Context, f NewFile) (changed bool, _ error) {
	version, err := c.vacate(ctx, f.Version.Name)
	if err != nil {
		return false, err
	}
	dropped, err := c.makeRoom(ctx, f)
	if err != nil {
		return false, err
	}
	if changed, err = c.Put(ctx, f); err != nil || !changed {
		return false, err
	}
	if err := c.releaseBlobs(ctx, dropped, c.now); err != nil {
		return false, err
	}
	if len(dropped) > 0 {
		c.log(audit.VersionPublish, f.Version.Name, f.Path+" replaced the earlier file for good")
	}
	if version == nil {
		return true, nil
	}
	return true, c.q.RenewVersion(ctx, db.RenewVersionParams{ID: version.ID, Publisher: c.writer.caller.Name, CreatedAt: c.now, Revision: c.row.Revision})
}

// makeRoom deletes the file that is in the way of f, and returns its blob.
func (c *Change) makeRoom(ctx context.Context, f NewFile) (blobIDs []int64, _ error) {
	existing, err := c.q.FileByPath(ctx, db.FileByPathParams{RepositoryID: c.key.repositoryID, Package: c.key.name, Path: f.Path})
	switch {
	case store.IsMissing(err):
		return nil, nil
	case err != nil, existing.Blob.SHA256 == f.Content.Digests.SHA256:
		return nil, err
	}
	return []int64{existing.Blob.ID}, c.q.DropFile(ctx, existing.File.ID)
}

// asideSuffix ends the name and the paths of a version that has made way for another.
func asideSuffix(version *db.Version) string { return ":" + strconv.FormatInt(version.ID, 10) }

// vacate returns the live version of a name, or nil. One in the trash gives the name up.
func (c *Change) vacate(ctx context.Context, name string) (*db.Version, error) {
	version, err := c.findVersion(ctx, name)
	if err != nil || version == nil || version.DeletedAt == 0 {
		return version, err
	}
	return nil, c.changeSuffix(ctx, version, "", asideSuffix(version))
}

// reclaimName undoes a setting aside. It fails with [fault.Conflict] while a live version has the name.
func (c *Change) reclaimName(ctx context.Context, version *db.Version) error {
	name, aside := strings.CutSuffix(version.Name, asideSuffix(version))
	if !aside {
		return nil
	}
	switch successor, err := c.vacate(ctx, name); {
	case err != nil:
		return err
	case successor != nil:
		return fault.Conflict.Errorf("%s of %s has been published again since it was deleted; delete that first", name, c.key.name)
	}
	return c.changeSuffix(ctx, version, asideSuffix(version), "")
}

func (c *Change) changeSuffix(ctx context.Context, version *db.Version, from, to string) error {
	c.versions[version.Name] = nil
	version.Name = strings.TrimSuffix(version.Name, from) + to
	c.versions[version.Name] = version
	if err := c.q.RenameVersion(ctx, db.RenameVersionParams{ID: version.ID, Name: version.Name}); err != nil {
		return err
	}
	return c.q.RenameVersionFiles(ctx, db.RenameVersionFilesParams{VersionID: db.Optional(version.ID), OldSuffix: from, NewSuffix: to})
}
