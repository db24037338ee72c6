package accounting

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/testenv"
)

func (w *world) buffered() bool { return len(w.redis.Client.Keys(w.Context(), "*").Val()) > 0 }

// behindLink returns a node whose way to the database can be broken.
func (w *world) behindLink() (*node, *testenv.Link) {
	link := testenv.Proxy(w.T, w.databaseURL)
	var o Options
	if w.redis != nil {
		o.RedisURL = w.redis.URL()
	}
	return newNode(w.T, openStore(w.T, link.URL), o), link
}

func TestRedisAway(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*testenv.Link){"refusing": (*testenv.Link).Refuse, "hung": (*testenv.Link).BlackHole} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newCluster(t)
			link := testenv.Proxy(t, w.redis.URL())
			fault(link)
			n := newNode(t, w.store, Options{RedisURL: link.URL})

			n.serve(repo, 10)
			n.tick()
			w.wantDownloads(repo, 10)
			require.Equal(t, 1.0, n.metric("fallbacks_total", `counter_family="repo_downloads"`))
			n.serve(repo, 5)
			require.True(t, n.drain().RedisUnreachable)
			w.wantDownloads(repo, 15)

			link.Restore()
			require.Eventually(t, func() bool { return !n.drain().RedisUnreachable }, time.Minute, 10*time.Millisecond)
			n.serve(repo, 1)
			n.tick()
			w.wantDownloads(repo, 15)
			n.runJobs()
			w.wantDownloads(repo, 16)
		})
	}
}

func TestAReplyDroppedAfterRedisStoredTheBatch(t *testing.T) {
	t.Parallel()
	w := newCluster(t)
	link := testenv.Proxy(t, w.redis.URL())
	n := newNode(t, w.store, Options{RedisURL: link.URL})
	ln, worker := n.lanes[RepoDownloads], w.node()
	n.serve(repo, 1) // This opens the connection. A new one would stall at its greeting.
	require.NoError(t, ln.step(t.Context(), time.Now()))
	worker.runJobs()
	link.DropReplies()

	n.serve(repo, 10)
	require.NoError(t, ln.step(t.Context(), time.Now()))
	require.True(t, w.buffered())
	require.EqualValues(t, 11, w.column("downloads_count", repo))
	worker.runJobs()
	require.False(t, w.buffered())
	require.EqualValues(t, 11, w.column("downloads_count", repo))
}

func TestRedisFlushed(t *testing.T) {
	t.Parallel()
	w := newCluster(t)
	n := w.node()
	n.serve(repo, 10)
	n.tick()
	require.NoError(t, w.redis.Client.FlushAll(t.Context()).Err())
	n.runJobs()
	n.tick()
	w.wantDownloads(repo, 0)
	require.Positive(t, n.metric("oldest_unapplied_seconds"))

	n.tickLate()
	w.wantDownloads(repo, 10)
	require.Zero(t, n.metric("oldest_unapplied_seconds"))
}

func TestRedisBackFromAnOldSnapshot(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"redis-server", "valkey-server"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, testenv.Postgres(t))
			w.redis = testenv.Redis(t, program)
			n := w.node()
			n.serve(repo, 10)
			n.tick()
			require.NoError(t, w.redis.Client.Save(t.Context()).Err())
			n.runJobs()
			n.serve(repo, 5)
			n.tick()

			w.redis.Kill()
			require.NoError(t, w.redis.Start(t.Context()))
			require.True(t, w.buffered())
			n.runJobs()
			w.wantDownloads(repo, 10)
			n.tickLate()
			w.wantDownloads(repo, 15)
		})
	}
}

func TestACommitWhoseAcknowledgementIsLost(t *testing.T) {
	t.Parallel()
	for column, want := range map[string]int64{"downloads_count": 10, "size_bytes": 700} {
		t.Run(column, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, testenv.Postgres(t))
			n, link := w.behindLink()
			n.serve(repo, 10)
			n.publish(repo, 700)

			trap := testenv.SetTrap(t, w.databaseURL, column, testenv.InCommit)
			var drain errgroup.Group
			drain.Go(func() error { return n.stepAt(time.Now()) })
			trap.Await(1)
			link.Refuse()
			trap.Release()
			require.ErrorIs(t, drain.Wait(), store.ErrUncertain)
			require.Equal(t, want, w.column(column, repo), "the commit went through")

			link.Restore()
			require.Eventually(t, func() bool {
				_, err := n.Drain(t.Context())
				return err == nil
			}, time.Minute, 10*time.Millisecond)
			w.wantDownloads(repo, 10)
			require.EqualValues(t, 700, w.column("size_bytes", repo))
		})
	}
}

func TestOverlappingDrains(t *testing.T) {
	t.Parallel()
	for _, column := range []string{"downloads_count", "size_bytes"} {
		t.Run(column, func(t *testing.T) {
			t.Parallel()
			w := newCluster(t)
			n, other := w.node(), w.node()
			n.serve(repo, 10)
			n.publish(repo, 700)
			n.tick()

			trap := testenv.SetTrap(t, w.databaseURL, column, testenv.BeforeCommit)
			var drains errgroup.Group
			drains.Go(func() error { return other.tryJobs(t.Context()) })
			trap.Await(1)
			drains.Go(func() error { return other.tryJobs(t.Context()) })
			drains.Go(func() error { return n.stepAt(time.Now().Add(n.patience)) })
			trap.Await(3)
			// This arrives after the workers have read the shard.
			late := w.node()
			late.serve(repo, 5)
			late.tick()
			trap.Release()
			require.NoError(t, drains.Wait())

			other.runJobs()
			w.wantDownloads(repo, 15)
			require.EqualValues(t, 700, w.column("size_bytes", repo))
		})
	}
}

