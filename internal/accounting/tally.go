package accounting

import (
	"cmp"
	"slices"
)

// Key finds one row of a family. A family keyed by one id leaves the second zero.
type Key [2]int64

// Delta is a change to one row, with an amount for each field of its family.
type Delta struct {
	Key     Key     `json:"k"`
	Amounts []int64 `json:"a"`
}

// tally merges the deltas of one family by key.
type tally map[Key][]int64

func (t tally) add(family *Family, key Key, amounts []int64) {
	sums, known := t[key]
	if !known {
		t[key] = slices.Clone(amounts)
		return
	}
	for i, field := range family.Fields {
		if field.Latest {
			sums[i] = max(sums[i], amounts[i])
		} else {
			sums[i] += amounts[i]
		}
	}
}

// deltas are in key order, so that two transactions lock rows in the same order.
func (t tally) deltas() []Delta {
	deltas := make([]Delta, 0, len(t))
	for key, amounts := range t {
		deltas = append(deltas, Delta{key, amounts})
	}
	slices.SortFunc(deltas, func(a, b Delta) int {
		return cmp.Or(cmp.Compare(a.Key[0], b.Key[0]), cmp.Compare(a.Key[1], b.Key[1]))
	})
	return deltas
}
