package cache

import "github.com/maypok86/otter/v2"

// table is the one instantiation of otter. The compiler would repeat all of
// otter for each type of key and value, in every package that can reach one,
// which takes many seconds and many megabytes each. So a table is keyed by
// hash, holds any entry, and is known to importers only as an interface.
type table interface {
	get(hash uint64) any
	set(hash uint64, entry any, weight uint32)
	// removeIf tests and removes in one step.
	removeIf(hash uint64, unwanted func(entry any) bool)
}

type slot struct {
	entry  any
	weight uint32
}

type otterTable struct{ slots *otter.Cache[uint64, slot] }

//go:noinline
func newTable(budget int64) table {
	return otterTable{otter.Must(&otter.Options[uint64, slot]{
		MaximumWeight: uint64(max(budget, 1)),
		Weigher:       func(_ uint64, s slot) uint32 { return s.weight },
	})}
}

func (t otterTable) get(hash uint64) any {
	s, _ := t.slots.GetIfPresent(hash)
	return s.entry
}

func (t otterTable) set(hash uint64, entry any, weight uint32) {
	t.slots.Set(hash, slot{entry, weight})
}

func (t otterTable) removeIf(hash uint64, unwanted func(any) bool) {
	t.slots.ComputeIfPresent(hash, func(s slot) (slot, otter.ComputeOp) {
		if unwanted(s.entry) {
			return s, otter.InvalidateOp
		}
		return s, otter.CancelOp
	})
}
