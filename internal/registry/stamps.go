package registry

import (
	"context"
	"errors"
	"hash/maphash"
	"sync/atomic"

	"github.com/larder-registry/larder/internal/cache"
	"github.com/larder-registry/larder/internal/store"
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
	store     *store.Store
	revisions revisionReader
	seed      maphash.Seed
	writes    [1 << 16]atomic.Uint32
}

func newPackageStamps(st *store.Store) *packageStamps {
	return &packageStamps{store: st, revisions: revisionReader{store: st}, seed: maphash.MakeSeed()}
}

func (s *packageStamps) counter(key packageKey) *atomic.Uint32 {
	return &s.writes[maphash.Comparable(s.seed, key)%uint64(len(s.writes))]
}

// errReconfigured says that another node has changed the namespace's
// repositories since this one was loaded.
var errReconfigured = errors.New("reconfigured")

func (s *packageStamps) read(ctx context.Context, repo *repository, key packageKey) (cache.Stamp, error) {
	if !s.store.Shared() {
		return cache.Stamp(s.counter(key).Load()), nil
	}
	row, err := s.revisions.read(ctx, revisionKey{repo.namespaceID, key})
	if err == nil && row.NamespaceRevision != repo.namespaceRevision {
		err = errReconfigured
	}
	return cache.Stamp(row.PackageRevision), err
}

// advance belongs between a write's commit and its answer.
func (s *packageStamps) advance(key packageKey) { s.counter(key).Add(1) }
