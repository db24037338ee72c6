// Package usage writes who pushed, pulled and deleted what, as JSON lines.
//
// No request waits for it. Events that the destination is too slow for are
// dropped and metered, so the counters, and not these lines, are the exact record.
package usage

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
)

const (
	queueLength = 16_384
	// maxWrite is about how many bytes go out at once.
	maxWrite     = 64 << 10
	closeTimeout = 5 * time.Second
)

// Name is what happened.
type Name string

// The events.
const (
	Pushed  Name = "artifact_pushed"
	Pulled  Name = "artifact_pulled"
	Deleted Name = "artifact_deleted"
)

// Event is one line.
type Event struct {
	Time       time.Time `json:"time"`
	Name       Name      `json:"event"`
	Namespace  string    `json:"namespace"`
	Repository string    `json:"repository"`
	Format     string    `json:"format"`
	Kind       string    `json:"kind"`
	Package    string    `json:"package"`
	Version    string    `json:"version"`
	// User is empty for an anonymous caller.
	User string `json:"user,omitzero"`
	// Only a pull has these.
	Delivery  string `json:"delivery,omitzero"`
	SizeBytes int64  `json:"size_bytes,omitzero"`
}

// Log is a destination for events. A nil one discards them.
type Log struct {
	queue            chan Event
	quit, done       chan struct{}
	written, dropped prometheus.Counter
	log              *slog.Logger
	warning          rate.Sometimes
}

// Open appends to a file or named pipe, or for "-" writes to standard output.
func Open(path string, log *slog.Logger, metrics prometheus.Registerer) (*Log, error) {
	if path == "-" {
		return New(os.Stdout, log, metrics), nil
	}
	// Opening a pipe only for writing would wait for its reader.
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return nil, fmt.Errorf("usage events: %w", err)
	}
	return New(file, log, metrics), nil
}

// New writes whole lines to out, and closes it in the end.
func New(out io.WriteCloser, log *slog.Logger, metrics prometheus.Registerer) *Log {
	events := promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "larder_usage_events_total", Help: "Usage events, by what became of them.",
	}, []string{"result"})
	l := &Log{
		queue: make(chan Event, queueLength), quit: make(chan struct{}), done: make(chan struct{}),
		written: events.WithLabelValues("written"), dropped: events.WithLabelValues("dropped"),
		log: log, warning: rate.Sometimes{Interval: time.Minute},
	}
	go func() {
		defer close(l.done)
		defer out.Close()
		l.copyTo(out)
	}()
	return l
}

// Emit queues an event under the present time.
func (l *Log) Emit(event Event) {
	if l == nil {
		return
	}
	event.Time = time.Now().UTC()
	select {
	case l.queue <- event:
	default:
		l.dropped.Inc()
	}
}

// Close writes what is queued, unless the destination hangs.
func (l *Log) Close() error {
	close(l.quit)
	select {
	case <-l.done:
	case <-time.After(closeTimeout):
		l.log.Warn("the last usage events were not written", "queued", len(l.queue))
	}
	return nil
}

func (l *Log) copyTo(out io.Writer) {
	for {
		select {
		case first := <-l.queue:
			l.write(out, first)
		case <-l.quit:
			for len(l.queue) > 0 {
				l.write(out, <-l.queue)
			}
			return
		}
	}
}

// write sends an event together with those that wait behind it.
func (l *Log) write(out io.Writer, first Event) {
	lines, count := appendLine(nil, first), 1.0
	for ; len(l.queue) > 0 && len(lines) < maxWrite; count++ {
		lines = appendLine(lines, <-l.queue)
	}
	if _, err := out.Write(lines); err != nil {
		l.dropped.Add(count)
		l.warning.Do(func() { l.log.Warn("usage events are being dropped", "error", err) })
		return
	}
	l.written.Add(count)
}

func appendLine(lines []byte, event Event) []byte {
	line, _ := json.Marshal(event, jsontext.AllowInvalidUTF8(true)) // Nothing else in an event can fail.
	return append(append(lines, line...), '\n')
}