func TestAWorkerCutOffMidDrain(t *testing.T) {
	t.Parallel()
	for at, committed := range map[testenv.Moment]int64{testenv.BeforeCommit: 0, testenv.InCommit: 10} {
		t.Run(string(at), func(t *testing.T) {
			t.Parallel()
			w := newCluster(t)
			gone := w.node() // So Redis has the only copy.
			gone.serve(repo, 10)
			gone.tick()

			worker, link := w.behindLink()
			trap := testenv.SetTrap(t, w.databaseURL, "downloads_count", at)
			var job errgroup.Group
			job.Go(func() error { return worker.tryJobs(t.Context()) })
			trap.Await(1)
			link.Refuse()
			require.Error(t, job.Wait())
			trap.Release()
			require.Equal(t, committed, w.column("downloads_count", repo))
			require.Equal(t, 1.0, worker.metric("drain_chunk_bailed_total", `counter_family="repo_downloads"`))

			w.node().runJobs()
			w.wantDownloads(repo, 10)
		})
	}
}

func TestTheDatabaseAwayForAWhile(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.Postgres(t))
	n, link := w.behindLink()
	link.BlackHole()
	for range 100 {
		n.serve(repo, 3)
		require.Error(t, n.stepAt(time.Now()))
		_, err := n.lanes[RepoDownloads].drainOwn(t.Context())
		require.Error(t, err)
	}
	require.Equal(t, 2, n.holds(), "a node whose batches back up stops sealing")

	link.Restore()
	require.Eventually(t, func() bool { return n.stepAt(time.Now()) == nil }, time.Minute, 10*time.Millisecond)
	n.tick()
	w.wantDownloads(repo, 300)
}

func TestAStopWithTheDatabaseAway(t *testing.T) {
	t.Parallel()
	w := newCluster(t)
	n, link := w.behindLink()
	link.BlackHole()
	n.serve(repo, 10)
	require.NoError(t, n.Flush(t.Context()))
	w.node().runJobs()
	w.wantDownloads(repo, 10)

	w.redis.Kill()
	n.serve(repo, 1)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	require.Error(t, n.Flush(ctx), "with nowhere to leave its counts, a node says so")
}

func TestADrainCoversTheSharedBuffer(t *testing.T) {
	t.Parallel()
	w := newCluster(t)
	n, other := w.node(), w.node()
	other.serve(repo, 100)
	other.tick()
	n.serve(repo, 20)
	n.tick()
	n.serve(repo, 3)
	require.False(t, n.drain().RedisUnreachable)
	w.wantDownloads(repo, 123)
}

func TestTheJournalIsDrainedWithoutALeader(t *testing.T) {
	t.Parallel()
	w := newCluster(t)
	n := w.node()
	n.publish(repo, 700)
	require.NoError(t, n.stepAt(time.Now().Add(-time.Minute)))
	require.Zero(t, w.column("size_bytes", repo))
	n.tickLate()
	require.EqualValues(t, 700, w.column("size_bytes", repo))
}

func TestWhatANodeCannotReadBlocksNothing(t *testing.T) {
	t.Parallel()
	w := newCluster(t)
	n, newer := w.node(), &Family{Name: "from_a_newer_node"}
	require.NoError(t, n.buffer.push(t.Context(), newer, []Batch{w.batch(repo, 1)}))
	require.ErrorContains(t, n.workChunk(t.Context(), chunk{Family: newer.Name}), "newer node")
	require.Equal(t, 1.0, n.metric("drain_chunk_bailed_total", `counter_family="unknown"`))

	require.NoError(t, n.buffer.push(t.Context(), RepoDownloads, []Batch{w.batch(repo, 4), w.batch(repo, -1)}))
	require.NoError(t, w.redis.Client.HSet(t.Context(), n.buffer.shardKey(RepoDownloads, 0), "7", "{", "x", "[]").Err())
	n.runJobs()
	require.EqualValues(t, 4, w.column("downloads_count", repo))
	require.ElementsMatch(t, []string{n.buffer.shardKey(newer, 0), n.buffer.dirtyKey(newer)}, w.redis.Client.Keys(t.Context(), "*").Val())
}

func TestInstallationsThatShareARedisStayApart(t *testing.T) {
	t.Parallel()
	one, two := newWorld(t, "").withRedis(), newWorld(t, "")
	two.redis = one.redis
	n := one.node()
	n.serve(repo, 10)
	n.tick()
	two.node().runJobs()
	n.runJobs()
	one.wantDownloads(repo, 10)
	two.wantDownloads(repo, 0)
}

func TestABadRedisURLKeepsItsPassword(t *testing.T) {
	t.Parallel()
	for _, address := range []string{"redis://:hunter2%@host", "redis://:hunter2/x@host", "redis://:1/hunter2@host", "redis://:1?hunter2@host", "http://:hunter2@host"} {
		err := CheckRedisURL(address)
		require.Error(t, err, address)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
