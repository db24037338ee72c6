package registry

import (
	"context"

	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// Savings tells what the purge of one version after another would free in a
// repository, and changes nothing.
type Savings struct {
	steward *Steward
	// uses holds, by package, the files of each version.
	uses map[string]map[string][]db.FileUsesRow
	// users counts the versions that still use each file.
	users map[int64]int
	// blobs count the files that still name them.
	blobs map[int64]*db.BlobUsesRow
}

// Savings begins with all versions in place.
func (s *Steward) Savings() *Savings {
	return &Savings{s, map[string]map[string][]db.FileUsesRow{}, map[int64]int{}, map[int64]*db.BlobUsesRow{}}
}

// Without returns the bytes that go with one more version, live or in the trash.
func (s *Savings) Without(ctx context.Context, pkg, version string) (freed int64, _ error) {
	if s.uses[pkg] == nil {
		if err := s.load(ctx, pkg); err != nil && !store.IsMissing(err) {
			return 0, err
		}
	}
	for _, use := range s.uses[pkg][version] {
		if s.users[use.FileID]--; s.users[use.FileID] > 0 {
			continue
		}
		blob := s.blobs[use.BlobID]
		if blob.Files--; blob.Files == 0 {
			freed += blob.SizeBytes
		}
	}
	return freed, nil
}

func (s *Savings) load(ctx context.Context, pkg string) error {
	repositoryID := s.steward.RepositoryID
	return s.steward.writer.reg.store.Snapshot(ctx, func(ctx context.Context, q *db.Queries) error {
		row, err := q.PackageByName(ctx, db.PackageByNameParams{RepositoryID: repositoryID, Name: pkg})
		if err != nil {
			return err
		}
		uses, err := q.FileUses(ctx, row.ID)
		if err != nil {
			return err
		}
		blobs, err := q.BlobUses(ctx, db.BlobUsesParams{RepositoryID: repositoryID, PackageID: row.ID})
		if err != nil {
			return err
		}
		s.uses[pkg] = map[string][]db.FileUsesRow{}
		for _, use := range uses {
			s.uses[pkg][use.Version] = append(s.uses[pkg][use.Version], use)
			s.users[use.FileID]++
		}
		for _, blob := range blobs {
			if s.blobs[blob.ID] == nil {
				s.blobs[blob.ID] = &blob
			}
		}
		return nil
	})
}
