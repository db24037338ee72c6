package registry

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/larder-registry/larder/internal/names"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// roundTimeout keeps one dead connection from holding up every read.
const roundTimeout = 5 * time.Second

// revisionReader asks for the revisions of many requests in one statement.
//
// A request never takes the answer of a query that was already under way, which
// could predate a write that its client has seen acknowledged. It joins the
// next one. So a lone request costs one statement, and a busy node runs one at
// a time however many it serves.
type revisionReader struct {
	store *store.Store

	mu      sync.Mutex
	next    *round
	running bool
}

type revisionKey struct {
	namespaceID int64
	packageKey
}

// round is one query, and the requests that wait for it.
type round struct {
	positions map[revisionKey]int
	done      chan struct{}
	answers   []db.RevisionsRow
	err       error
}

func (r *revisionReader) read(ctx context.Context, key revisionKey) (db.RevisionsRow, error) {
	if !names.Storable(key.name) {
		key.name = "" // No package has either name, but this one would fail the whole round.
	}
	round, position := r.join(key)
	select {
	case <-ctx.Done():
		return db.RevisionsRow{}, ctx.Err()
	case <-round.done:
	}
	if round.err != nil {
		return db.RevisionsRow{}, round.err
	}
	return round.answers[position], nil
}

func (r *revisionReader) join(key revisionKey) (*round, int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next == nil {
		r.next = &round{positions: map[revisionKey]int{}, done: make(chan struct{})}
	}
	position, asked := r.next.positions[key]
	if !asked {
		position = len(r.next.positions)
		r.next.positions[key] = position
	}
	if !r.running {
		r.running = true
		go r.run()
	}
	return r.next, position
}

func (r *revisionReader) run() {
	for round := r.take(); round != nil; round = r.take() {
		round.answers, round.err = r.query(round.positions)
		close(round.done)
	}
}

func (r *revisionReader) take() (next *round) {
	r.mu.Lock()
	defer r.mu.Unlock()
	next, r.next, r.running = r.next, nil, r.next != nil
	return next
}

func (r *revisionReader) query(positions map[revisionKey]int) ([]db.RevisionsRow, error) {
	asks := make([][]string, 0, len(positions))
	for key, position := range positions {
		asks = append(asks, []string{strconv.Itoa(position), strconv.FormatInt(key.namespaceID, 10), strconv.FormatInt(key.repositoryID, 10), key.name})
	}
	table, err := db.Table(asks)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), roundTimeout)
	defer cancel()
	return r.store.Read.Revisions(ctx, table)
}
