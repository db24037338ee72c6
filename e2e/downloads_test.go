package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

// A crowd is many clients that download one tarball a fixed number of times.
type crowd struct {
	delivered atomic.Int64
	ended     chan struct{}
	err       error // set before ended closes
}

// startCrowd starts total downloads of p. A request that gets no answer, or is
// told that the server is unavailable, is sent again. A cut or wrong body ends
// the crowd with an error.
func startCrowd(t *testing.T, repo repository, p rig.NPMPackage, total int64) *crowd {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	c := crowd{ended: make(chan struct{})}
	var started atomic.Int64
	path, want := repo.path()+p.TarballPath(), p.Tarball()
	clients, ctx := errgroup.WithContext(ctx)
	for range 64 {
		clients.Go(func() error {
			for started.Add(1) <= total {
				got, err := repo.Get(ctx, path)
				for unavailable(err) && ctx.Err() == nil {
					time.Sleep(10 * time.Millisecond)
					got, err = repo.Get(ctx, path)
				}
				if err != nil {
					return err
				}
				if !bytes.Equal(got, want) {
					return fmt.Errorf("%s: wrong bytes", path)
				}
				c.delivered.Add(1)
			}
			return nil
		})
	}
	go func() {
		c.err = clients.Wait()
		close(c.ended)
	}()
	return &c
}

func unavailable(err error) bool {
	if refusal, ok := errors.AsType[*rig.StatusError](err); ok {
		return refusal.Status == http.StatusServiceUnavailable
	}
	_, unanswered := errors.AsType[*url.Error](err)
	return unanswered
}

// await returns once n downloads have been delivered.
func (c *crowd) await(t *testing.T, n int64) {
	t.Helper()
	for ticks := time.Tick(time.Millisecond); c.delivered.Load() < n; {
		select {
		case <-ticks:
		case <-c.ended:
			require.GreaterOrEqual(t, c.delivered.Load(), n, c.err)
		}
	}
}

func TestDownloadsCountExactlyAcrossGracefulRestarts(t *testing.T) {
	t.Parallel()
	testenv.Engines(t, func(t *testing.T, databaseURL string) {
		const total = 100_000
		node := testenv.Larder(t, databaseURL)
		repo := defaultNPM(node)
		jam := rig.NPMPackage{Name: "jam", Version: "1.0.0", Padding: 1000}
		repo.publishNPM(t, jam)

		crowd := startCrowd(t, repo, jam, total)
		for _, mark := range []int64{total / 3, total * 2 / 3} {
			crowd.await(t, mark)
			require.NoError(t, node.Stop())
			require.Less(t, crowd.delivered.Load(), int64(total), "the restart must fall within the run")
			require.NoError(t, node.Start(t.Context()))
		}
		crowd.await(t, total)

		// A stop books all that the node holds, so a surplus cannot arrive later.
		require.NoError(t, node.Stop())
		require.NoError(t, node.Start(t.Context()))
		repo.requireDownloads(t, total)
		var versions struct{ Items []rig.Counters }
		require.NoError(t, repo.API(t.Context(), http.MethodGet, "/namespaces/main/repositories/npm/versions?package=jam", nil, &versions))
		require.Len(t, versions.Items, 1)
		require.EqualValues(t, total, versions.Items[0].Downloads)
	})
}
