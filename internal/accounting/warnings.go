package accounting

import (
	"log/slog"
	"sync"
	"time"
)

const warningInterval = time.Minute

// reason is why a family warns.
type reason int

const (
	emitShed reason = iota
	emitInvalid
	emitPanicked
	redisAway
	databaseAway
	chunkBailed
	batchTooOld
	batchUnreadable
	drifted
)

var reasons = [...]struct{ name, message string }{
	emitShed:        {"shed", "counts are lost: an emit site is past its reserve"},
	emitInvalid:     {"invalid", "counts are lost: an emit was invalid"},
	emitPanicked:    {"panicked", "counts are lost: an emit panicked"},
	redisAway:       {"redis", "counts go round Redis, which failed"},
	databaseAway:    {"database", "counts are waiting for the database"},
	chunkBailed:     {"bailed", "a drain job failed; the next tick repeats it"},
	batchTooOld:     {"too_old", "a batch was dropped: it is older than the record of applied ones"},
	batchUnreadable: {"unreadable", "a batch in Redis was unreadable, and is left to its node"},
	drifted:         {"drift", "a recount repaired drift"},
}

// warning gathers the occurrences of one reason in one family.
type warning struct {
	mu       sync.Mutex
	count    int64
	cause    error
	loggedAt time.Time
}

// warn only counts, so it may be called on a request's path.
func (m *meter) warn(r reason, cause error) {
	w := &m.warnings[r]
	w.mu.Lock()
	defer w.mu.Unlock()
	w.count, w.cause = w.count+1, cause
}

// take returns what has gathered, unless it is too soon to speak again.
func (w *warning) take(now time.Time) (count int64, cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.count == 0 || now.Sub(w.loggedAt) < warningInterval {
		return 0, nil
	}
	count, w.count, w.loggedAt = w.count, 0, now
	return count, w.cause
}

func (l *Ledger) logWarnings(now time.Time) {
	for _, family := range Families {
		for r, reason := range reasons {
			count, cause := l.lanes[family].meter.warnings[r].take(now)
			if count == 0 {
				continue
			}
			log := l.options.Log.With("counter_family", family.Name, "reason", reason.name)
			if cause != nil {
				log = log.With("error", cause)
			}
			log.Warn(reason.message, slog.Int64("suppressed", count-1))
		}
	}
}
