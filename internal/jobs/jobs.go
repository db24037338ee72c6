// Package jobs runs background work once for all nodes, on River.
//
// A job may run twice, late or not at all, so it must be safe to repeat and
// must never hold the only copy of anything.
package jobs

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/larder-registry/larder/internal/store"
)

const (
	restartPause = time.Second
	// stopTimeout bounds a stop while the database is away.
	stopTimeout = 3 * time.Second
)

// Runner is one node's part in the job queue. Register all work before [Runner.Run].
type Runner struct {
	driver riverdriver.Driver[*sql.Tx]
	config river.Config
	log    *slog.Logger
	runs   *prometheus.CounterVec
}

// Open brings River's tables up to date.
func Open(ctx context.Context, st *store.Store, log *slog.Logger, metrics prometheus.Registerer) (*Runner, error) {
	r := &Runner{
		driver: riversqlite.New(st.DB()),
		log:    log,
		config: river.Config{
			Logger: slog.New(quieten(log.Handler())), Workers: river.NewWorkers(), Queues: map[string]river.QueueConfig{},
			// A newer node's jobs wait for a node that knows them.
			FetchOnlyKnownKinds: true,
			// Polling is alike on both engines, and holds no connection for LISTEN.
			PollOnly: true,
		},
		runs: promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
			Name: "larder_jobs_total", Help: "Background jobs that this node ran, by outcome.",
		}, []string{"kind", "result"}),
	}
	if st.Shared() {
		r.driver = riverdatabasesql.New(st.DB())
	}
	migrator, err := rivermigrate.New(r.driver, &rivermigrate.Config{Logger: r.config.Logger})
	if err == nil {
		err = st.WithMigrationLock(ctx, func() error {
			_, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
			return err
		})
	}
	if err != nil {
		return nil, fmt.Errorf("migrate the job queue: %w", err)
	}
	return r, nil
}

// Run works on jobs, and stands for leader, until ctx ends. That cancels the
// jobs under way.
func (r *Runner) Run(ctx context.Context) {
	for ctx.Err() == nil {
		err := r.run(ctx)
		if err == nil || ctx.Err() != nil {
			return
		}
		r.config.Logger.Warn("jobs cannot start yet", "error", err)
		select {
		case <-ctx.Done():
		case <-time.After(restartPause):
		}
	}
}

func (r *Runner) run(ctx context.Context) error {
	if len(r.config.Queues) == 0 {
		return nil
	}
	client, err := river.NewClient(r.driver, &r.config)
	if err != nil {
		return err
	}
	if err := client.Start(ctx); err != nil {
		return err
	}
	<-ctx.Done()
	select {
	case <-client.Stopped():
	case <-time.After(stopTimeout):
	}
	return nil
}
