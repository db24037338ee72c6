package testenv

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// Moment is a point in a transaction.
type Moment string

// The moments at which a [Trap] can hold one.
const (
	// BeforeCommit is during the UPDATE. If the client goes, it is rolled back.
	BeforeCommit Moment = "NOT DEFERRABLE"
	// InCommit is once the server has the COMMIT. It completes with or without the client.
	InCommit Moment = "INITIALLY DEFERRED"
)

// Trap holds PostgreSQL transactions still, so that a fault can strike at an exact moment.
type Trap struct {
	t    testing.TB
	conn *pgx.Conn
}

// SQL connects to a test's PostgreSQL database.
func SQL(t testing.TB, databaseURL string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), databaseURL)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// SetTrap catches the transactions that update a column of repositories.
func SetTrap(t testing.TB, databaseURL, column string, at Moment) *Trap {
	t.Helper()
	trap := &Trap{t, SQL(t, databaseURL)}
	_, err := trap.conn.Exec(t.Context(), `
		SELECT pg_advisory_lock(1);
		CREATE FUNCTION trap() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END';
		CREATE CONSTRAINT TRIGGER trap AFTER UPDATE OF `+column+` ON repositories `+string(at)+` FOR EACH ROW EXECUTE FUNCTION trap()`)
	require.NoError(t, err)
	return trap
}

// Await returns once n transactions wait, in the trap or behind one that is.
func (trap *Trap) Await(n int) {
	trap.t.Helper()
	require.Eventually(trap.t, func() bool {
		var waiting int
		err := trap.conn.QueryRow(trap.t.Context(),
			"SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'").Scan(&waiting)
		return err == nil && waiting >= n
	}, time.Minute, 5*time.Millisecond)
}

// Release lets the transactions go on, and returns when those that were caught have ended.
func (trap *Trap) Release() {
	trap.t.Helper()
	_, err := trap.conn.Exec(trap.t.Context(), "SELECT pg_advisory_unlock(1); SELECT pg_advisory_xact_lock(1)")
	require.NoError(trap.t, err)
}
