package accounting

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/larder-registry/larder/internal/store"
)

const (
	forgetInterval = 10 * time.Minute
	retryPause     = 250 * time.Millisecond
	// settleLimit is how long a drain waits for deliveries that are under way.
	settleLimit = 250 * time.Millisecond
)

// Options configure a [Ledger].
type Options struct {
	DrainInterval time.Duration
	// Reserve replaces [DefaultReserve].
	Reserve int
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Ledger is one node's part in the accounting.
type Ledger struct {
	store    *store.Store
	options  Options
	meters   map[*Family]*familyMeter
	emitters []*emitter
	lastUse  *emitter

	deliveriesBegun, deliveriesEnded atomic.Int64

	// turn is a lock that a context can give up on. It guards held.
	turn chan struct{}
	// held are the sealed batches that the database is not known to have recorded.
	held map[*Family][]Batch
}

// New returns a ledger, which applies nothing until [Ledger.Run] or [Ledger.Drain].
func New(st *store.Store, options Options) *Ledger {
	options.Reserve = cmp.Or(options.Reserve, DefaultReserve)
	l := &Ledger{store: st, options: options, meters: newMeters(options.Metrics), turn: make(chan struct{}, 1), held: map[*Family][]Batch{}}
	l.lastUse = l.newEmitter("last_use", VersionDownloads)
	return l
}

// BeginDelivery and EndDelivery bracket the sending and booking of a file. A
// client has the last byte a moment before its download is booked, and a drain
// that it asks for straight away must still include it.
func (l *Ledger) BeginDelivery() { l.deliveriesBegun.Add(1) }

// EndDelivery pairs with [Ledger.BeginDelivery].
func (l *Ledger) EndDelivery() { l.deliveriesEnded.Add(1) }

func (l *Ledger) settle() {
	begun, deadline := l.deliveriesBegun.Load(), time.Now().Add(settleLimit)
	for l.deliveriesEnded.Load() < begun && time.Now().Before(deadline) {
		time.Sleep(time.Millisecond)
	}
}

// DrainReport tells what a drain applied.
type DrainReport struct {
	Rows map[string]int64 `json:"rows" doc:"The rows that changed, by counter family."`
}

// Drain applies everything that was counted before the call.
func (l *Ledger) Drain(ctx context.Context) (DrainReport, error) {
	l.settle()
	return l.drain(ctx)
}

func (l *Ledger) drain(ctx context.Context) (DrainReport, error) {
	report := DrainReport{Rows: map[string]int64{}}
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return report, ctx.Err()
	}
	var failures []error
	for _, family := range Families {
		drain := l.drainOwn
		if family.Source == Journal {
			drain = l.drainJournal
		}
		rows, err := drain(ctx, family)
		report.Rows[family.Name], failures = rows, append(failures, err)
	}
	return report, errors.Join(failures...)
}

// drainOwn seals nothing while earlier batches are stuck, so that an outage
// costs memory by distinct keys and not by its length.
func (l *Ledger) drainOwn(ctx context.Context, family *Family) (int64, error) {
	earlier, err := l.applyHeld(ctx, family)
	if err != nil {
		return earlier, err
	}
	l.held[family] = l.seal(family)
	rows, err := l.applyHeld(ctx, family)
	return earlier + rows, err
}

func (l *Ledger) applyHeld(ctx context.Context, family *Family) (rows int64, _ error) {
	for ; len(l.held[family]) > 0; l.held[family] = l.held[family][1:] {
		changed, err := l.Apply(ctx, family, l.held[family][0])
		if rows += changed; err != nil {
			return rows, err
		}
	}
	return rows, nil
}

// Run drains at every interval until ctx ends.
func (l *Ledger) Run(ctx context.Context) {
	drains, forgets := time.Tick(l.options.DrainInterval), time.Tick(forgetInterval)
	for {
		var err error
		select {
		case <-ctx.Done():
			return
		case <-drains:
			_, err = l.drain(ctx)
		case <-forgets:
			err = l.forgetBatches(ctx, rememberedBatches, time.Now().Add(-rememberedFor))
		}
		if err != nil && ctx.Err() == nil {
			l.options.Log.Warn("counters are waiting for the database", "error", err)
		}
	}
}

// Flush is the last drain of a node that is stopping. It tries until ctx ends.
func (l *Ledger) Flush(ctx context.Context) error {
	for {
		_, err := l.Drain(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(retryPause):
		}
	}
}
