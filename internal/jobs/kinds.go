package jobs

import (
	"context"
	"database/sql"
	"time"

	"github.com/riverqueue/river"
)

// A queue has workers of its own, so that a long task never holds up a quick job.
type queue struct {
	name     string
	config   river.QueueConfig
	timeout  time.Duration
	attempts int
}

var (
	tasks = queue{name: "tasks", config: river.QueueConfig{MaxWorkers: 2}, timeout: 6 * time.Hour, attempts: 5}
	// The next tick is a quick job's retry.
	quick = queue{name: "quick", config: river.QueueConfig{MaxWorkers: 4, FetchPollInterval: 200 * time.Millisecond}, timeout: time.Minute, attempts: 1}
)

// Every runs a task on one node, once in each period, however often nodes
// restart. Periods are aligned to UTC, and the current one is made up for at
// the start. River forgets a run after a day, so a new leader may repeat that of a
// longer period. A failed task is logged and tried again.
func (r *Runner) Every(kind string, period time.Duration, task func(context.Context) error) {
	register(r, tasks, kind, func(ctx context.Context, _ struct{}) error {
		err := task(ctx)
		if err != nil && ctx.Err() == nil {
			r.log.Warn("a task failed", "kind", kind, "error", err)
		}
		return err
	})
	period = max(period, time.Second) // River tells no shorter periods apart.
	r.schedule(tasks, kind, aligned(period), river.UniqueOpts{ByPeriod: period})
}

// Tick runs a quick job on one node at every interval. Ticks know nothing of
// each other, so one that a killed node left running holds up no other.
func (r *Runner) Tick(kind string, interval time.Duration, tick func(context.Context) error) {
	register(r, quick, kind, func(ctx context.Context, _ struct{}) error { return tick(ctx) })
	r.schedule(quick, kind, river.PeriodicInterval(interval), river.UniqueOpts{})
}

// Define registers a kind of quick job, which is tried once. It returns the
// function with which another job enqueues one for each input.
func Define[In any](r *Runner, kind string, work func(context.Context, In) error) (enqueue func(context.Context, []In) error) {
	register(r, quick, kind, work)
	return func(ctx context.Context, inputs []In) error {
		if len(inputs) == 0 {
			return nil
		}
		params := make([]river.InsertManyParams, len(inputs))
		for i, input := range inputs {
			params[i] = river.InsertManyParams{Args: args[In]{kind, input}, InsertOpts: quick.insertOpts(river.UniqueOpts{})}
		}
		_, err := river.ClientFromContext[*sql.Tx](ctx).InsertMany(ctx, params)
		return err
	}
}

func (q queue) insertOpts(unique river.UniqueOpts) *river.InsertOpts {
	return &river.InsertOpts{Queue: q.name, MaxAttempts: q.attempts, UniqueOpts: unique}
}

func (r *Runner) schedule(q queue, kind string, when river.PeriodicSchedule, unique river.UniqueOpts) {
	r.config.PeriodicJobs = append(r.config.PeriodicJobs, river.NewPeriodicJob(when,
		func() (river.JobArgs, *river.InsertOpts) { return args[struct{}]{kind: kind}, q.insertOpts(unique) },
		&river.PeriodicJobOpts{RunOnStart: true}))
}

// aligned is a schedule that a change of leader does not shift.
type aligned time.Duration

func (period aligned) Next(now time.Time) time.Time {
	return now.Truncate(time.Duration(period)).Add(time.Duration(period))
}

type args[In any] struct {
	kind  string
	Input In `json:"input,omitzero"`
}

func (a args[In]) Kind() string { return a.kind }

type worker[In any] struct {
	river.WorkerDefaults[args[In]]
	timeout time.Duration
	work    func(context.Context, In) error
}

func (w worker[In]) Timeout(*river.Job[args[In]]) time.Duration { return w.timeout }

func (w worker[In]) Work(ctx context.Context, job *river.Job[args[In]]) error {
	return w.work(ctx, job.Args.Input)
}

func register[In any](r *Runner, q queue, kind string, work func(context.Context, In) error) {
	succeeded, failed := r.runs.WithLabelValues(kind, "ok"), r.runs.WithLabelValues(kind, "failed")
	r.config.Queues[q.name] = q.config
	river.AddWorkerArgs(r.config.Workers, args[In]{kind: kind}, worker[In]{timeout: q.timeout, work: func(ctx context.Context, input In) error {
		outcome := failed // Also after a panic, which River recovers.
		defer func() { outcome.Inc() }()
		err := work(ctx, input)
		if err == nil {
			outcome = succeeded
		}
		return err
	}})
}
