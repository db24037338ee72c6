package accounting

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/larder-registry/larder/internal/store"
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

// drainJournal applies all that the journal holds now, and returns how many
// rows changed. Claiming an entry deletes it, so only one drain can have it.
func (ln *lane) drainJournal(ctx context.Context) (rows int64, _ error) {
	newest, err := ln.store.Read.NewestJournalEntry(ctx, ln.Name)
	if err != nil || newest == 0 {
		return 0, err
	}
	for {
		changed, err := ln.writeBack(ctx, func(ctx context.Context, q *db.Queries) ([]Delta, error) {
			entries, err := q.ClaimJournal(ctx, db.ClaimJournalParams{Family: ln.Name, PageSize: maxDeltas})
			if err != nil {
				return nil, err
			}
			return journalDeltas(entries)
		})
		if rows += changed; err != nil {
			return rows, err
		}
		// A short page proves nothing, since another drain may have taken part of it.
		if oldest, err := ln.store.Read.OldestJournalEntry(ctx, ln.Name); err != nil || oldest == 0 || oldest > newest {
			return rows, err
		}
	}
}

// watchJournal drains the journal if no job has done so in time.
func (ln *lane) watchJournal(ctx context.Context, now time.Time) error {
	oldest, err := ln.store.Read.OldestJournalEntry(ctx, ln.Name)
	if err != nil {
		return err
	}
	ln.meter.oldest.Store(oldest)
	if oldest == 0 || ln.buffer != nil && now.Sub(store.IDTime(oldest)) < ln.patience {
		return nil
	}
	if _, err := ln.drainJournal(ctx); err != nil {
		return err
	}
	ln.meter.oldest.Store(0)
	ln.fellBack()
	return nil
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
