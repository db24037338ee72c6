package accounting

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// result is what became of an emit.
type result int

const (
	emitted result = iota
	dropped
)

var resultLabels = [...]string{emitted: "ok", dropped: "dropped"}

// familyMeter holds one family's series, which all exist from the start.
type familyMeter struct {
	family *Family
	// results is indexed by result, then by field.
	results [len(resultLabels)][]prometheus.Counter
}

func newMeters(registerer prometheus.Registerer) map[*Family]*familyMeter {
	emits := promauto.With(registerer).NewCounterVec(prometheus.CounterOpts{
		Name: "larder_counter_emits_total",
		Help: "Increments emitted, by what became of them.",
	}, []string{"counter_family", "column", "result"})

	meters := map[*Family]*familyMeter{}
	for _, family := range Families {
		meter := &familyMeter{family: family}
		for r, label := range resultLabels {
			for _, field := range family.Fields {
				meter.results[r] = append(meter.results[r], emits.WithLabelValues(family.Name, field.Column, label))
			}
		}
		meters[family] = meter
	}
	return meters
}

// emits meters one emit under each column that it carries.
func (m *familyMeter) emits(r result, amounts []int64) {
	for i, counter := range m.results[r] {
		if amounts[i] != 0 {
			counter.Inc()
		}
	}
}

// lost meters merged deltas that will never be applied.
func (m *familyMeter) lost(deltas []Delta) {
	for _, delta := range deltas {
		for i, field := range m.family.Fields {
			amount := delta.Amounts[i]
			if field.Latest {
				amount = min(amount, 1)
			}
			m.results[dropped][i].Add(float64(amount))
		}
	}
}
