package app

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/larder-registry/larder/internal/accounting"
	"github.com/larder-registry/larder/internal/units"
	"github.com/larder-registry/larder/internal/usage"
)

// Counting is the settings of the counters and usage events.
type Counting struct {
	RedisURL               string         `placeholder:"URL" help:"redis://… or rediss://… for a counter buffer that all nodes share."`
	DrainInterval          units.Duration `placeholder:"DURATION" help:"How often counters reach the database (default: 1s; 5s with Redis)."`
	ReconciliationInterval units.Duration `default:"24h" help:"How often sizes are recounted."`
	CounterReserve         int            `default:"250000" help:"Distinct counters that each emit site may hold while the database is away."`
	UsageEvents            string         `placeholder:"FILE" help:"File or named pipe for a JSON line on each push, pull and delete; - is standard output."`
}

func (c *Counting) clean() error {
	c.RedisURL, c.UsageEvents = strings.TrimSpace(c.RedisURL), strings.TrimSpace(c.UsageEvents)
	switch {
	case time.Duration(c.ReconciliationInterval) < time.Second:
		return errors.New("--reconciliation-interval must be at least 1s")
	case c.CounterReserve < 1:
		return errors.New("--counter-reserve must be at least 1")
	case c.RedisURL == "":
		return nil
	}
	if err := accounting.CheckRedisURL(c.RedisURL); err != nil {
		return fmt.Errorf("--redis-url must be like redis://:PASSWORD@HOST:6379/0: %w", err)
	}
	return nil
}

// openCounting follows the store and the jobs.
func (a *App) openCounting(ctx context.Context, metrics prometheus.Registerer) (err error) {
	c := a.config.Counting
	a.ledger, err = accounting.Open(ctx, a.Store, accounting.Options{
		RedisURL: c.RedisURL, Reserve: c.CounterReserve, Log: a.log, Metrics: metrics,
		DrainInterval: time.Duration(c.DrainInterval), ReconciliationInterval: time.Duration(c.ReconciliationInterval),
	})
	if err != nil {
		return err
	}
	a.closers = append(a.closers, a.ledger.Close)
	a.ledger.Schedule(a.jobs)

	if c.UsageEvents != "" {
		if a.usage, err = usage.Open(c.UsageEvents, a.log, metrics); err != nil {
			return err
		}
		a.closers = append(a.closers, a.usage.Close)
	}
	return nil
}
