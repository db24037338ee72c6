// Package cache keeps loaded values until what they were loaded from changes.
//
// A write invalidates nothing. A caller presents a stamp that it read before
// the lookup, and gets only a value that was loaded under the same stamp, so a
// slow load can never bring back what a write has replaced.
package cache

import (
	"context"
	"hash/maphash"
	"math"
	"sync"
)

// entryOverhead approximates what an entry costs beyond its value's own weight.
const entryOverhead = 256

// Stamp stands for one state of a value's source.
type Stamp int64

// Cache is bounded in bytes, and filled by one caller at a time for each key.
type Cache[K comparable, V any] struct {
	entries table
	seed    maphash.Seed
	weigh   func(K, V) int

	mu      sync.Mutex
	flights map[flightKey[K]]*flight[V]
}

// entry holds its key, so that two keys with one hash only cost each other a reload.
type entry[K comparable, V any] struct {
	key   K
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
	return &Cache[K, V]{entries: newTable(budget), seed: maphash.MakeSeed(), weigh: weigh, flights: map[flightKey[K]]*flight[V]{}}
}

func (c *Cache[K, V]) hash(key K) uint64 { return maphash.Comparable(c.seed, key) }

// Peek returns the value of key under stamp, if it is there.
func (c *Cache[K, V]) Peek(key K, stamp Stamp) (value V, found bool) {
	if e, ok := c.entries.get(c.hash(key)).(*entry[K, V]); ok && e.stamp == stamp && e.key == key {
		return e.value, true
	}
	return value, false
}

// Set keeps a value that the caller has come by without [Cache.Get].
func (c *Cache[K, V]) Set(key K, stamp Stamp, value V) {
	weight := min(int64(c.weigh(key, value))+entryOverhead, math.MaxUint32)
	c.entries.set(c.hash(key), &entry[K, V]{key, stamp, value}, uint32(weight))
}

// Get returns the value of key under stamp, loading it if need be. Errors are
// shared with the callers who wait, and are not kept.
func (c *Cache[K, V]) Get(ctx context.Context, key K, stamp Stamp, load func(context.Context) (V, error)) (V, error) {
	if value, ok := c.Peek(key, stamp); ok {
		return value, nil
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
	c.entries.removeIf(c.hash(key), func(held any) bool {
		e, ok := held.(*entry[K, V])
		return ok && e.key == key && outdated(e.value)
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
	if value, ok := c.Peek(id.key, id.stamp); ok {
		f.value, f.err = value, nil
		return
	}
	// Others wait on this load, so it outlives a caller who hangs up. The clients
	// of the database, the store and the upstreams each bound their own waits.
	if f.value, f.err = load(context.WithoutCancel(ctx)); f.err == nil {
		c.Set(id.key, id.stamp, f.value)
	}
}
