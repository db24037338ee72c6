// Package lifecycle is the upkeep of storage: it purges the trash, applies
// retention, collects garbage and verifies what is stored.
//
// It chooses what is due and sets the pace. The registry's [registry.Steward]
// makes every change to a package. All of it runs in short transactions beside
// the traffic, may run on several nodes at once, and may be cut off anywhere.
package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/larder-registry/larder/internal/accounting"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/jobs"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/store"
)

const (
	step        = registry.StepSize
	maxProblems = 100
)

// Options are the parts and settings of a [Service].
type Options struct {
	Store    *store.Store
	Blobs    blob.Store
	Registry *registry.Registry
	Auth     *auth.Service
	Ledger   *accounting.Ledger
	Log      *slog.Logger
	Metrics  prometheus.Registerer

	// Interval is how often retention and collection run by themselves.
	Interval time.Duration
	// AuditRetention is zero to keep the audit log for good.
	AuditRetention time.Duration
	// BackupRunning reports whether a backup is copying objects.
	BackupRunning func() (bool, error)
}

// Service runs the upkeep. Its methods check no permission unless they take a caller.
type Service struct {
	Options
	guard guard

	// turn lets one collection at a time run on this node.
	turn           chan struct{}
	collectedBytes prometheus.Counter
	problems       prometheus.Counter
}

// New returns a service, and registers its jobs.
func New(o Options, runner *jobs.Runner) *Service {
	metrics := promauto.With(o.Metrics)
	s := &Service{
		Options: o, turn: make(chan struct{}, 1),
		guard: guard{o.Store, o.Blobs, metrics.NewGauge(prometheus.GaugeOpts{
			Name: "larder_gc_refusing", Help: "1 while collection refuses to run, because the blob store does not match the database.",
		})},
		collectedBytes: metrics.NewCounter(prometheus.CounterOpts{Name: "larder_gc_collected_bytes_total", Help: "Bytes of the blobs that this node collected."}),
		problems:       metrics.NewCounter(prometheus.CounterOpts{Name: "larder_upkeep_problems_total", Help: "Records and objects that upkeep skipped, or found damaged."}),
	}
	if o.Interval > 0 {
		runner.Every("upkeep", o.Interval, s.upkeep)
	}
	return s
}

func (s *Service) upkeep(ctx context.Context) error {
	// To a database from last week, every version looks unused.
	if err := s.guard.advance(ctx); errors.Is(err, ErrForeignStore) {
		s.Log.Error("retention and collection are stopped", "error", err)
		return nil
	} else if err != nil {
		return err
	}
	_, retainErr := s.Retain(ctx, false)
	_, collectErr := s.Collect(ctx, CollectOptions{})
	return errors.Join(retainErr, collectErr)
}

// Problems is what a run had to skip. The next run tries it again.
type Problems struct {
	Problems []string `json:"problems" doc:"What had to be skipped, up to 100. The next run tries again."`
}

// skip reports a failure that is to stop nothing else, and returns an error
// only if the run itself has been ended.
func (s *Service) skip(ctx context.Context, report *Problems, what string, err error) error {
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	s.problems.Inc()
	if len(report.Problems) < maxProblems {
		s.Log.Warn("upkeep skipped something", "what", what, "error", err)
		report.Problems = append(report.Problems, fmt.Sprintf("%s: %v", what, err))
	}
	return nil
}

// paced repeats a step until it has no more to do. It rests for as long as each
// took, which leaves the database and the processors to the traffic half the time.
func paced(ctx context.Context, step func() (more bool, _ error)) error {
	for {
		began := time.Now()
		more, err := step()
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Since(began)):
		}
		if !more {
			return nil
		}
	}
}
