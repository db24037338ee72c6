package store

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/store/db"
	"github.com/larder-registry/larder/internal/testenv"
)

// A fault that strikes at any point of a write or read is an outage, and passes by itself.
func TestAnOutageIsToldAsOneAndEnds(t *testing.T) {
	t.Parallel()
	faults := map[string]func(*testing.T, *testenv.Link, string){
		"refused":    func(_ *testing.T, link *testenv.Link, _ string) { link.Refuse() },
		"black hole": func(_ *testing.T, link *testenv.Link, _ string) { link.BlackHole() },
		"terminated": func(t *testing.T, _ *testenv.Link, url string) {
			_, err := testenv.SQL(t, url).Exec(t.Context(),
				"SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()")
			require.NoError(t, err)
		},
	}
	for name, strike := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := testenv.Postgres(t)
			link := testenv.Proxy(t, url+"&connect_timeout=2")
			s := open(t, link.URL, "")
			wantOutage := func(err error) {
				t.Helper()
				require.Error(t, err)
				require.Equal(t, fault.Unavailable, fault.Of(err).Kind, "%T: %[1]v", err)
			}

			wantOutage(s.Write(t.Context(), func(ctx context.Context, q *db.Queries) error {
				require.NoError(t, insert(1)(ctx, q))
				strike(t, link, url)
				wantOutage(insert(2)(ctx, q))
				wantOutage(insert(3)(ctx, q))
				return nil // So the commit fails too.
			}))
			if name != "terminated" {
				wantOutage(s.Write(t.Context(), insert(4)))
				_, err := s.Read.Instance(t.Context())
				wantOutage(err)
			}

			link.Restore()
			require.Eventually(t, func() bool { return s.Write(t.Context(), insert(5)) == nil }, time.Minute, 10*time.Millisecond)
			require.Equal(t, []int64{5}, inserted(t, s.Read))
		})
	}
}

func TestASlowQueryIsNoOutage(t *testing.T) {
	t.Parallel()
	s := open(t, testenv.Postgres(t)+"&connect_timeout=2", "")
	var limit string
	require.NoError(t, s.DB().QueryRowContext(t.Context(),
		"SELECT current_setting('idle_in_transaction_session_timeout') FROM pg_sleep(3.5)").Scan(&limit))
	require.Equal(t, "30s", limit)
}
