// Package accounting counts downloads and bytes exactly, off the request's path.
//
// A write appends its deltas to a journal inside its own transaction. A
// download has no transaction, so it is added up in memory and sealed into a
// batch, which is delivered at least once and which the database alone refuses
// to apply twice.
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
	}
	NamespaceScoped = &Family{
		Name: "namespace_scoped", Key: []string{"namespace"}, Source: Journal,
		Fields: []Field{{Column: "components_count"}, {Column: "deduplicated_size_bytes"}},
		writeBack: rowByRow(func(ctx context.Context, q *db.Queries, d Delta) (int64, error) {
			return q.AddNamespaceScoped(ctx, db.AddNamespaceScopedParams{ID: d.Key[0], Components: d.Amounts[0], SizeBytes: d.Amounts[1]})
		}),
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
		writeBack: asTable((*db.Queries).AddVersionDownloads),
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

// asTable issues one statement for all keys, for a family that has many.
func asTable(upsert func(*db.Queries, context.Context, string) (int64, error)) func(context.Context, *db.Queries, []Delta) (int64, error) {
	return func(ctx context.Context, q *db.Queries, deltas []Delta) (int64, error) {
		rows := make([][]int64, len(deltas))
		for i, delta := range deltas {
			rows[i] = append(delta.Key[:], delta.Amounts...)
		}
		table, err := db.Table(rows)
		if err != nil {
			return 0, err
		}
		return upsert(q, ctx, table)
	}
}

// ErrBadDelta marks a delta that no retry can apply.
var ErrBadDelta = errors.New("bad delta")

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
