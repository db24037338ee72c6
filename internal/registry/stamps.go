package registry

import (
	"context"
	"hash/maphash"
	"sync/atomic"

	"github.com/larder-registry/larder/internal/cache"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// packageKey names a package, which need not exist.
type packageKey struct {
	repositoryID int64
	name         string
}

// packageStamps tells whether what is cached about a package is still true.
//
// Where other nodes write too, the stamp is the package's revision, read for
// each request. A node that is alone sees every write, so it counts them in
// memory and a warm read runs no SQL. Packages that share a counter only cost
// each other a reload.
type packageStamps struct {
	store  *store.Store
	seed   maphash.Seed
	writes [1 << 16]atomic.Uint32
}

func newPackageStamps(st *store.Store) *packageStamps {
	return &packageStamps{store: st, seed: maphash.MakeSeed()}
}

func (s *packageStamps) counter(key packageKey) *atomic.Uint32 {
	return &s.writes[maphash.Comparable(s.seed, key)%uint64(len(s.writes))]
}

// read may fail with a missing row when there is no such package.
func (s *packageStamps) read(ctx context.Context, key packageKey) (cache.Stamp, error) {
	if !s.store.Shared() {
		return cache.Stamp(s.counter(key).Load()), nil
	}
	revision, err := s.store.Read.PackageRevision(ctx, db.PackageRevisionParams{RepositoryID: key.repositoryID, Name: key.name})
	return cache.Stamp(revision), err
}

// advance belongs between a write's commit and its answer.
func (s *packageStamps) advance(key packageKey) { s.counter(key).Add(1) }
