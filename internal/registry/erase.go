package registry

import (
	"context"

	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/store/db"
)

// Erasing deletes rows for good. It publishes nothing, so it moves no date, and
// it leaves the blobs to collection.

// erase deletes versions, with their files and the parts that only they needed.
func (c *Change) erase(ctx context.Context, versionIDs []int64, action audit.Action) error {
	if len(versionIDs) == 0 {
		return nil
	}
	ids := db.Column(versionIDs)
	blobIDs, err := c.q.EraseVersionFiles(ctx, ids)
	if err != nil {
		return err
	}
	needed, err := c.q.EraseNeeds(ctx, ids)
	if err != nil {
		return err
	}
	partBlobIDs, err := c.eraseParts(ctx, needed)
	if err != nil {
		return err
	}
	versions, err := c.q.EraseVersions(ctx, ids)
	if err != nil {
		return err
	}
	for _, version := range versions {
		if version.DeletedAt == 0 {
			c.growth.Artifacts--
		}
		c.growth.Components--
		c.row.VersionsCount--
		c.versions[version.Name] = nil
		if action != "" {
			c.log(action, version.Name, "")
		}
	}
	if err := c.q.SetVersionsCount(ctx, db.SetVersionsCountParams{ID: c.row.ID, VersionsCount: c.row.VersionsCount}); err != nil {
		return err
	}
	return c.releaseBlobs(ctx, append(blobIDs, partBlobIDs...), c.now)
}

// eraseParts deletes those of the paths that are parts, unless a version needs
// them, in the trash or not, or they still wait for one. It returns their blobs.
func (c *Change) eraseParts(ctx context.Context, paths []string) (blobIDs []int64, _ error) {
	c.prepared = true
	if len(paths) == 0 {
		return nil, nil
	}
	return c.q.EraseUnneededParts(ctx, db.EraseUnneededPartsParams{PackageID: c.row.ID, Paths: db.Column(paths)})
}

// releaseBlobs follows the deletion of files. It offers their blobs to
// collection, and takes those that no other file of the repository names out of its size.
func (c *Change) releaseBlobs(ctx context.Context, blobIDs []int64, unusedSince db.Time) error {
	if len(blobIDs) == 0 {
		return nil
	}
	ids := db.Column(blobIDs)
	blobs, err := c.q.ReleaseBlobs(ctx, db.ReleaseBlobsParams{Ids: ids, ReleasedAt: unusedSince})
	if err != nil {
		return err
	}
	sizes := make(map[int64]int64, len(blobs))
	for _, blob := range blobs {
		sizes[blob.ID] = blob.SizeBytes
	}
	unlinked, err := c.q.UnlinkUnusedBlobs(ctx, db.UnlinkUnusedBlobsParams{Ids: ids, RepositoryID: c.key.repositoryID})
	for _, id := range unlinked {
		c.growth.RepositoryBytes -= sizes[id]
	}
	return err
}

// dropIfEmpty deletes a package that has nothing left, unless it holds its name.
func (c *Change) dropIfEmpty(ctx context.Context) error {
	return c.q.DropEmptyPackage(ctx, db.DropEmptyPackageParams{ID: c.row.ID, Hosted: c.writer.repo.kind == Hosted})
}
