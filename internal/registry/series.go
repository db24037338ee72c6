package registry

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/larder-registry/larder/internal/store/db"
)

// FileEntry is a file as a listing knows it.
type FileEntry struct {
	Path      string
	CreatedAt time.Time
}

// gatherSeries loads the name, time and files of each live version of a series,
// at a cost that does not depend on the package's other versions.
func gatherSeries(ctx context.Context, q *db.Queries, key packageKey, series string) ([]Version, error) {
	rows, err := q.SeriesFiles(ctx, db.SeriesFilesParams{RepositoryID: key.repositoryID, Package: key.name, Series: series})
	// An ORDER BY would tempt the planner to walk all versions in order.
	slices.SortFunc(rows, func(a, b db.SeriesFilesRow) int {
		return cmp.Or(cmp.Compare(a.PublishedAt, b.PublishedAt), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Path, b.Path))
	})
	var versions []Version
	for i, row := range rows {
		if i == 0 || row.Name != rows[i-1].Name {
			versions = append(versions, Version{Name: row.Name, Series: series, PublishedAt: row.PublishedAt.Time()})
		}
		last := &versions[len(versions)-1]
		last.Files = append(last.Files, FileEntry{row.Path, row.CreatedAt.Time()})
	}
	return versions, err
}
