package accounting

import (
	"context"

	"github.com/go-json-experiment/json"

	"github.com/larder-registry/larder/internal/store/db"
)

// Use is a namespace's deduplicated bytes, and its quota, which is zero for none.
type Use struct{ Bytes, Quota int64 }

// NamespaceUse counts every committed write, also those that wait in the journal.
func NamespaceUse(ctx context.Context, q *db.Queries, namespaceID int64) (Use, error) {
	rows, err := q.NamespaceUse(ctx, db.NamespaceUseParams{ID: namespaceID, Family: NamespaceScoped.Name})
	if err != nil || len(rows) == 0 {
		return Use{}, err
	}
	use := Use{Bytes: rows[0].DeduplicatedSizeBytes, Quota: rows[0].QuotaBytes}
	for _, row := range rows {
		var amounts []int64 // Components, then bytes.
		if err := json.Unmarshal([]byte(row.Amounts), &amounts); err != nil {
			return Use{}, err
		}
		use.Bytes += amounts[1]
	}
	return use, nil
}
