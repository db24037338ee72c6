package jobs

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// quiet passes on River's warnings and errors, each once a minute. In an outage
// River would repeat them at every poll.
type quiet struct {
	slog.Handler
	messages *sync.Map // A *rate.Sometimes for each message.
}

func quieten(handler slog.Handler) slog.Handler { return quiet{handler, &sync.Map{}} }

func (q quiet) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && q.Handler.Enabled(ctx, level)
}

func (q quiet) Handle(ctx context.Context, record slog.Record) (err error) {
	if ctx.Err() != nil {
		return nil // Stopping interrupts queries, which is no news.
	}
	ration, _ := q.messages.LoadOrStore(record.Message, &rate.Sometimes{Interval: time.Minute})
	ration.(*rate.Sometimes).Do(func() { err = q.Handler.Handle(ctx, record) })
	return err
}
