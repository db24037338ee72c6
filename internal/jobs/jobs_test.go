package jobs_test

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/jobs"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// start runs a node's jobs, and returns the function that stops them.
func start(t *testing.T, url, folder string, register func(*jobs.Runner)) (stop func()) {
	t.Helper()
	st, err := store.Open(t.Context(), url, folder)
	require.NoError(t, err)
	runner, err := jobs.Open(t.Context(), st, slog.New(slog.DiscardHandler), prometheus.NewRegistry())
	require.NoError(t, err)
	register(runner)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { runner.Run(ctx) })
	stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		require.NoError(t, st.Close())
	})
	t.Cleanup(stop)
	return stop
}

func reaches(t *testing.T, counter *atomic.Int64, n int64) {
	t.Helper()
	require.Eventually(t, func() bool { return counter.Load() >= n }, time.Minute, 5*time.Millisecond)
}

func count(counter *atomic.Int64) func(context.Context) error {
	return func(context.Context) error {
		counter.Add(1)
		return nil
	}
}

func TestATaskRunsAtTheStartAndOncePerPeriod(t *testing.T) {
	t.Parallel()
	testenv.Engines(t, func(t *testing.T, url string) {
		const century = 100 * 365 * 24 * time.Hour
		var rare, often atomic.Int64
		folder := t.TempDir()
		for range 2 {
			often.Store(0)
			stop := start(t, url, folder, func(r *jobs.Runner) {
				r.Every("rare", century, count(&rare))
				r.Every("often", time.Second, count(&often))
			})
			reaches(t, &often, 3)
			stop()
			require.EqualValues(t, 1, rare.Load())
		}
	})
}

func TestTicksEnqueueJobsWhileOtherWorkHangs(t *testing.T) {
	t.Parallel()
	testenv.Engines(t, func(t *testing.T, url string) {
		var ticks, sum atomic.Int64
		hang := func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		}
		start(t, url, t.TempDir(), func(r *jobs.Runner) {
			r.Every("hang", time.Second, hang)
			enqueue := jobs.Define(r, "add", func(_ context.Context, n int64) error {
				sum.Add(n)
				return nil
			})
			r.Tick("tick", 50*time.Millisecond, func(ctx context.Context) error {
				switch ticks.Add(1) {
				case 1:
					return hang(ctx)
				case 2:
					return enqueue(ctx, []int64{3, 40})
				}
				return nil
			})
		})
		reaches(t, &sum, 43)
		require.EqualValues(t, 43, sum.Load())
	})
}
