package accounting

import (
	"context"
	"fmt"
	"time"

	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// scope is one row of a recounted family, as one snapshot saw it.
//
// In every snapshot, column + journal = rows: a write moves the last two
// together, and a drain the first two. So any drift stays the same while they
// go on, and can be added to the column later, with no lock held in between.
type scope struct {
	id           int64
	key          Key
	name         string
	reconciledAt db.Time
	// stored and counted have one number for each of the family's first fields.
	stored, counted []int64
}

// Drift is a column that disagreed with the rows, and has been repaired.
type Drift struct {
	Family  string `json:"family"`
	Scope   string `json:"scope" doc:"The namespace, or namespace/repository."`
	Column  string `json:"column"`
	Stored  int64  `json:"stored"`
	Counted int64  `json:"counted"`
}

// ReconcileReport tells what a reconciliation found.
type ReconcileReport struct {
	Scopes int     `json:"scopes" doc:"The namespaces and repositories recounted."`
	Drift  []Drift `json:"drift"`
}

// Reconcile recounts sizes and artifact counts from rows, one scope at a time,
// and repairs those that have drifted. Downloads cannot be recounted.
func (l *Ledger) Reconcile(ctx context.Context) (ReconcileReport, error) {
	report := ReconcileReport{Drift: []Drift{}}
	for _, family := range Families {
		if family.recount == nil {
			continue
		}
		if err := l.lanes[family].reconcile(ctx, &report); err != nil {
			return report, fmt.Errorf("reconcile %s: %w", family.Name, err)
		}
	}
	l.measureBacklog(ctx, time.Now())
	return report, nil
}

func (ln *lane) reconcile(ctx context.Context, report *ReconcileReport) error {
	if _, err := ln.drainJournal(ctx); err != nil {
		return err
	}
	for afterID := int64(0); ; {
		s, err := ln.snapshot(ctx, afterID)
		if store.IsMissing(err) {
			return nil
		} else if err != nil {
			return err
		}
		drift, won, err := ln.rebase(ctx, s)
		if err != nil {
			return err
		}
		if won {
			afterID, report.Scopes, report.Drift = s.id, report.Scopes+1, append(report.Drift, drift...)
		}
	}
}

// snapshot recounts the next scope. What is still in the journal counts as stored.
func (ln *lane) snapshot(ctx context.Context, afterID int64) (s scope, _ error) {
	err := ln.store.Snapshot(ctx, func(ctx context.Context, q *db.Queries) (err error) {
		if s, err = ln.recount(ctx, q, afterID); err != nil {
			return err
		}
		entries, err := q.PendingJournal(ctx, db.PendingJournalParams{Family: ln.Name, Key0: s.key[0], Key1: s.key[1]})
		if err != nil {
			return err
		}
		pending, err := journalDeltas(entries)
		for _, delta := range pending {
			for i := range s.stored {
				s.stored[i] += delta.Amounts[i]
			}
		}
		return err
	})
	return s, err
}

// rebase adds a snapshot's drift to the columns. It loses, and changes nothing,
// if another recount has been at the scope since, whose repair it would repeat.
func (ln *lane) rebase(ctx context.Context, s scope) (found []Drift, won bool, _ error) {
	drift := make([]int64, len(s.stored))
	for i := range drift {
		drift[i] = s.counted[i] - s.stored[i]
	}
	err := ln.store.Write(ctx, func(ctx context.Context, q *db.Queries) error {
		rows, err := ln.repair(ctx, q, s, drift, max(db.Now(), s.reconciledAt+1))
		won = rows == 1
		return err
	})
	if err != nil || !won {
		return nil, false, err
	}
	for i, amount := range drift {
		if amount != 0 {
			d := Drift{ln.Name, s.name, ln.Fields[i].Column, s.stored[i], s.counted[i]}
			found = append(found, d)
			ln.meter.drift[i].Inc()
			ln.meter.warn(drifted, fmt.Errorf("%s of %s was %d, not %d", d.Column, d.Scope, d.Stored, d.Counted))
		}
	}
	return found, true, nil
}

// measureBacklog keeps the last figure while the database is away.
func (l *Ledger) measureBacklog(ctx context.Context, now time.Time) {
	before := db.At(now.Add(-2 * l.options.ReconciliationInterval))
	for _, ln := range l.lanes {
		if ln.overdue == nil {
			continue
		}
		if scopes, err := ln.overdue(l.store.Read, ctx, before); err == nil {
			ln.meter.backlog.Set(float64(scopes))
		}
	}
}
