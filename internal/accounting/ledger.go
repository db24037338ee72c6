package accounting

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

const (
	sealInterval    = time.Second
	backlogInterval = time.Minute
	retryPause      = 250 * time.Millisecond
	// settleLimit is how long a drain waits for deliveries that are under way.
	settleLimit = 250 * time.Millisecond
)

// Options configure a [Ledger]. Only Log and Metrics have no default.
type Options struct {
	RedisURL               string
	DrainInterval          time.Duration
	ReconciliationInterval time.Duration
	Reserve                int
	Log                    *slog.Logger
	Metrics                prometheus.Registerer
}

// Ledger is one node's part in the accounting.
type Ledger struct {
	*route
	options       Options
	lanes         map[*Family]*lane
	lastUse       *emitter
	unknownChunks prometheus.Counter

	deliveriesBegun, deliveriesEnded atomic.Int64
}

// Open returns a ledger, which applies nothing until [Ledger.Run] or [Ledger.Drain].
func Open(ctx context.Context, st *store.Store, o Options) (*Ledger, error) {
	r := &route{store: st, shards: 1, reserve: cmp.Or(o.Reserve, DefaultReserve)}
	if o.RedisURL != "" {
		var installation int64
		err := st.Write(ctx, func(ctx context.Context, q *db.Queries) (err error) {
			installation, err = q.NameInstallation(ctx, st.NewID())
			return err
		})
		if err != nil {
			return nil, err
		}
		if r.buffer, err = newBuffer(o.RedisURL, installation); err != nil {
			return nil, err
		}
		o.DrainInterval = cmp.Or(o.DrainInterval, 5*time.Second)
		r.shards, r.patience = bufferShards, 3*o.DrainInterval
	}
	o.DrainInterval = cmp.Or(o.DrainInterval, time.Second)
	o.ReconciliationInterval = cmp.Or(o.ReconciliationInterval, 24*time.Hour)

	series := newSeries(o.Metrics)
	l := &Ledger{route: r, options: o, lanes: map[*Family]*lane{}, unknownChunks: series.bailed.WithLabelValues("unknown")}
	for _, family := range Families {
		l.lanes[family] = &lane{Family: family, route: r, meter: series.meter(family), turn: semaphore.NewWeighted(1)}
	}
	l.lastUse = l.lanes[VersionDownloads].newEmitter()
	return l, nil
}

// Close logs the last warnings and disconnects from Redis.
func (l *Ledger) Close() error {
	l.logWarnings(time.Now().Add(warningInterval))
	if l.buffer == nil {
		return nil
	}
	return l.buffer.client.Close()
}

// Run moves counts along until ctx ends. Follow it with [Ledger.Flush].
func (l *Ledger) Run(ctx context.Context) {
	var loops sync.WaitGroup
	every := func(interval time.Duration, work func()) {
		loops.Go(func() {
			for ticks := time.Tick(interval); ; {
				select {
				case <-ticks:
					work()
				case <-ctx.Done():
					return
				}
			}
		})
	}
	interval := l.options.DrainInterval
	if l.buffer != nil {
		interval = min(interval, sealInterval)
	}
	for _, ln := range l.lanes {
		every(interval, func() {
			if err := ln.step(ctx, time.Now()); err != nil && ctx.Err() == nil {
				ln.meter.warn(databaseAway, err)
			}
		})
	}
	every(time.Second, func() { l.logWarnings(time.Now()) })
	every(min(backlogInterval, l.options.ReconciliationInterval), func() { l.measureBacklog(ctx, time.Now()) })
	loops.Wait()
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
	Rows             map[string]int64 `json:"rows" doc:"The rows that changed, by counter family."`
	RedisUnreachable bool             `json:"redis_unreachable,omitzero" doc:"This node's counts were applied, but not those that other nodes left in Redis."`
}

// Drain applies all that this node has counted, and all that is in Redis.
func (l *Ledger) Drain(ctx context.Context) (DrainReport, error) {
	l.settle()
	report := DrainReport{Rows: map[string]int64{}}
	var mu sync.Mutex
	err := l.eachLane(func(ln *lane) error {
		shared, err := ln.drainShared(ctx)
		unreachable := errors.Is(err, errBuffer)
		if unreachable {
			ln.meter.warn(redisAway, err)
		} else if err != nil {
			return err
		}
		own, err := ln.drainOwn(ctx)
		mu.Lock()
		defer mu.Unlock()
		report.Rows[ln.Name], report.RedisUnreachable = shared+own, report.RedisUnreachable || unreachable
		return err
	})
	return report, err
}

// Flush is the last act of a node that is stopping. It tries, until ctx ends,
// to leave its downloads with the database or, failing that, with Redis.
func (l *Ledger) Flush(ctx context.Context) error {
	l.settle()
	return l.eachLane(func(ln *lane) error {
		for {
			_, err := ln.drainOwn(ctx)
			// The journal keeps until any node drains it.
			if err == nil || ln.Source == Journal {
				return nil
			}
			ln.meter.warn(databaseAway, err)
			if ln.buffer != nil && ln.handOver(ctx) == nil {
				return nil
			}
			select {
			case <-ctx.Done():
				return err
			case <-time.After(retryPause):
			}
		}
	})
}

func (l *Ledger) eachLane(work func(*lane) error) error {
	failures := make([]error, len(Families))
	var lanes sync.WaitGroup
	for i, family := range Families {
		lanes.Go(func() { failures[i] = work(l.lanes[family]) })
	}
	lanes.Wait()
	return errors.Join(failures...)
}
