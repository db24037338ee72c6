package accounting

import "slices"

// maxBatchKeys keeps each write-back short, since SQLite's other writers wait for it.
const maxBatchKeys = 2_000

// Batch is an immutable set of deltas. Its id is what makes it apply only once.
type Batch struct {
	ID     int64
	Deltas []Delta
}

// seal turns all that has been emitted for a family into batches.
func (l *Ledger) seal(family *Family) []Batch {
	merged := tally{}
	for _, e := range l.emitters {
		if e.family == family {
			for key, amounts := range e.take() {
				merged.add(family, key, amounts)
			}
		}
	}
	var batches []Batch
	for deltas := range slices.Chunk(merged.deltas(), maxBatchKeys) {
		batches = append(batches, Batch{ID: l.store.NewID(), Deltas: deltas})
	}
	return batches
}
