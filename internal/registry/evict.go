package registry

import (
	"context"

	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/store/db"
)

// A cache has no trash: what leaves it is erased, and fetched again on demand.

// Evict erases a cached version or, without one, the file at path unless a
// version needs it. It returns by how many bytes the repository shrank.
func (s *Steward) Evict(ctx context.Context, pkg, versionName, path string) (freed int64, _ error) {
	if s.Kind != Remote {
		return 0, nil
	}
	err := s.writer.Change(ctx, pkg, func(ctx context.Context, c *Change) error {
		defer func() { freed = -c.growth.RepositoryBytes }()
		if versionName == "" {
			return c.evictFile(ctx, path)
		}
		version, err := c.findVersion(ctx, versionName)
		if err != nil || version == nil {
			return err
		}
		return c.evict(ctx, version, "")
	})
	return freed, err
}

func (c *Change) evict(ctx context.Context, version *db.Version, action audit.Action) error {
	if err := c.erase(ctx, []int64{version.ID}, action); err != nil {
		return err
	}
	// Listings hold cached versions that the upstream has dropped, so they are rebuilt.
	if err := c.q.RenewDocuments(ctx, db.RenewDocumentsParams{PackageID: c.row.ID, Generation: c.writer.reg.store.NewID()}); err != nil {
		return err
	}
	return c.finishEviction(ctx)
}

func (c *Change) evictFile(ctx context.Context, path string) error {
	blobIDs, err := c.eraseParts(ctx, []string{path})
	if err != nil {
		return err
	}
	if err := c.releaseBlobs(ctx, blobIDs, c.now); err != nil {
		return err
	}
	return c.finishEviction(ctx)
}

// ExpireDocuments deletes what the upstream said by a time about a package of
// which no version is cached.
func (s *Steward) ExpireDocuments(ctx context.Context, pkg string, before db.Time) error {
	return s.writer.Change(ctx, pkg, func(ctx context.Context, c *Change) error {
		if c.row.VersionsCount > 0 {
			return nil
		}
		c.prepared = true
		if err := c.q.DeleteOldDocuments(ctx, db.DeleteOldDocumentsParams{PackageID: c.row.ID, Before: before}); err != nil {
			return err
		}
		return c.finishEviction(ctx)
	})
}

// finishEviction forgets the package's misses, which the copy that just went may have outdated.
func (c *Change) finishEviction(ctx context.Context) error {
	if err := c.q.ForgetMisses(ctx, db.ForgetMissesParams{RepositoryID: c.key.repositoryID, Package: c.key.name}); err != nil {
		return err
	}
	return c.dropIfEmpty(ctx)
}
