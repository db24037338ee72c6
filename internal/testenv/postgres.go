package testenv

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/rig"
)

var (
	// No test crashes the machine, so the server need not wait for the disk.
	sharedPostgres = Shared(func(ctx context.Context) (*rig.Postgres, error) {
		return rig.StartPostgres(ctx, "max_connections=1000", "fsync=off", "full_page_writes=off")
	})
	databases atomic.Int64
)

// Postgres returns the URL of an empty database that lasts as long as the test.
func Postgres(t testing.TB) string {
	t.Helper()
	Need(t, "postgres")
	server := sharedPostgres(t)
	name := fmt.Sprint("test_", databases.Add(1))
	url, err := server.CreateDatabase(t.Context(), name)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.DropDatabase(context.Background(), name)) })
	return url
}

// Engines runs test as the parallel subtests "sqlite", with an empty URL, and
// "postgres".
func Engines(t *testing.T, test func(t *testing.T, databaseURL string)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, "")
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, Postgres(t))
	})
}
