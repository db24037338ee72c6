package accounting

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// The record of applied batches reaches back over both of these. The count
// keeps it from moving on during an outage, while nodes still hold batches.
const (
	rememberedBatches = 100_000
	rememberedFor     = time.Hour
)

const writeBackTimeout = 20 * time.Second

// claim takes deltas, inside a transaction, in a way that succeeds only once.
type claim func(ctx context.Context, q *db.Queries) ([]Delta, error)

// writeBack merges the claimed deltas and applies them in the claim's
// transaction. It returns how many rows changed.
func (ln *lane) writeBack(ctx context.Context, take claim) (rows int64, _ error) {
	// The rows may be locked by a node that has vanished.
	ctx, cancel := context.WithTimeout(ctx, writeBackTimeout)
	defer cancel()
	err := ln.store.Write(ctx, func(ctx context.Context, q *db.Queries) error {
		deltas, err := take(ctx, q)
		if rows = 0; err != nil || len(deltas) == 0 {
			return err
		}
		merged, err := ln.merge(deltas)
		if err == nil {
			rows, err = ln.Family.writeBack(ctx, q, merged.deltas())
		}
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("write back %s: %w", ln.Name, err)
	}
	ln.meter.rows.Add(float64(rows))
	return rows, nil
}

// apply writes back, in one transaction, those batches that the database has
// not seen before, and returns how many rows changed. After any error it is
// safe to call again, though [ErrBadDelta] will not go away.
func (ln *lane) apply(ctx context.Context, batches ...Batch) (int64, error) {
	if len(batches) == 0 {
		return 0, nil
	}
	// Two drains of the same batches queue up at the first id, instead of deadlocking.
	batches = slices.SortedFunc(slices.Values(batches), func(a, b Batch) int { return cmp.Compare(a.ID, b.ID) })
	var tooOld []Delta
	rows, err := ln.writeBack(ctx, func(ctx context.Context, q *db.Queries) (fresh []Delta, _ error) {
		var unseen []Batch
		for _, batch := range batches {
			if batch.ID <= 0 {
				return nil, fmt.Errorf("%w: a batch has no id", ErrBadDelta)
			}
			recorded, err := q.RecordBatch(ctx, batch.ID)
			if err != nil {
				return nil, err
			}
			if recorded == 1 {
				unseen = append(unseen, batch)
			}
		}
		// Read second: if an id was forgotten a moment ago, the horizon that
		// committed with its removal is visible by now.
		horizon, err := q.BatchHorizon(ctx)
		tooOld = nil
		for _, batch := range unseen {
			if batch.ID > horizon {
				fresh = append(fresh, batch.Deltas...)
			} else {
				tooOld = append(tooOld, batch.Deltas...)
			}
		}
		return fresh, err
	})
	if err == nil && len(tooOld) > 0 {
		ln.meter.lost(tooOld)
		ln.meter.warn(batchTooOld, nil)
	}
	return rows, err
}

// forgetBatches keeps the record of applied batches small.
func (l *Ledger) forgetBatches(ctx context.Context, keep int32, before time.Time) error {
	horizon, err := l.store.Read.NthNewestBatch(ctx, keep)
	if store.IsMissing(err) {
		return nil
	}
	if err != nil {
		return err
	}
	horizon = min(horizon, store.FirstID(before))
	return l.store.Write(ctx, func(ctx context.Context, q *db.Queries) error {
		if err := q.RaiseBatchHorizon(ctx, horizon); err != nil {
			return err
		}
		return q.ForgetBatches(ctx, horizon)
	})
}
