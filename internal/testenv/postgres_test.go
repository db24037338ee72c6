package testenv_test

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestEachDatabaseIsEmptyAndSortsByLanguage(t *testing.T) {
	t.Parallel()
	for i := range 4 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			// Left open: the clean-up must cope with that.
			conn, err := pgx.Connect(t.Context(), testenv.Postgres(t))
			require.NoError(t, err)
			_, err = conn.Exec(t.Context(), "CREATE TABLE names (name text); INSERT INTO names VALUES ('B'), ('a')")
			require.NoError(t, err)
			var first string
			require.NoError(t, conn.QueryRow(t.Context(), "SELECT min(name) FROM names").Scan(&first))
			require.Equal(t, "a", first)
		})
	}
}
