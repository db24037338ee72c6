package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/larder-registry/larder/internal/store/db"
	"github.com/larder-registry/larder/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func open(t *testing.T, url, folder string) *Store {
	t.Helper()
	s, err := Open(t.Context(), url, folder)
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.Close() }) // A test may have broken its connections.
	return s
}

func insert(id int64) Tx {
	return func(ctx context.Context, q *db.Queries) error {
		_, err := q.InsertNamespace(ctx, db.InsertNamespaceParams{ID: id, Name: fmt.Sprint("n", id)})
		return err
	}
}

func inserted(t *testing.T, q *db.Queries) (ids []int64) {
	t.Helper()
	rows, err := q.ListNamespaces(t.Context(), db.ListNamespacesParams{PageSize: 1000})
	require.NoError(t, err)
	for _, row := range rows {
		ids = append(ids, row.ID)
	}
	return ids
}

func TestAWriteHappensWhollyOrNotAtAll(t *testing.T) {
	t.Parallel()
	testenv.Engines(t, func(t *testing.T, url string) {
		folder, refusal := t.TempDir(), errors.New("refused")
		s, err := Open(t.Context(), url, folder)
		require.NoError(t, err)
		require.NoError(t, s.Write(t.Context(), insert(1)))
		err = s.Write(t.Context(), func(ctx context.Context, q *db.Queries) error { return errors.Join(insert(2)(ctx, q), refusal) })
		require.ErrorIs(t, err, refusal)
		require.NotErrorIs(t, err, ErrUncertain)
		require.NoError(t, s.Close())

		require.Equal(t, []int64{1}, inserted(t, open(t, url, folder).Read))
	})
}

func TestASnapshotSeesOneInstantAndStallsNoWriter(t *testing.T) {
	t.Parallel()
	testenv.Engines(t, func(t *testing.T, url string) {
		s := open(t, url, t.TempDir())
		require.NoError(t, s.Snapshot(t.Context(), func(ctx context.Context, q *db.Queries) error {
			require.Empty(t, inserted(t, q))
			require.NoError(t, s.Write(ctx, insert(1)))
			require.Empty(t, inserted(t, q))
			require.Equal(t, []int64{1}, inserted(t, s.Read))
			return nil
		}))
	})
}

func TestWritesThatShareACommitFailAlone(t *testing.T) {
	t.Parallel()
	s, refusal := open(t, "", t.TempDir()), errors.New("refused")
	engine := s.engine.(*sqlite)
	writes := []*write{
		{body: insert(1)},
		{body: func(ctx context.Context, q *db.Queries) error { return errors.Join(insert(2)(ctx, q), refusal) }},
		{body: func(ctx context.Context, q *db.Queries) error { panic(insert(3)(ctx, q) == nil) }},
		{body: func(ctx context.Context, q *db.Queries) error {
			require.Equal(t, []int64{1}, inserted(t, q))
			require.Empty(t, inserted(t, s.Read), "the first write waits for the same commit")
			return insert(4)(ctx, q)
		}},
	}
	// A queue that is full beforehand makes the group certain.
	c := &committer{pool: engine.writer, queue: make(chan *write, len(writes))}
	for _, w := range writes {
		w.done = make(chan struct{})
		c.queue <- w
	}
	c.commit(t.Context(), <-c.queue)

	require.NoError(t, writes[0].err)
	require.ErrorIs(t, writes[1].err, refusal)
	require.ErrorContains(t, writes[2].err, "panic in transaction")
	require.NoError(t, writes[3].err)
	require.Equal(t, []int64{1, 4}, inserted(t, s.Read))
}

func TestADeadlockIsRetried(t *testing.T) {
	t.Parallel()
	s := open(t, testenv.Postgres(t), "")
	holding := [2]chan struct{}{make(chan struct{}, deadlockAttempts), make(chan struct{}, deadlockAttempts)}
	var writers errgroup.Group
	for i := range int64(2) {
		first := true
		writers.Go(func() error {
			return s.Write(t.Context(), func(ctx context.Context, q *db.Queries) error {
				err := insert(1+i)(ctx, q)
				if holding[i] <- struct{}{}; first {
					<-holding[1-i]
				}
				first = false
				return errors.Join(err, insert(2-i)(ctx, q))
			})
		})
	}
	require.NoError(t, writers.Wait())
	require.Equal(t, []int64{1, 2}, inserted(t, s.Read))
}

func TestNodesThatStartTogetherMigrateOnceAndMakeDistinctIDs(t *testing.T) {
	t.Parallel()
	const nodes, each = 6, 5000
	url, began := testenv.Postgres(t), time.Now().Add(-time.Millisecond)
	var starts errgroup.Group
	ids := make([][]int64, nodes)
	for node := range nodes {
		starts.Go(func() error {
			s, err := Open(t.Context(), url, "")
			if err != nil {
				return err
			}
			for range each {
				ids[node] = append(ids[node], s.NewID())
			}
			return s.Close()
		})
	}
	require.NoError(t, starts.Wait())

	var repeats int
	require.NoError(t, testenv.SQL(t, url).QueryRow(t.Context(), "SELECT COUNT(*) - COUNT(DISTINCT version_id) FROM schema_migrations").Scan(&repeats))
	require.Zero(t, repeats)
	suffixes := map[int64]bool{}
	for _, own := range ids {
		require.IsIncreasing(t, own)
		require.Greater(t, own[0], FirstID(began))
		require.WithinRange(t, IDTime(own[0]), began, time.Now())
		suffixes[own[0]%(1<<nodeBits)] = true
	}
	require.Len(t, suffixes, nodes)
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(slices.Concat(ids...)))), nodes*each)
}

func TestANewerSchemaIsRefusedOnlyIfItSaysSo(t *testing.T) {
	t.Parallel()
	testenv.Engines(t, func(t *testing.T, url string) {
		folder := t.TempDir()
		pool := open(t, url, folder).DB()
		_, err := pool.ExecContext(t.Context(), "INSERT INTO schema_migrations (version_id, is_applied) VALUES (999, TRUE)")
		require.NoError(t, err)
		open(t, url, folder)

		_, err = pool.ExecContext(t.Context(), "UPDATE instance SET needs_schema = 999")
		require.NoError(t, err)
		_, err = Open(t.Context(), url, folder)
		require.ErrorContains(t, err, "upgrade the program")
	})
}

func TestALostTransactionGivesNoWriteItsNeighboursError(t *testing.T) {
	t.Parallel()
	s, refusal := open(t, "", t.TempDir()), errors.New("refused")
	_, err := s.DB().ExecContext(t.Context(), "CREATE TRIGGER lose BEFORE INSERT ON namespaces WHEN new.id = 2 BEGIN SELECT RAISE(ROLLBACK, 'lost'); END")
	require.NoError(t, err)
	c := &committer{pool: s.DB(), queue: make(chan *write, 1)}
	first := &write{body: insert(1), done: make(chan struct{})}
	c.queue <- &write{done: make(chan struct{}), body: func(ctx context.Context, q *db.Queries) error {
		return errors.Join(insert(2)(ctx, q), refusal)
	}}
	c.commit(t.Context(), first)
	require.Error(t, first.err)
	require.NotErrorIs(t, first.err, refusal)
}
