package accounting

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/larder-registry/larder/internal/jobs"
)

// chunk is a job's whole input. It holds no counts, so losing the job loses nothing.
type chunk struct {
	Family string `json:"family"`
	Shard  int    `json:"shard"`
}

// Schedule gives the ledger's periodic work to the job queue.
func (l *Ledger) Schedule(runner *jobs.Runner) {
	runner.Every("counter_reconcile", l.options.ReconciliationInterval, func(ctx context.Context) error {
		_, err := l.Reconcile(ctx)
		return err
	})
	runner.Every("counter_forget", rememberedFor, func(ctx context.Context) error {
		return l.forgetBatches(ctx, rememberedBatches, time.Now().Add(-rememberedFor))
	})
	if l.buffer == nil {
		return
	}
	enqueue := jobs.Define(runner, "counter_chunk", l.workChunk)
	runner.Tick("counter_trigger", l.options.DrainInterval, func(ctx context.Context) error {
		chunks, err := l.dirtyChunks(ctx)
		return errors.Join(err, enqueue(ctx, chunks))
	})
}

// dirtyChunks returns those that it could find, also with an error.
func (l *Ledger) dirtyChunks(ctx context.Context) (chunks []chunk, failures error) {
	for _, family := range Families {
		shards, err := l.lanes[family].dirtyShards(ctx)
		failures = errors.Join(failures, err)
		for _, shard := range shards {
			chunks = append(chunks, chunk{family.Name, shard})
		}
	}
	return chunks, failures
}

func (l *Ledger) workChunk(ctx context.Context, c chunk) error {
	i := slices.IndexFunc(Families, func(f *Family) bool { return f.Name == c.Family })
	if i < 0 {
		l.unknownChunks.Inc()
		return fmt.Errorf("the counter family %q is left to a newer node", c.Family)
	}
	ln := l.lanes[Families[i]]
	_, err := ln.drainShard(ctx, c.Shard)
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		ln.meter.bailed.Inc()
		ln.meter.warn(chunkBailed, err)
	}
	return err
}

// dirtyShards takes the journal for a single shard.
func (ln *lane) dirtyShards(ctx context.Context) ([]int, error) {
	if ln.Source == Buffer {
		return ln.buffer.dirty(ctx, ln.Family)
	}
	if oldest, err := ln.store.Read.OldestJournalEntry(ctx, ln.Name); err != nil || oldest == 0 {
		return nil, err
	}
	return []int{0}, nil
}

// drainShard applies what all nodes have put in a shard, and returns how many rows changed.
func (ln *lane) drainShard(ctx context.Context, shard int) (rows int64, _ error) {
	if ln.Source == Journal {
		return ln.drainJournal(ctx)
	}
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		g, ids, next, err := ln.readShard(ctx, shard, cursor)
		if err != nil {
			return rows, err
		}
		changed, err := ln.apply(ctx, g.batches...)
		if rows += changed; err != nil {
			return rows, err
		}
		// Only now: a worker that dies any earlier leaves the batches to the next.
		if err := ln.buffer.remove(ctx, ln.Family, shard, ids); err != nil {
			return rows, err
		}
		cursor = next
	}
	return rows, nil
}

// readShard reads on from a cursor until it has enough for one write-back. Its
// ids include those of unreadable batches, which must not block the shard.
func (ln *lane) readShard(ctx context.Context, shard int, cursor uint64) (g group, ids []string, next uint64, _ error) {
	for full := false; ; {
		page, next, err := ln.buffer.scan(ctx, ln.Family, shard, cursor)
		for _, e := range page {
			ids = append(ids, e.id)
			if batch, err := e.batch(ln.Family); err != nil {
				ln.meter.warn(batchUnreadable, err)
			} else {
				full = g.add(batch)
			}
		}
		if cursor = next; err != nil || full || next == 0 {
			return g, ids, next, err
		}
	}
}

// drainShared does at once what the next tick's jobs would.
func (ln *lane) drainShared(ctx context.Context) (rows int64, _ error) {
	if ln.buffer == nil {
		return 0, nil
	}
	shards, err := ln.dirtyShards(ctx)
	for i := 0; err == nil && i < len(shards); i++ {
		var changed int64
		changed, err = ln.drainShard(ctx, shards[i])
		rows += changed
	}
	return rows, err
}
