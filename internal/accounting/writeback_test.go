package accounting

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/store/db"
	"github.com/larder-registry/larder/internal/testenv"
)

func eachEngine(t *testing.T, test func(*testing.T, *world)) {
	t.Helper()
	testenv.Engines(t, func(t *testing.T, databaseURL string) { test(t, newWorld(t, databaseURL)) })
}

func (w *world) batch(repository, downloads int64) Batch {
	return Batch{ID: w.store.NewID(), Deltas: []Delta{{Key{namespaceID, repository}, []int64{downloads}}}}
}

func TestBufferedIncrementsAreOneUpdate(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, w *world) {
		updates, n := w.watchUpdates(), w.node()
		n.serve(repo, 1000)
		n.Site().Book(download(repo)) // Another format's site.
		n.site.Book(Download{NamespaceID: namespaceID, RepositoryID: repo, VersionID: repo, ThroughID: 2})
		require.Empty(t, updates())

		require.Equal(t, map[string]int64{"repo_downloads": 2, "version_downloads": 1, "repo_scoped": 0, "namespace_scoped": 0}, n.drain().Rows)
		require.Equal(t, []int64{1, 1002}, updates())
		w.wantDownloads(repo, 1002)
		require.Zero(t, n.drain().Rows["repo_downloads"])
		require.Len(t, updates(), 2)
	})
}

func TestOneTickOverThreeNodesIsOneUpdate(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, w *world) {
		updates := w.withRedis().watchUpdates()
		nodes := []*node{w.node(), w.node(), w.node()}
		for range 50 { // More batches than Redis returns in a page.
			for _, n := range nodes {
				n.serve(repo, 7)
				n.tick()
			}
		}
		require.Empty(t, updates())
		nodes[1].runJobs()
		require.Equal(t, []int64{1050}, updates())

		for _, n := range nodes {
			n.tickLate()
			require.Zero(t, n.holds())
			require.Zero(t, n.metric("fallbacks_total"))
		}
		w.wantDownloads(repo, 1050)
		require.Empty(t, w.redis.Client.Keys(t.Context(), "*").Val())
	})
}

func TestRowsThatAreGoneAreSkipped(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, w *world) {
		const deleted, absent = 2, 999
		n := w.node()
		for _, id := range []int64{repo, deleted, absent} {
			n.serve(id, 5)
		}
		w.exec("UPDATE repositories SET deleted_at = 1 WHERE id = $1", deleted)

		rows := n.drain().Rows
		require.EqualValues(t, 1, rows["repo_downloads"])
		require.EqualValues(t, 1, rows["version_downloads"])
		w.wantDownloads(repo, 5)
		w.wantDownloads(deleted, 0)
		require.Zero(t, n.holds())
	})
}

func TestABadDeltaRefusesItsWholeWriteBack(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, w *world) {
		ln, good := w.node().lanes[RepoDownloads], w.batch(repo, 3)
		for reason, bad := range map[string]Batch{
			"has no id":         {Deltas: good.Deltas},
			"has no repository": w.batch(0, 1),
			"has no namespace":  {ID: 1, Deltas: []Delta{{Key{0, repo}, []int64{1}}}},
			"at least 1":        w.batch(repo, 0),
			"must grow":         w.batch(repo, -1),
			"1 fields, not 2":   {ID: 1, Deltas: []Delta{{Key{namespaceID, repo}, []int64{1, 1}}}},
		} {
			_, err := ln.apply(t.Context(), good, bad)
			require.ErrorIs(t, err, ErrBadDelta)
			require.ErrorContains(t, err, reason)
		}
		require.Zero(t, w.column("downloads_count", repo))

		for _, want := range []int64{1, 0} {
			rows, err := ln.apply(t.Context(), good, good)
			require.NoError(t, err)
			require.Equal(t, want, rows)
			require.EqualValues(t, 3, w.column("downloads_count", repo))
		}
	})
}

func TestTimesMergeByMaximum(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, w *world) {
		n := w.node()
		for _, amounts := range [][]int64{{1, 500, 500}, {0, 0, 900}, {2, 300, 300}} {
			_, err := n.lanes[VersionDownloads].apply(t.Context(), Batch{ID: w.store.NewID(), Deltas: []Delta{{Key{repo, 7}, amounts}}})
			require.NoError(t, err)
		}
		for column, want := range map[string]int64{"downloads_count": 3, "last_downloaded_at": 500, "last_used_at": 900} {
			require.Equal(t, []int64{want}, w.numbers("SELECT "+column+" FROM version_downloads"), column)
		}
	})
}

func TestABatchOlderThanTheRecordIsDroppedAndMetered(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, w *world) {
		n, old, recent := w.node(), w.batch(repo, 5), w.batch(repo, 20)
		ln := n.lanes[RepoDownloads]
		_, err := ln.apply(t.Context(), old, recent)
		require.NoError(t, err)

		require.NoError(t, n.forgetBatches(t.Context(), 1, time.Now().Add(-time.Hour)))
		require.NoError(t, n.forgetBatches(t.Context(), 2, time.Now().Add(time.Hour)))
		require.Len(t, w.numbers("SELECT id FROM applied_batches"), 2, "it takes both age and number")
		require.NoError(t, n.forgetBatches(t.Context(), 1, time.Now().Add(time.Hour)))
		require.Equal(t, []int64{recent.ID}, w.numbers("SELECT id FROM applied_batches"))

		_, err = ln.apply(t.Context(), old, recent, w.batch(repo, 100))
		require.NoError(t, err)
		require.EqualValues(t, 125, w.column("downloads_count", repo))
		require.Equal(t, 5.0, n.metric("emits_total", `result="dropped"`))
	})
}

func TestTheJournalCommitsWithItsWrite(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, w *world) {
		n, refusal := w.node(), errors.New("refused")
		require.ErrorIs(t, w.store.Write(t.Context(), func(ctx context.Context, q *db.Queries) error {
			return errors.Join(n.Record(ctx, q, Growth{NamespaceID: namespaceID, RepositoryID: repo, Artifacts: 1}), refusal)
		}), refusal)
		n.publish(repo, 100)
		n.trash(repo, n.publish(repo, 20))

		w.node().tick() // The node that wrote need not live on.
		require.EqualValues(t, 1, w.column("artifacts_count", repo))
		require.EqualValues(t, 120, w.column("size_bytes", repo))
		require.Positive(t, w.column("last_updated_at", repo))
		require.Equal(t, []int64{120}, w.numbers("SELECT deduplicated_size_bytes FROM namespaces"))
		require.Empty(t, w.numbers("SELECT id FROM journal"))
	})
}

func TestADrainGoesPastOneWriteBack(t *testing.T) {
	t.Parallel()
	w := newCluster(t)
	const many = maxDeltas + maxDeltas/5
	w.exec("INSERT INTO journal SELECT i, 'repo_scoped', $1, $2, '[1,0,0]' FROM generate_series(1, $3) i", namespaceID, repo, many)
	n := w.node()
	batches := make([]Batch, 300)
	for i := range batches {
		batches[i] = w.batch(repo, 1)
		for range many / len(batches) {
			batches[i].Deltas = append(batches[i].Deltas, batches[i].Deltas[0])
		}
	}
	require.NoError(t, n.buffer.push(t.Context(), RepoDownloads, batches))

	n.runJobs()
	require.EqualValues(t, many, w.column("artifacts_count", repo))
	require.EqualValues(t, many+len(batches), w.column("downloads_count", repo))
}
