package registry

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/larder-registry/larder/internal/upstream"
)

// background runs the work that outlives the request which began it.
type background struct {
	ctx  context.Context
	stop context.CancelFunc

	mu      sync.Mutex // Orders each start before or after the stop.
	running sync.WaitGroup
}

func newBackground() *background {
	ctx, stop := context.WithCancel(context.Background())
	return &background{ctx: ctx, stop: stop}
}

func (b *background) start(work func(context.Context)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx.Err() != nil {
		go work(b.ctx) // It fails at once, and those who wait for it learn so.
		return
	}
	b.running.Go(func() { work(b.ctx) })
}

func (b *background) close() {
	b.mu.Lock()
	b.stop()
	b.mu.Unlock()
	b.running.Wait()
}

// flights merges the callers who want the same thing from an upstream.
type flights[S any] struct {
	mu       sync.Mutex
	underWay map[flightKey]*flight[S]
}

// flightKey holds the repository's revision, so that nobody joins a flight that
// began before a purge or a change of address.
type flightKey struct {
	entryKey
	revision int64
}

type flight[S any] struct {
	// state is shared with the work while it runs.
	state S
	done  chan struct{}
	err   error
}

// join returns the flight for key, and starts it with state and work if there is none.
func (fs *flights[S]) join(b *background, key flightKey, state S, work func(context.Context, S) error) *flight[S] {
	fs.mu.Lock()
	if f := fs.underWay[key]; f != nil {
		fs.mu.Unlock()
		return f
	}
	if fs.underWay == nil {
		fs.underWay = map[flightKey]*flight[S]{}
	}
	f := &flight[S]{state: state, done: make(chan struct{})}
	fs.underWay[key] = f
	fs.mu.Unlock()

	b.start(func(ctx context.Context) {
		defer func() {
			if cause := recover(); cause != nil {
				f.err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
			fs.mu.Lock()
			delete(fs.underWay, key)
			fs.mu.Unlock()
			close(f.done)
		}()
		f.err = work(ctx, state)
	})
	return f
}

func (f *flight[S]) wait(ctx context.Context) error {
	select {
	case <-f.done:
		return f.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// waitBriefly is for a caller who has a copy to fall back on.
func (f *flight[S]) waitBriefly(ctx context.Context, from *upstream.Endpoint) error {
	if from.Down() {
		return from.Stalled()
	}
	select {
	case <-f.done:
		return f.err
	case <-time.After(upstream.StaleWait):
		return from.Stalled()
	case <-ctx.Done():
		return ctx.Err()
	}
}
