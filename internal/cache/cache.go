// Package cache keeps loaded values until what they were loaded from changes.
//
// A write invalidates nothing. A caller presents a stamp that it read before
// the lookup, and gets only a value that was loaded under the same stamp, so a
// slow load can never bring back what a write has replaced.
package cache

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"
)

const (
	// entryOverhead approximates what an entry costs beyond its value's own weight.
	entryOverhead = 256
	loadTimeout   = 5 * time.Minute
)

// Stamp stands for one state of a value's source.
type Stamp int64

// Cache is bounded in bytes, and filled by one caller at a time for each key.
type Cache[K comparable, V any] struct {
	entries *otter.Cache[K, stamped[V]]

	mu      sync.Mutex
	flights map[flightKey[K]]*flight[V]
}

type stamped[V any] struct {
	stamp Stamp
	value V
}

type flightKey[K comparable] struct {
	key   K
	stamp Stamp
}

type flight[V any] struct {
	done  chan struct{}
	value V
	err   error
}

// New returns a cache that holds about budget bytes, as told by weigh.
func New[K comparable, V any](budget int64, weigh func(K, V) int) *Cache[K, V] {
	return &Cache[K, V]{
		flights: map[flightKey[K]]*flight[V]{},
		entries: otter.Must(&otter.Options[K, stamped[V]]{
			MaximumWeight: uint64(max(budget, 1)),
			Weigher: func(key K, entry stamped[V]) uint32 {
				return uint32(min(int64(weigh(key, entry.value))+entryOverhead, math.MaxUint32)) //nolint:gosec // Bounded just here.
			},
		}),
	}
}

// Get returns the value of key under stamp, loading it if need be. Errors are
// shared with the callers who wait, and are not kept.
func (c *Cache[K, V]) Get(ctx context.Context, key K, stamp Stamp, load func(context.Context) (V, error)) (V, error) {
	if entry, ok := c.entries.GetIfPresent(key); ok && entry.stamp == stamp {
		return entry.value, nil
	}
	id := flightKey[K]{key, stamp}
	c.mu.Lock()
	f, underWay := c.flights[id]
	if !underWay {
		f = &flight[V]{done: make(chan struct{}), err: context.Canceled} // The error stays if load panics.
		c.flights[id] = f
	}
	c.mu.Unlock()

	if !underWay {
		c.fly(ctx, id, f, load)
		return f.value, f.err
	}
	select {
	case <-f.done:
		return f.value, f.err
	case <-ctx.Done():
		var none V
		return none, ctx.Err()
	}
}

// Forget drops the value of key if outdated says so. It is for values that age
// by the clock, which no stamp tells.
func (c *Cache[K, V]) Forget(key K, outdated func(V) bool) {
	c.entries.ComputeIfPresent(key, func(entry stamped[V]) (stamped[V], otter.ComputeOp) {
		if outdated(entry.value) {
			return entry, otter.InvalidateOp
		}
		return entry, otter.CancelOp
	})
}

func (c *Cache[K, V]) fly(ctx context.Context, id flightKey[K], f *flight[V], load func(context.Context) (V, error)) {
	defer func() {
		c.mu.Lock()
		delete(c.flights, id)
		c.mu.Unlock()
		close(f.done)
	}()
	// Another flight may have landed since the caller looked.
	if entry, ok := c.entries.GetEntryQuietly(id.key); ok && entry.Value.stamp == id.stamp {
		f.value, f.err = entry.Value.value, nil
		return
	}
	// Others wait on this load, so it outlives a caller who hangs up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loadTimeout)
	defer cancel()
	if f.value, f.err = load(ctx); f.err == nil {
		c.entries.Set(id.key, stamped[V]{id.stamp, f.value})
	}
}
