package accounting

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// route is the way that a node's deltas take, which is alike for all families.
type route struct {
	store *store.Store
	// buffer is nil without Redis.
	buffer *buffer
	shards int
	// patience is how long a delta is left to the jobs.
	patience time.Duration
	reserve  int
}

// lane carries one family on one node. Lanes never wait for each other.
type lane struct {
	*Family
	*route
	meter    *meter
	emitters []*emitter

	// turn guards the rest. It is a lock that a context can give up on.
	turn *semaphore.Weighted
	// held are the batches that the database is not known to have recorded, oldest first.
	held []heldBatch
	// stuck says that the node's own last write-back failed.
	stuck bool
}

type heldBatch struct {
	Batch
	// due is when the node stops waiting for a job. It is zero if Redis never confirmed the batch.
	due time.Time
}

// step is what a node does at each tick.
func (ln *lane) step(ctx context.Context, now time.Time) error {
	if ln.Source == Journal {
		return ln.watchJournal(ctx, now)
	}
	return ln.locked(ctx, func() error {
		// While batches back up, emits keep merging in their maps, so an outage
		// costs memory by distinct keys and not by its length.
		if !ln.stuck {
			ln.hold(ctx, ln.seal(), now)
		}
		released := ln.release(ctx)
		before := len(ln.held)
		_, err := ln.applyHeld(ctx, func(b heldBatch) bool { return !b.due.After(now) })
		if len(ln.held) < before {
			ln.fellBack()
		}
		return errors.Join(released, err)
	})
}

// drainOwn applies all that this node has counted, without waiting for a job.
func (ln *lane) drainOwn(ctx context.Context) (rows int64, _ error) {
	if ln.Source == Journal {
		return ln.drainJournal(ctx)
	}
	all := func(heldBatch) bool { return true }
	err := ln.locked(ctx, func() (err error) {
		if ln.stuck {
			if rows, err = ln.applyHeld(ctx, all); err != nil {
				return err
			}
		}
		ln.keep(ln.seal(), time.Time{})
		changed, err := ln.applyHeld(ctx, all)
		rows += changed
		return err
	})
	return rows, err
}

// handOver leaves all that the node holds in Redis, for when it is gone.
func (ln *lane) handOver(ctx context.Context) error {
	return ln.locked(ctx, func() error {
		ln.keep(ln.seal(), time.Time{})
		batches := make([]Batch, len(ln.held))
		for i, b := range ln.held {
			batches[i] = b.Batch
		}
		return ln.buffer.push(ctx, ln.Family, batches)
	})
}

func (ln *lane) locked(ctx context.Context, work func() error) error {
	if err := ln.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer ln.turn.Release(1)
	return work()
}

// hold keeps new batches, and offers them to Redis once. What Redis does not
// confirm is due at once; if Redis has it after all, its id decides.
func (ln *lane) hold(ctx context.Context, batches []Batch, now time.Time) {
	var due time.Time
	if ln.buffer != nil {
		if err := ln.buffer.push(ctx, ln.Family, batches); err != nil {
			ln.meter.warn(redisAway, err)
		} else {
			due = now.Add(ln.patience)
		}
	}
	ln.keep(batches, due)
}

func (ln *lane) keep(batches []Batch, due time.Time) {
	for _, batch := range batches {
		ln.held = append(ln.held, heldBatch{batch, due})
	}
	ln.noteOldest()
}

// release lets go of the batches that a job has recorded.
func (ln *lane) release(ctx context.Context) error {
	if ln.buffer == nil || len(ln.held) == 0 {
		return nil
	}
	ids := make([][]int64, len(ln.held))
	for i, b := range ln.held {
		ids[i] = []int64{b.ID}
	}
	table, err := db.Table(ids)
	if err != nil {
		return err
	}
	recorded, err := ln.store.Read.RecordedBatches(ctx, table)
	ln.drop(func(id int64) bool { return slices.Contains(recorded, id) })
	return err
}

// applyHeld writes back the chosen batches, and lets go of each once that is certain.
func (ln *lane) applyHeld(ctx context.Context, chosen func(heldBatch) bool) (rows int64, _ error) {
	for {
		var g group
		for _, b := range ln.held {
			if chosen(b) && g.add(b.Batch) {
				break
			}
		}
		changed, err := ln.apply(ctx, g.batches...)
		if rows, ln.stuck = rows+changed, err != nil; ln.stuck || len(g.batches) == 0 {
			return rows, err
		}
		ln.drop(func(id int64) bool { return slices.ContainsFunc(g.batches, func(b Batch) bool { return b.ID == id }) })
	}
}

func (ln *lane) drop(recorded func(id int64) bool) {
	ln.held = slices.DeleteFunc(ln.held, func(b heldBatch) bool { return recorded(b.ID) })
	ln.noteOldest()
}

func (ln *lane) noteOldest() {
	var oldest int64
	if len(ln.held) > 0 {
		oldest = ln.held[0].ID
	}
	ln.meter.oldest.Store(oldest)
}

// fellBack notes that the node did a job's work. Without Redis that is the rule.
func (ln *lane) fellBack() {
	if ln.buffer != nil {
		ln.meter.fallbacks.Inc()
	}
}
