// Package accounting counts downloads and bytes exactly, off the request's path.
//
// A write appends its deltas to a journal inside its own transaction. A
// download has no transaction, so it is added up in memory and sealed into a
// batch, which is delivered at least once and which the database alone refuses
// to apply twice. docs/accounting.md tells the whole story.
package accounting

import (
	"context"
	"errors"
	"fmt"

	"github.com/larder-registry/larder/internal/store/db"
)

// Source is the way that a family's deltas take to the database.
type Source string

// The sources.
const (
	Journal Source = "journal"
	Buffer  Source = "buffer"
)

// Family is a set of counters that share a key. Metrics, workers and logs all
// derive from [Families], so a new family is one entry there, and its SQL.
type Family struct {
	Name string
	// Key names the one or two ids that find a row.
	Key    []string
	Fields []Field
	Source Source
	// writeBack applies deltas, which are distinct and in key order, and
	// returns how many rows changed. It skips rows that are gone.
	writeBack func(ctx context.Context, q *db.Queries, deltas []Delta) (int64, error)

	// A family that can be recounted from rows has all three of these. See [scope].
	recount func(ctx context.Context, q *db.Queries, afterID int64) (scope, error)
	repair  func(ctx context.Context, q *db.Queries, s scope, drift []int64, now db.Time) (int64, error)
	overdue func(q *db.Queries, ctx context.Context, before db.Time) (int64, error)
}

// Field is one counter of a family.
type Field struct {
	Column string
	// Latest marks a time, which merges by maximum. Other fields add up.
	Latest bool
	// Positive marks a field whose every delta is at least 1.
	Positive bool
}

// The families. Stored deltas list their amounts in the order of Fields, so a
// family whose fields change needs a new name.
var (
	RepoScoped = &Family{
		Name: "repo_scoped", Key: []string{"namespace", "repository"}, Source: Journal,
		Fields: []Field{{Column: "artifacts_count"}, {Column: "size_bytes"}, {Column: "last_updated_at", Latest: true}},
		writeBack: rowByRow(func(ctx context.Context, q *db.Queries, d Delta) (int64, error) {
			return q.AddRepositoryScoped(ctx, db.AddRepositoryScopedParams{
				NamespaceID: d.Key[0], ID: d.Key[1], Artifacts: d.Amounts[0], SizeBytes: d.Amounts[1], UpdatedAt: db.Time(d.Amounts[2]),
			})
		}),
		recount: func(ctx context.Context, q *db.Queries, afterID int64) (scope, error) {
			r, err := q.RecountRepository(ctx, afterID)
			return scope{
				id: r.ID, key: Key{r.NamespaceID, r.ID}, name: r.Namespace + "/" + r.Name, reconciledAt: r.LastReconciledAt,
				stored: []int64{r.ArtifactsCount, r.SizeBytes}, counted: []int64{r.CountedArtifacts, r.CountedBytes},
			}, err
		},
		repair: func(ctx context.Context, q *db.Queries, s scope, drift []int64, now db.Time) (int64, error) {
			return q.RepairRepository(ctx, db.RepairRepositoryParams{ID: s.id, Artifacts: drift[0], SizeBytes: drift[1], Seen: s.reconciledAt, Now: now})
		},
		overdue: (*db.Queries).OverdueRepositories,
	}
	NamespaceScoped = &Family{
		Name: "namespace_scoped", Key: []string{"namespace"}, Source: Journal,
		Fields: []Field{{Column: "components_count"}, {Column: "deduplicated_size_bytes"}},
		writeBack: rowByRow(func(ctx context.Context, q *db.Queries, d Delta) (int64, error) {
			return q.AddNamespaceScoped(ctx, db.AddNamespaceScopedParams{ID: d.Key[0], Components: d.Amounts[0], SizeBytes: d.Amounts[1]})
		}),
		recount: func(ctx context.Context, q *db.Queries, afterID int64) (scope, error) {
			n, err := q.RecountNamespace(ctx, afterID)
			return scope{
				id: n.ID, key: Key{n.ID}, name: n.Name, reconciledAt: n.LastReconciledAt,
				stored: []int64{n.ComponentsCount, n.DeduplicatedSizeBytes}, counted: []int64{n.CountedComponents, n.CountedBytes},
			}, err
		},
		repair: func(ctx context.Context, q *db.Queries, s scope, drift []int64, now db.Time) (int64, error) {
			return q.RepairNamespace(ctx, db.RepairNamespaceParams{ID: s.id, Components: drift[0], SizeBytes: drift[1], Seen: s.reconciledAt, Now: now})
		},
		overdue: (*db.Queries).OverdueNamespaces,
	}
	RepoDownloads = &Family{
		Name: "repo_downloads", Key: []string{"namespace", "repository"}, Source: Buffer,
		Fields: []Field{{Column: "downloads_count", Positive: true}},
		writeBack: rowByRow(func(ctx context.Context, q *db.Queries, d Delta) (int64, error) {
			return q.AddRepositoryDownloads(ctx, db.AddRepositoryDownloadsParams{NamespaceID: d.Key[0], ID: d.Key[1], Downloads: d.Amounts[0]})
		}),
	}
	VersionDownloads = &Family{
		Name: "version_downloads", Key: []string{"version", "day"}, Source: Buffer,
		Fields:    []Field{{Column: "downloads_count"}, {Column: "last_downloaded_at", Latest: true}, {Column: "last_used_at", Latest: true}},
		writeBack: addVersionDownloads,
	}

	// Families lists them all.
	Families = []*Family{RepoScoped, NamespaceScoped, RepoDownloads, VersionDownloads}
)

// rowByRow issues one statement for each key.
func rowByRow(update func(context.Context, *db.Queries, Delta) (int64, error)) func(context.Context, *db.Queries, []Delta) (int64, error) {
	return func(ctx context.Context, q *db.Queries, deltas []Delta) (rows int64, _ error) {
		for _, delta := range deltas {
			changed, err := update(ctx, q, delta)
			if err != nil {
				return 0, err
			}
			rows += changed
		}
		return rows, nil
	}
}

// ErrBadDelta marks a delta that no retry can apply.
var ErrBadDelta = errors.New("bad delta")

// merge checks deltas and adds them up by key.
func (f *Family) merge(deltas []Delta) (tally, error) {
	merged := tally{}
	for _, delta := range deltas {
		if err := f.check(delta.Key, delta.Amounts); err != nil {
			return nil, err
		}
		merged.add(f, delta.Key, delta.Amounts)
	}
	return merged, nil
}

// check fails with [ErrBadDelta].
func (f *Family) check(key Key, amounts []int64) error {
	if len(amounts) != len(f.Fields) {
		return fmt.Errorf("%w: %s has %d fields, not %d", ErrBadDelta, f.Name, len(f.Fields), len(amounts))
	}
	for i, part := range f.Key {
		if key[i] <= 0 {
			return fmt.Errorf("%w: %s has no %s", ErrBadDelta, f.Name, part)
		}
	}
	for i, field := range f.Fields {
		if field.Positive && amounts[i] < 1 {
			return fmt.Errorf("%w: %s of %s must grow by at least 1", ErrBadDelta, field.Column, f.Name)
		}
	}
	return nil
}
