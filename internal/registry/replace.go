package registry

import (
	"context"
	"fmt"

	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// Replace is [Change.Put] for a path that its protocol overwrites. The earlier
// bytes do not go to the trash, and the version counts as published now.
//
// A version in the trash starts afresh with this file alone, so that a publish
// neither fails nor brings back what was deleted.
func (c *Change) Replace(ctx context.Context, f NewFile) (changed bool, _ error) {
	version, err := c.findVersion(ctx, f.Version.Name)
	if err != nil {
		return false, err
	}
	dropped, err := c.makeRoom(ctx, f, version)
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
		c.log(audit.VersionPublish, f.Version.Name, fmt.Sprintf("%s replaced %d earlier files for good", f.Path, len(dropped)))
	}
	if version == nil {
		return true, nil
	}
	return true, c.q.RenewVersion(ctx, db.RenewVersionParams{ID: version.ID, Publisher: c.writer.caller.Name, CreatedAt: c.now, Revision: c.row.Revision})
}

// makeRoom deletes the files that are in the way of f, and returns their blobs.
func (c *Change) makeRoom(ctx context.Context, f NewFile, version *db.Version) (blobIDs []int64, _ error) {
	if version != nil && version.DeletedAt != 0 {
		if err := c.restore(ctx, version); err != nil {
			return nil, err
		}
		return c.q.DropVersionFiles(ctx, db.Optional(version.ID))
	}
	existing, err := c.q.FileByPath(ctx, db.FileByPathParams{RepositoryID: c.key.repositoryID, Package: c.key.name, Path: f.Path})
	switch {
	case store.IsMissing(err):
		return nil, nil
	case err != nil, existing.Blob.SHA256 == f.Content.Digests.SHA256:
		return nil, err
	}
	return []int64{existing.Blob.ID}, c.q.DropFile(ctx, existing.File.ID)
}
