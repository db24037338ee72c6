package registry

import (
	"context"
	"time"

	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/store/db"
)

// StepSize is how many rows one transaction of upkeep takes on, so that no
// writer waits long behind it.
const StepSize = 200

// Steward is the server's own access to one repository, deleted or not. It
// passes no gate, so it is for upkeep alone. Each method is one transaction.
// One that takes what cannot be fetched again checks under the package's lock
// that it is still due.
type Steward struct {
	// Address, Kind and Settings are as they were when the steward was made.
	Address  Address
	Kind     Kind
	Settings Settings
	auth.Place

	writer  *Writer
	purging bool
}

// Steward returns a steward whose work the audit log puts down to an actor. It
// fails with a missing row if the repository has been purged.
func (reg *Registry) Steward(ctx context.Context, repositoryID int64, by audit.Actor) (*Steward, error) {
	row, err := reg.store.Read.RepositoryWithNamespace(ctx, repositoryID)
	if err != nil {
		return nil, err
	}
	repo, err := reg.parseRepository(row.Namespace, row.Repository)
	if err != nil {
		return nil, err
	}
	return &Steward{
		Address: repo.address, Kind: repo.kind, Settings: repo.settings, Place: repo.place(),
		writer: &Writer{Reader: &Reader{reg: reg, repo: repo, caller: auth.Acting(by)}}, purging: row.Repository.Purging,
	}, nil
}

// PurgeTrash erases some of a package's versions that were deleted by a time,
// and returns how many.
func (s *Steward) PurgeTrash(ctx context.Context, pkg string, before time.Time) (purged int, _ error) {
	err := s.writer.Change(ctx, pkg, func(ctx context.Context, c *Change) error {
		ids, err := c.q.DueVersions(ctx, db.DueVersionsParams{PackageID: c.row.ID, Before: db.At(before), PageSize: StepSize})
		if purged = len(ids); err != nil {
			return err
		}
		if err := c.erase(ctx, ids, audit.VersionPurge); err != nil {
			return err
		}
		return c.dropIfEmpty(ctx)
	})
	return purged, err
}

// ExpireParts looks at some of a package's parts that have waited for a version
// since a time, and erases those that none needs.
func (s *Steward) ExpireParts(ctx context.Context, pkg string, before time.Time) (seen, erased int, _ error) {
	err := s.writer.Change(ctx, pkg, func(ctx context.Context, c *Change) error {
		parts, err := c.q.OverdueParts(ctx, db.OverduePartsParams{PackageID: c.row.ID, Before: db.At(before), PageSize: StepSize})
		if seen, erased = len(parts), 0; err != nil || seen == 0 {
			return err
		}
		paths := make([]string, len(parts))
		for i, part := range parts {
			paths[i] = part.Path
		}
		if err := c.q.SettleParts(ctx, db.SettlePartsParams{PackageID: c.row.ID, Paths: db.Column(paths)}); err != nil {
			return err
		}
		blobIDs, err := c.eraseParts(ctx, paths)
		if erased = len(blobIDs); err != nil {
			return err
		}
		// Their bytes have had their grace already.
		if err := c.releaseBlobs(ctx, blobIDs, parts[seen-1].PendingAt); err != nil {
			return err
		}
		return c.dropIfEmpty(ctx)
	})
	return seen, erased, err
}

// Outdate makes every node load a package's files again.
func (s *Steward) Outdate(ctx context.Context, pkg string) error {
	return s.writer.Change(ctx, pkg, func(ctx context.Context, c *Change) error {
		c.prepared = true
		return c.dropIfEmpty(ctx) // Taking the lock may just have made it.
	})
}

// BeginPurge ends the time in which a repository that was deleted by a time can
// be restored. That frees its name, and deletes its grants and the tokens that
// were narrowed to it. It reports false if the repository has been restored.
func (s *Steward) BeginPurge(ctx context.Context, before time.Time) (bool, error) {
	if s.purging {
		return true, nil
	}
	reg, id := s.writer.reg, s.RepositoryID
	var begun int64
	err := reg.reconfigure(ctx, s.NamespaceID, func(ctx context.Context, q *db.Queries) (err error) {
		if begun, err = q.BeginRepositoryPurge(ctx, db.BeginRepositoryPurgeParams{ID: id, Before: db.At(before)}); err != nil || begun == 0 {
			return err
		}
		if err := q.DeleteRepositoryGrants(ctx, db.Optional(id)); err != nil {
			return err
		}
		if err := q.DeleteRepositoryTokens(ctx, db.Optional(id)); err != nil {
			return err
		}
		return reg.record(ctx, q, s.writer.caller, audit.RepositoryPurge, auth.Place{NamespaceID: s.NamespaceID}, s.Address.Repository, "")
	})
	s.purging = err == nil && begun == 1
	return s.purging, err
}

// PurgePackage erases some of a package, after [Steward.BeginPurge]. It returns
// how many versions went, and whether anything is left.
func (s *Steward) PurgePackage(ctx context.Context, pkg string) (purged int, more bool, _ error) {
	if !s.purging {
		return 0, false, nil
	}
	err := s.writer.Change(ctx, pkg, func(ctx context.Context, c *Change) error {
		c.prepared, more = true, true
		ids, err := c.q.SomeVersions(ctx, db.SomeVersionsParams{PackageID: c.row.ID, PageSize: StepSize})
		if purged = len(ids); err != nil {
			return err
		}
		if err := c.erase(ctx, ids, ""); err != nil || purged == StepSize {
			return err
		}
		blobIDs, err := c.q.EraseSomeFiles(ctx, db.EraseSomeFilesParams{PackageID: c.row.ID, PageSize: StepSize})
		if err != nil {
			return err
		}
		if err := c.releaseBlobs(ctx, blobIDs, c.now); err != nil || len(blobIDs) == StepSize {
			return err
		}
		more = false
		return c.q.DropPackage(ctx, c.row.ID)
	})
	return purged, more, err
}

// FinishPurge deletes the repository's row, unless a write that was under way
// has added a package since. The next purge then takes that.
func (s *Steward) FinishPurge(ctx context.Context) error {
	if !s.purging {
		return nil
	}
	return s.writer.reg.store.Write(ctx, func(ctx context.Context, q *db.Queries) error {
		if err := q.DeleteRepositoryUploads(ctx, s.RepositoryID); err != nil {
			return err
		}
		return q.DropRepository(ctx, s.RepositoryID)
	})
}
