package accounting

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestARecountRepairsDriftAndLeavesDownloads(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, w *world) {
		n := w.node()
		n.publish(repo, 100)
		n.trash(repo, n.publish(repo, 20))
		w.exec("UPDATE repositories SET size_bytes = size_bytes + 7, downloads_count = 42 WHERE id = $1", repo)
		w.exec("UPDATE namespaces SET components_count = 0")
		n.measureBacklog(t.Context(), time.Now())
		require.Equal(t, repositories+1.0, n.metric("reconciliation_backlog"))

		report, err := n.Reconcile(t.Context())
		require.NoError(t, err)
		require.Equal(t, ReconcileReport{Scopes: repositories + 1, Drift: []Drift{
			{"repo_scoped", "main/r1", "size_bytes", 127, 120},
			{"namespace_scoped", "main", "components_count", 2, repositories + 2},
		}}, report)
		for column, want := range map[string]int64{"artifacts_count": 1, "size_bytes": 120, "downloads_count": 42} {
			require.Equal(t, want, w.column(column, repo), column)
		}
		require.Positive(t, w.column("last_reconciled_at", repositories))
		require.Equal(t, 1.0, n.metric("reconciliation_drift_total", `column="size_bytes"`))
		require.Zero(t, n.metric("reconciliation_backlog"))

		report, err = n.Reconcile(t.Context())
		require.NoError(t, err)
		require.Empty(t, report.Drift)
	})
}

func TestARecountOvertakenByWritesDrainsAndAnotherRecount(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, w *world) {
		n := w.node()
		ln := n.lanes[RepoScoped]
		w.exec("UPDATE repositories SET size_bytes = 7 WHERE id = $1", repo)
		pending := n.publish(repo, 100)
		first, err := ln.snapshot(t.Context(), 0)
		require.NoError(t, err)
		second, err := ln.snapshot(t.Context(), 0)
		require.NoError(t, err)

		n.publish(repo, 20)
		n.drain()
		n.trash(repo, pending)
		drift, won, err := ln.rebase(t.Context(), first)
		require.NoError(t, err)
		require.True(t, won)
		require.Equal(t, []Drift{{"repo_scoped", "main/r1", "size_bytes", 107, 100}}, drift)
		_, won, err = ln.rebase(t.Context(), second)
		require.NoError(t, err)
		require.False(t, won)

		n.drain()
		require.EqualValues(t, 1, w.column("artifacts_count", repo))
		require.EqualValues(t, 120, w.column("size_bytes", repo))
	})
}
