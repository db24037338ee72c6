package accounting

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/larder-registry/larder/internal/store"
)

// result is what became of an emit.
type result int

const (
	emitted result = iota
	dropped
	panicked
)

var resultLabels = [...]string{emitted: "ok", dropped: "dropped", panicked: "panicked"}

const familyLabel = "counter_family"

// series are the metrics of all families.
type series struct {
	with                                  promauto.Factory
	emits, rows, bailed, fallbacks, drift *prometheus.CounterVec
	backlog                               *prometheus.GaugeVec
}

func newSeries(registerer prometheus.Registerer) *series {
	with := promauto.With(registerer)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append([]string{familyLabel}, labels...))
	}
	return &series{
		with:      with,
		emits:     counter("larder_counter_emits_total", "Increments emitted, by what became of them.", "column", "result"),
		rows:      counter("larder_counter_rows_written_total", "Rows that this node's write-backs changed."),
		bailed:    counter("larder_counter_drain_chunk_bailed_total", "Drain jobs that left their shard to the next tick."),
		fallbacks: counter("larder_counter_fallbacks_total", "Write-backs that this node did in place of Redis and the jobs."),
		drift:     counter("larder_counter_reconciliation_drift_total", "Columns that a recount had to repair.", "column"),
		backlog: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "larder_counter_reconciliation_backlog", Help: "Scopes that have gone two intervals without a recount.",
		}, []string{familyLabel}),
	}
}

// meter holds one family's series, which all exist from the start, and its warnings.
type meter struct {
	family *Family
	// results is indexed by result, then by field.
	results                 [len(resultLabels)][]prometheus.Counter
	rows, bailed, fallbacks prometheus.Counter
	drift                   []prometheus.Counter
	backlog                 prometheus.Gauge
	// oldest is the id of the oldest unapplied batch or journal entry, or zero.
	oldest   atomic.Int64
	warnings [len(reasons)]warning
}

func (s *series) meter(f *Family) *meter {
	m := &meter{
		family: f, rows: s.rows.WithLabelValues(f.Name), bailed: s.bailed.WithLabelValues(f.Name), fallbacks: s.fallbacks.WithLabelValues(f.Name),
	}
	for _, field := range f.Fields {
		for r, label := range resultLabels {
			m.results[r] = append(m.results[r], s.emits.WithLabelValues(f.Name, field.Column, label))
		}
		if f.recount != nil && !field.Latest {
			m.drift = append(m.drift, s.drift.WithLabelValues(f.Name, field.Column))
		}
	}
	if f.recount != nil {
		m.backlog = s.backlog.WithLabelValues(f.Name)
	}
	s.with.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "larder_counter_oldest_unapplied_seconds", Help: "Age of the oldest delta that this node is waiting on.",
		ConstLabels: prometheus.Labels{familyLabel: f.Name},
	}, m.oldestAge)
	return m
}

func (m *meter) oldestAge() float64 {
	if id := m.oldest.Load(); id != 0 {
		return max(0, time.Since(store.IDTime(id)).Seconds())
	}
	return 0
}

// emits meters one emit under each column that it carries.
func (m *meter) emits(r result, amounts []int64) {
	for i, counter := range m.results[r] {
		if i < len(amounts) && amounts[i] != 0 {
			counter.Inc()
		}
	}
}

// lost meters merged deltas that will never be applied.
func (m *meter) lost(deltas []Delta) {
	for _, delta := range deltas {
		for i, field := range m.family.Fields {
			amount := max(delta.Amounts[i], 0)
			if field.Latest {
				amount = min(amount, 1)
			}
			m.results[dropped][i].Add(float64(amount))
		}
	}
}
