package upstream

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/larder-registry/larder/internal/fault"
)

const (
	// StaleWait is the longest that a caller who has a copy waits for a newer one.
	StaleWait = 2 * time.Second
	// An upstream is down after this many failures in a row, for this long after the last.
	failuresUntilDown = 3
	downFor           = 30 * time.Second
)

// Status is an upstream's state in one word.
type Status string

// The states of an upstream.
const (
	Unknown Status = "unknown"
	Up      Status = "up"
	Failing Status = "failing"
	Offline Status = "offline"
)

// Health is what this node has seen of an upstream.
type Health struct {
	Status        Status     `json:"status" enum:"unknown,up,failing,offline"`
	Error         string     `json:"error,omitempty" doc:"Why the last request failed, if it did."`
	LastSuccessAt *time.Time `json:"last_success_at"`
	LastFailureAt *time.Time `json:"last_failure_at"`
}

type health struct {
	offline bool

	mu                       sync.Mutex
	underWay                 int
	failures                 int
	lastError                error
	lastSuccess, lastFailure time.Time
	// silentSince is when we began to wait for any of the requests under way.
	silentSince time.Time
	pausedUntil time.Time
	pause       refusal
}

// begin admits a request, which [health.end] must follow. An upstream that
// fails quickly is always asked, so that its recovery shows at once.
func (h *health) begin() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.offline:
		return &refusal{kind: fault.Unavailable, reason: "it is switched offline, and this is not cached"}
	case time.Now().Before(h.pausedUntil):
		pause := h.pause
		pause.retryAfter = time.Until(h.pausedUntil)
		return &pause
	case h.underWay > 0 && h.failures >= failuresUntilDown && errors.Is(h.lastError, errSilent):
		return &refusal{kind: fault.Unavailable, reason: errSilent.Error()} // One request is enough to find out.
	}
	if h.underWay++; h.underWay == 1 {
		h.silentSince = time.Now()
	}
	return nil
}

func (h *health) end(err error, telling bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now().UTC()
	h.underWay--
	switch {
	case !telling, errors.Is(err, context.Canceled):
		return
	case isAnswer(err):
		h.failures, h.lastError, h.lastSuccess = 0, nil, now
	case errors.Is(err, errSilent) && h.lastSuccess.Before(now.Add(-StaleWait)):
		h.failures, h.lastError, h.lastFailure = h.failures+failuresUntilDown, err, now
	default:
		h.failures, h.lastError, h.lastFailure = h.failures+1, err, now
	}
	h.silentSince = now
	if r, ok := errors.AsType[*refusal](err); ok && r.retryAfter > 0 {
		h.pause, h.pausedUntil = *r, now.Add(r.retryAfter)
	}
}

// Down reports whether waiting for the upstream is known to be of no use.
func (e *Endpoint) Down() bool {
	h := e.health
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.offline || time.Now().Before(h.pausedUntil) ||
		h.failures >= failuresUntilDown && time.Since(h.lastFailure) < downFor ||
		h.underWay > 0 && time.Since(h.silentSince) >= StaleWait
}

// Stalled returns the error for a caller who has stopped waiting for the upstream.
func (e *Endpoint) Stalled() error {
	reason := errSilent.Error()
	if health := e.Health(); health.Status == Offline {
		reason = "it is switched offline"
	} else if health.Error != "" {
		reason = health.Error
	}
	return e.explain(&refusal{kind: fault.Unavailable, reason: reason})
}

// Health reports on the requests that this node has made.
func (e *Endpoint) Health() Health {
	h := e.health
	h.mu.Lock()
	defer h.mu.Unlock()
	report := Health{Status: Unknown}
	if !h.lastSuccess.IsZero() {
		report.Status, report.LastSuccessAt = Up, new(h.lastSuccess)
	}
	if !h.lastFailure.IsZero() {
		report.LastFailureAt = new(h.lastFailure)
	}
	if h.lastError != nil {
		report.Status, report.Error = Failing, h.lastError.Error()
	}
	if h.offline {
		report.Status = Offline
	}
	return report
}
