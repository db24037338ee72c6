package accounting

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/larder-registry/larder/internal/store/db"
)

// Growth is what one write changed. Amounts may be negative.
type Growth struct {
	NamespaceID  int64
	RepositoryID int64

	Artifacts       int64 // Live versions.
	Components      int64 // Versions, until they are purged.
	RepositoryBytes int64
	NamespaceBytes  int64
	// UpdatedAt is set when a hosted repository's content changed.
	UpdatedAt db.Time
}

// Record appends g to the journal in the caller's transaction, so no crash can
// part a write from its count, and writers share no hot row.
func (l *Ledger) Record(ctx context.Context, q *db.Queries, g Growth) error {
	if err := l.append(ctx, q, RepoScoped, Key{g.NamespaceID, g.RepositoryID}, g.Artifacts, g.RepositoryBytes, int64(g.UpdatedAt)); err != nil {
		return err
	}
	return l.append(ctx, q, NamespaceScoped, Key{g.NamespaceID}, g.Components, g.NamespaceBytes)
}

func (l *Ledger) append(ctx context.Context, q *db.Queries, family *Family, key Key, amounts ...int64) error {
	if !slices.ContainsFunc(amounts, func(amount int64) bool { return amount != 0 }) {
		return nil
	}
	if err := family.check(key, amounts); err != nil {
		return err
	}
	text, err := json.Marshal(amounts)
	if err != nil {
		return err
	}
	return q.AppendJournal(ctx, db.AppendJournalParams{ID: l.store.NewID(), Family: family.Name, Key0: key[0], Key1: key[1], Amounts: string(text)})
}

// drainJournal applies a family's journal, and returns how many rows changed.
func (l *Ledger) drainJournal(ctx context.Context, family *Family) (rows int64, _ error) {
	// An idle server should not take the write lock every second.
	if oldest, err := l.store.Read.OldestJournalEntry(ctx, family.Name); err != nil || oldest == 0 {
		return 0, err
	}
	for claimed := maxBatchKeys; claimed == maxBatchKeys; {
		changed, err := l.writeBack(ctx, family, func(ctx context.Context, q *db.Queries) ([]Delta, error) {
			entries, err := q.ClaimJournal(ctx, db.ClaimJournalParams{Family: family.Name, PageSize: maxBatchKeys})
			if claimed = len(entries); err != nil {
				return nil, err
			}
			return journalDeltas(entries)
		})
		if rows += changed; err != nil {
			return rows, err
		}
	}
	return rows, nil
}

func journalDeltas(entries []db.Journal) ([]Delta, error) {
	deltas := make([]Delta, len(entries))
	for i, entry := range entries {
		deltas[i].Key = Key{entry.Key0, entry.Key1}
		if err := json.Unmarshal([]byte(entry.Amounts), &deltas[i].Amounts); err != nil {
			return nil, err
		}
	}
	return deltas, nil
}
