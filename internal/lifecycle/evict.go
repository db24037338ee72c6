package lifecycle

import (
	"context"
	"math"
	"time"

	"github.com/larder-registry/larder/internal/accounting"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

const (
	// documentLife is how long a listing stays of which nothing was downloaded.
	documentLife = 30 * 24 * time.Hour
	// evictionsPerLook spreads the cost of ranking a whole cache.
	evictionsPerLook = 10_000
	// publishersShare is the part of a quota, one in so many, that caches leave free.
	publishersShare = 10
)

// evict takes the least recently used out of a cache, for as long as that is
// older than its rule allows, or the cache or its namespace is too large.
func (s *Service) evict(ctx context.Context, steward *registry.Steward, report *RetentionReport) error {
	if steward.Settings.Remote.Offline {
		return nil // Nothing could be fetched again.
	}
	excess, err := s.excess(ctx, steward)
	if err != nil {
		return err
	}
	e := eviction{Service: s, steward: steward, report: report, excess: excess, savings: steward.Savings()}
	if period := time.Duration(steward.Settings.Retention.KeepUsedWithin); period > 0 {
		e.unusedSince = db.At(time.Now().Add(-period))
	}
	for more := e.excess > 0 || e.unusedSince > 0; more; {
		if more, err = e.round(ctx); err != nil {
			return err
		}
	}
	if report.DryRun {
		return nil
	}
	// With a listing goes its first sight, from which a release age may still be counting.
	before := db.At(time.Now().Add(-documentLife - time.Duration(steward.Settings.Remote.MinReleaseAge)))
	names, err := s.Store.Read.PackagesWithOldDocuments(ctx, db.PackagesWithOldDocumentsParams{RepositoryID: steward.RepositoryID, Before: before})
	if err != nil {
		return err
	}
	return s.inPackages(ctx, steward, names, &report.Problems, func(pkg string) (bool, error) {
		return false, steward.ExpireDocuments(ctx, pkg, before)
	})
}

// excess is how many bytes a cache is to give up.
func (s *Service) excess(ctx context.Context, steward *registry.Steward) (excess int64, _ error) {
	err := s.Store.Snapshot(ctx, func(ctx context.Context, q *db.Queries) error {
		row, err := q.RepositoryWithNamespace(ctx, steward.RepositoryID)
		if err != nil {
			return err
		}
		if limit := steward.Settings.Remote.MaxSizeBytes; limit > 0 {
			excess = row.Repository.SizeBytes - limit
		}
		use, err := accounting.NamespaceUse(ctx, q, steward.NamespaceID)
		ceiling := use.Quota - use.Quota/publishersShare
		if err != nil || use.Quota == 0 || use.Bytes <= ceiling {
			return err
		}
		// What only waits to be collected needs no room made for it.
		namespaces, err := q.UnusedBlobs(ctx, math.MaxInt64)
		for _, unused := range namespaces {
			if unused.NamespaceID == steward.NamespaceID {
				use.Bytes -= unused.SizeBytes
			}
		}
		excess = max(excess, use.Bytes-ceiling)
		return err
	})
	return excess, err
}

type eviction struct {
	*Service
	steward     *registry.Steward
	report      *RetentionReport
	excess      int64
	unusedSince db.Time
	savings     *registry.Savings // Of a dry run.
}

func (e *eviction) round(ctx context.Context) (more bool, _ error) {
	// Ids grow evenly with time.
	now := time.Now().Truncate(time.Millisecond)
	perMilli := store.FirstID(now.Add(time.Millisecond)) - store.FirstID(now)
	look := int32(evictionsPerLook)
	if e.report.DryRun {
		look = math.MaxInt32 // A second look would find the same ones.
	}
	candidates, err := e.Store.Read.LeastUsed(ctx, db.LeastUsedParams{
		RepositoryID: e.steward.RepositoryID, IdsPerMilli: perMilli, IDEpoch: store.IDTime(0).UnixMilli(), PageSize: look,
	})
	if err != nil {
		return false, err
	}
	for _, candidate := range candidates {
		if e.excess <= 0 && db.Time(candidate.Used) > e.unusedSince {
			return false, nil
		}
		err := e.inPackages(ctx, e.steward, []string{candidate.Package}, &e.report.Problems, func(string) (bool, error) {
			err := e.remove(ctx, candidate)
			more = more || err == nil
			return false, err
		})
		if err != nil {
			return false, err
		}
	}
	return more && len(candidates) == int(look), nil
}

func (e *eviction) remove(ctx context.Context, candidate db.LeastUsedRow) (err error) {
	freed := candidate.SizeBytes
	switch {
	case !e.report.DryRun:
		freed, err = e.steward.Evict(ctx, candidate.Package, candidate.Version, candidate.Path)
	case candidate.Version != "":
		freed, err = e.savings.Without(ctx, candidate.Package, candidate.Version)
	}
	if err != nil {
		return err
	}
	e.excess -= freed
	e.report.FreedBytes += freed
	if candidate.Version != "" {
		e.report.add(e.steward.Address, Expired{Package: candidate.Package, Version: candidate.Version, LastUsedAt: db.Time(candidate.Used).Time(), Evicted: true})
	}
	return nil
}
