package lifecycle

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

const (
	markerPrefix = "generations/"
	// generationLength bounds the writes that a restored database can lack unnoticed.
	generationLength = time.Minute
	advanceTimeout   = 3 * time.Second
	// firstObjects is how many of an unmarked store's objects are looked up.
	firstObjects = 100
)

// ErrForeignStore is the refusal to collect in a store that another database has used.
var ErrForeignStore = fault.Conflict.Errorf("the blob store has been used by another database, or by a later state of this one, " +
	"so collection could erase bytes that are in use and refuses to run; if this database is the right one, as after a deliberate restore, run: larder admin accept-store")

// guard tells whether the database and the blob store have one history.
//
// A generation is an id. The database moves to a new one first, and the store
// gets its marker second, so the store is never ahead and at most one behind.
// Any other later marker is the work of a database that this one is not.
type guard struct {
	store    *store.Store
	blobs    blob.Store
	refusing prometheus.Gauge
}

// MarkerKey returns the key of the object that stands for a generation.
func MarkerKey(generation int64) string { return markerPrefix + strconv.FormatInt(generation, 10) }

func (g guard) markers(ctx context.Context) (generations []int64, _ error) {
	for object, err := range g.blobs.List(ctx, markerPrefix, "") {
		if err != nil {
			return nil, err
		}
		if generation, err := strconv.ParseInt(strings.TrimPrefix(object.Key, markerPrefix), 10, 64); err == nil {
			generations = append(generations, generation)
		}
	}
	return generations, nil
}

// observe reads both sides within one generation, whatever other nodes do meanwhile.
func (g guard) observe(ctx context.Context) (db.Instance, []int64, error) {
	before, err := g.store.Read.Instance(ctx)
	for err == nil {
		var markers []int64
		if markers, err = g.markers(ctx); err != nil {
			break
		}
		var after db.Instance
		if after, err = g.store.Read.Instance(ctx); err == nil && after.Generation == before.Generation {
			return after, markers, nil
		}
		before = after
	}
	return db.Instance{}, nil, err
}

// check fails with [ErrForeignStore].
func (g guard) check(ctx context.Context) (db.Instance, []int64, error) {
	at, markers, err := g.observe(ctx)
	if err != nil {
		return at, nil, err
	}
	ours := (slices.Contains(markers, at.Generation) || slices.Contains(markers, at.PreviousGeneration)) &&
		!slices.ContainsFunc(markers, func(marker int64) bool { return marker > at.PreviousGeneration && marker != at.Generation })
	if len(markers) == 0 {
		if ours, err = g.knowsObjects(ctx); err != nil {
			return at, nil, err
		}
	}
	if !ours {
		g.refusing.Set(1)
		return at, markers, ErrForeignStore
	}
	g.refusing.Set(0)
	return at, markers, nil
}

// knowsObjects judges a store without a marker: a new one, or a copy of only the objects.
func (g guard) knowsObjects(ctx context.Context) (bool, error) {
	var keys []string
	for object, err := range g.blobs.List(ctx, "", "") {
		if err != nil {
			return false, err
		}
		if _, made := blob.MadeAt(object.Key); made {
			if keys = append(keys, object.Key); len(keys) == firstObjects {
				break
			}
		}
	}
	unknown, err := g.store.Read.UnknownObjects(ctx, db.Column(keys))
	return len(keys) == 0 || len(unknown) < len(keys), err
}

// advance checks the store, and then moves both sides to a new generation.
func (g guard) advance(ctx context.Context) error {
	at, markers, err := g.check(ctx)
	if err != nil {
		return err
	}
	// The last advance may have stopped halfway.
	if at.Generation != 0 && !slices.Contains(markers, at.Generation) {
		if err := g.mark(ctx, at.Generation); err != nil {
			return err
		}
	}
	next, won := max(g.store.NewID(), at.Generation+1), int64(0)
	err = g.store.Write(ctx, func(ctx context.Context, q *db.Queries) (err error) {
		won, err = q.AdvanceGeneration(ctx, db.AdvanceGenerationParams{Present: at.Generation, Next: next})
		return err
	})
	if err != nil || won == 0 {
		return err
	}
	return g.replaceMarkers(ctx, markers, at.Generation, next)
}

// replaceMarkers keeps the previous one, for a listing that misses the new one.
func (g guard) replaceMarkers(ctx context.Context, old []int64, previous, next int64) error {
	err := g.mark(ctx, next)
	for _, marker := range old {
		if err == nil && marker != previous {
			err = g.blobs.Delete(ctx, MarkerKey(marker))
		}
	}
	return err
}

func (g guard) mark(ctx context.Context, generation int64) error {
	if err := g.blobs.Put(ctx, MarkerKey(generation), strings.NewReader("")); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Advance moves the database and the blob store to a new generation, after
// which no earlier copy of the database can collect in the store. A node calls
// it when it starts and when it stops.
func (s *Service) Advance(ctx context.Context) {
	bounded, cancel := context.WithTimeout(ctx, advanceTimeout)
	defer cancel()
	if err := s.guard.advance(bounded); err != nil && ctx.Err() == nil {
		s.Log.Warn("the blob store's generation did not advance", "error", err)
	}
}

// Run advances the generation every minute, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	for ticks := time.Tick(generationLength); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			s.Advance(ctx)
		}
	}
}

// AcceptReport tells whether there was anything to accept.
type AcceptReport struct {
	WasRefusing bool `json:"was_refusing"`
}

// AcceptStore declares the blob store to be this database's. Collection then
// deletes every object in it that the database does not know.
func (s *Service) AcceptStore(ctx context.Context, by *auth.Principal) (AcceptReport, error) {
	if err := by.NeedAdministrator("accept the blob store"); err != nil {
		return AcceptReport{}, err
	}
	at, markers, err := s.guard.check(ctx)
	if !errors.Is(err, ErrForeignStore) {
		return AcceptReport{}, err
	}
	next := max(s.Store.NewID(), slices.Max(append(markers, at.Generation))+1)
	err = s.Store.Write(ctx, func(ctx context.Context, q *db.Queries) error {
		won, err := q.AdvanceGeneration(ctx, db.AdvanceGenerationParams{Present: at.Generation, Next: next})
		if err != nil {
			return err
		}
		if won == 0 {
			return fault.Conflict.Errorf("somebody else has just accepted the store")
		}
		if err := q.SetSweptKey(ctx, ""); err != nil {
			return err
		}
		return audit.Record(ctx, s.Store, q, audit.Event{By: by.Actor(), Action: audit.StorageAccept, Target: "the blob store"})
	})
	if err == nil {
		err = s.guard.replaceMarkers(ctx, markers, at.Generation, next)
	}
	if err == nil {
		_, _, err = s.guard.check(ctx)
	}
	return AcceptReport{WasRefusing: true}, err
}
