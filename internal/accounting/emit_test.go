package accounting

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/stretchr/testify/require"
)

func TestAFloodAtOneSiteShedsNothingAtAnother(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	n := newNode(t, w.store, Options{Reserve: 10})
	flooded := n.Site()
	for i := range int64(1000) {
		flooded.Book(Download{NamespaceID: namespaceID, RepositoryID: 2, VersionID: 1000 + i})
		n.Touch(1000 + i)
	}
	n.serve(repo, 50)
	n.drain()

	w.wantDownloads(repo, 50)
	require.EqualValues(t, 1000, w.column("downloads_count", 2), "a key that is known costs no reserve")
	require.Equal(t, 990.0, n.metric("emits_total", `result="dropped"`, `column="downloads_count"`))
	require.Equal(t, 1980.0, n.metric("emits_total", `result="dropped"`, `column="last_used_at"`))
}

func TestTenThousandFailedEmitsLogOneWarning(t *testing.T) {
	t.Parallel()
	n := newNode(t, openStore(t, ""), Options{Reserve: 1})
	n.Touch(1)
	start := time.Now()
	for i := range 10_000 {
		n.Touch(2)
		n.logWarnings(start.Add(time.Duration(i) * time.Minute / 10_000))
	}
	require.Equal(t, 1, strings.Count(n.log.String(), "\n"))
	require.Contains(t, n.log.String(), "counter_family=version_downloads reason=shed")

	n.logWarnings(start.Add(time.Minute))
	n.logWarnings(start.Add(time.Hour))
	require.Equal(t, 2, strings.Count(n.log.String(), "\n"))
	require.Contains(t, n.log.String(), "suppressed=9998")
}

func TestAFailedEmitStaysOutOfTheRequest(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	n := w.node()
	n.site.repositories.tally = nil // Adding to it panics.
	n.serve(repo, 3)
	n.Touch(0)
	n.logWarnings(time.Now())

	require.Equal(t, 3.0, n.metric("emits_total", `result="panicked"`, `counter_family="repo_downloads"`, `column="downloads_count"`))
	require.Zero(t, n.metric("emits_total", `result="dropped"`, `column="downloads_count"`))
	require.Equal(t, 1.0, n.metric("emits_total", `result="dropped"`, `column="last_used_at"`))
	require.Contains(t, n.log.String(), "reason=panicked")
	require.Contains(t, n.log.String(), "reason=invalid")

	n.drain()
	n.serve(repo, 2)
	n.drain()
	require.EqualValues(t, 2, w.column("downloads_count", repo))
}

// It is not parallel, since it counts the allocations of the whole process.
func TestEmittingAKnownKeyAllocatesNothing(t *testing.T) {
	n := newNode(t, openStore(t, ""), Options{})
	require.Zero(t, testing.AllocsPerRun(1000, func() {
		n.site.Book(download(repo))
		n.Touch(repo)
	}))
}

func TestEverySeriesStartsAtZero(t *testing.T) {
	t.Parallel()
	n := newNode(t, openStore(t, ""), Options{})
	for _, f := range Families {
		family := `counter_family="` + f.Name + `"`
		names := []string{"drain_chunk_bailed_total", "fallbacks_total", "oldest_unapplied_seconds", "rows_written_total"}
		if f.recount != nil {
			names = append(names, "reconciliation_drift_total", "reconciliation_backlog")
		}
		for _, name := range names {
			require.Zero(t, n.metric(name, family), "%s{%s}", name, family)
		}
		for _, field := range f.Fields {
			for _, result := range resultLabels {
				require.Zero(t, n.metric("emits_total", family, `column="`+field.Column+`"`, `result="`+result+`"`))
			}
		}
	}
}

func TestTheDocsListWhatTheCodeHas(t *testing.T) {
	t.Parallel()
	accounting, err := os.ReadFile("../../docs/accounting.md")
	require.NoError(t, err)
	operations, err := os.ReadFile("../../docs/operations.md")
	require.NoError(t, err)

	for _, f := range Families {
		var columns []string
		for _, field := range f.Fields {
			columns = append(columns, "`"+field.Column+"`")
		}
		loss := "stays"
		if f.recount != nil {
			loss = "heals"
		}
		row := []string{"`" + f.Name + "`", strings.Join(f.Key, ", "), strings.Join(columns, ", "), string(f.Source), loss}
		require.Contains(t, string(accounting), "| "+strings.Join(row, " | ")+" |")
		require.Regexp(t, "(?m)^\\|.*`"+f.Name+"`.*\\| "+loss, string(operations))
	}
	require.Contains(t, string(accounting), humanize.Comma(DefaultReserve))
	for _, reason := range reasons {
		require.Contains(t, string(operations), "| `"+reason.name+"` |")
	}
}
