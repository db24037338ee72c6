package accounting

import (
	"context"

	"github.com/larder-registry/larder/internal/store/db"
)

// addVersionDownloads also keeps the sums by package and by repository. They
// share its transaction, so they can never differ from it.
func addVersionDownloads(ctx context.Context, q *db.Queries, deltas []Delta) (int64, error) {
	rows, downloads := make([][]int64, len(deltas)), make(map[Key]int64, len(deltas))
	for i, delta := range deltas {
		rows[i], downloads[delta.Key] = append(delta.Key[:], delta.Amounts...), delta.Amounts[0]
	}
	table, err := db.Table(rows)
	if err != nil {
		return 0, err
	}
	added, err := q.AddVersionDownloads(ctx, table)
	if err != nil {
		return 0, err
	}
	packageDays, packages, repositoryDays := sums{}, sums{}, sums{}
	for _, row := range added {
		if n := downloads[Key{row.VersionID, row.Day}]; n > 0 {
			packageDays[sumKey{row.RepositoryID, row.PackageID, row.Day}] += n
			packages[sumKey{row.RepositoryID, row.PackageID, 0}] += n
			repositoryDays[sumKey{row.RepositoryID, 0, row.Day}] += n
		}
	}
	// The rows that other write-backs want most are locked last.
	if err := packageDays.add(ctx, q.AddPackageDays); err != nil {
		return 0, err
	}
	if err := packages.add(ctx, q.AddPackageTotals); err != nil {
		return 0, err
	}
	return int64(len(added)), repositoryDays.add(ctx, q.AddRepositoryDays)
}

// sumKey has a zero for what is summed over.
type sumKey struct{ repositoryID, packageID, day int64 }

type sums map[sumKey]int64

func (s sums) add(ctx context.Context, upsert func(context.Context, string) error) error {
	rows := make([][]int64, 0, len(s))
	for key, downloads := range s {
		rows = append(rows, []int64{key.repositoryID, key.packageID, key.day, downloads})
	}
	table, err := db.Table(rows)
	if err != nil || len(rows) == 0 {
		return err
	}
	return upsert(ctx, table)
}
