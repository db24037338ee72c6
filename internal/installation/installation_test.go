package installation_test

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/installation"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func newDatabase(t *testing.T, url string) *store.Store {
	database, err := store.Open(t.Context(), url, t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, database.Close()) })
	return database
}

func newBlobs(t *testing.T) blob.Store {
	blobs, err := blob.OpenDisk(t.TempDir())
	require.NoError(t, err)
	return blobs
}

func TestADatabaseAndAStoreStayTogether(t *testing.T) {
	t.Parallel()
	testenv.Engines(t, func(t *testing.T, url string) {
		ctx, database, blobs, other := t.Context(), newDatabase(t, url), newBlobs(t), newBlobs(t)
		id, err := installation.Join(ctx, database, blobs)
		require.NoError(t, err)
		require.NoError(t, id.Reachable(ctx, blobs))

		_, err = installation.Join(ctx, database, other)
		assert.ErrorContains(t, err, "not the one that this database uses")
		assert.ErrorContains(t, id.Reachable(ctx, other), "lost its marker")

		stranger := newDatabase(t, "")
		_, err = installation.Join(ctx, stranger, blobs)
		assert.ErrorContains(t, err, "belongs to another database")
		_, err = installation.Join(ctx, stranger, other)
		assert.NoError(t, err, "the refusals changed nothing")

		moved := newBlobs(t)
		require.NoError(t, moved.Put(ctx, id.Marker(), strings.NewReader("")))
		for _, blobs := range []blob.Store{blobs, moved} {
			again, err := installation.Join(ctx, database, blobs)
			require.NoError(t, err)
			assert.Equal(t, id, again)
		}
	})
}

func TestANewDatabaseRefusesBlobsWithoutAnOwner(t *testing.T) {
	t.Parallel()
	blobs := newBlobs(t)
	require.NoError(t, blobs.Put(t.Context(), blob.NewKey(), strings.NewReader("someone's")))
	_, err := installation.Join(t.Context(), newDatabase(t, ""), blobs)
	assert.ErrorContains(t, err, "that this database does not know")
}

func TestOfFirstNodesWithDifferentStoresOneWins(t *testing.T) {
	t.Parallel()
	database := newDatabase(t, testenv.Postgres(t))
	var nodes sync.WaitGroup
	var joined atomic.Int64
	for range 8 {
		blobs := newBlobs(t)
		nodes.Go(func() {
			if _, err := installation.Join(t.Context(), database, blobs); err == nil {
				joined.Add(1)
			}
		})
	}
	nodes.Wait()
	assert.EqualValues(t, 1, joined.Load())
}
