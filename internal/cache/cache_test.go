package cache_test

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/cache"
)

func newCache() *cache.Cache[string, int] {
	return cache.New(1<<20, func(string, int) int { return 1 })
}

func TestCallersShareOneLoad(t *testing.T) {
	t.Parallel()
	c := newCache()
	var loads atomic.Int64
	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() {
			value, err := c.Get(t.Context(), "key", 1, func(context.Context) (int, error) { return int(loads.Add(1)), nil })
			assert.NoError(t, err)
			assert.Equal(t, 1, value)
		})
	}
	callers.Wait()
}

func TestSlowLoadCannotBringBackOldState(t *testing.T) {
	t.Parallel()
	c := newCache()
	current := func(context.Context) (int, error) { return 2, nil }
	_, err := c.Get(t.Context(), "key", 1, func(ctx context.Context) (int, error) {
		_, err := c.Get(ctx, "key", 2, current) // Overtakes this load.
		return 1, err
	})
	require.NoError(t, err)
	value, err := c.Get(t.Context(), "key", 2, current)
	require.NoError(t, err)
	assert.Equal(t, 2, value)
}

func TestErrorsAreNotKeptAndLoadsOutliveTheirCaller(t *testing.T) {
	t.Parallel()
	c := newCache()
	_, err := c.Get(t.Context(), "key", 1, func(context.Context) (int, error) { return 0, io.EOF })
	require.ErrorIs(t, err, io.EOF)
	gone, hangUp := context.WithCancel(t.Context())
	hangUp()
	value, err := c.Get(gone, "key", 1, func(ctx context.Context) (int, error) { return 7, ctx.Err() })
	require.NoError(t, err)
	assert.Equal(t, 7, value)
}

func TestOnlyASharedEpochMovesByItself(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		alone, shared := cache.NewEpoch(false), cache.NewEpoch(true)
		time.Sleep(time.Second)
		assert.Zero(t, alone.Stamp())
		assert.NotZero(t, shared.Stamp())
		alone.Advance()
		assert.NotZero(t, alone.Stamp())
	})
}
