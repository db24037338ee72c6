package upstream

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/larder-registry/larder/internal/fault"
)

// maxPause bounds how long a Retry-After keeps us from an upstream.
const maxPause = 10 * time.Minute

// refusal is an answer that is not the one asked for, or our own decision not to ask.
type refusal struct {
	kind       fault.Kind
	reason     string
	retryAfter time.Duration
	cause      error
}

func (r *refusal) Error() string { return r.reason }

// judge returns a *refusal, and closes the body, unless the answer can be used.
func judge(response *http.Response, req Request) error {
	status := response.StatusCode
	if status == http.StatusOK || status == http.StatusNotModified && req.Unless != (Validators{}) {
		return nil
	}
	dismiss(response)
	r := &refusal{kind: fault.BadGateway, reason: fmt.Sprintf("it answered %d %s", status, http.StatusText(status))}
	switch status {
	case http.StatusNotFound, http.StatusGone:
		r.kind = fault.NotFound
	case http.StatusMethodNotAllowed, http.StatusNotImplemented:
		if req.Method != "" || req.Optional {
			r.kind = fault.Unsupported
		}
	case http.StatusBadRequest, http.StatusNotAcceptable:
		if req.Optional {
			r.kind = fault.Unsupported
		}
	case http.StatusUnauthorized, http.StatusForbidden:
		r.reason += "; check the repository's credentials"
		if req.DeniedMeansAbsent && strings.Contains(response.Header.Get("WWW-Authenticate"), "insufficient_scope") {
			r.kind, r.cause = fault.NotFound, ErrMaybeAbsent
		}
	case http.StatusTooManyRequests:
		r.kind, r.retryAfter = fault.Throttled, retryAfter(response.Header)
	case http.StatusServiceUnavailable:
		r.kind, r.retryAfter = fault.Unavailable, retryAfter(response.Header)
	}
	return r
}

func retryAfter(header http.Header) time.Duration {
	var wait time.Duration
	if seconds, err := strconv.ParseInt(header.Get("Retry-After"), 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		wait = time.Until(at)
	}
	return min(max(wait, 0), maxPause)
}

// isAnswer reports whether err is a working upstream's word, not a failure.
func isAnswer(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	return err == nil || ok && (r.kind == fault.NotFound || r.kind == fault.Unsupported)
}

// explain words err for the client of the remote repository.
func (e *Endpoint) explain(err error) error {
	r, ok := errors.AsType[*refusal](err)
	if !ok {
		r = &refusal{kind: fault.BadGateway, reason: err.Error()}
	}
	if r.kind == fault.NotFound {
		return fault.NotFound.Because(r.cause, "the upstream of %s does not have it", e.name)
	}
	return &fault.Error{Kind: r.kind, RetryAfter: r.retryAfter, Message: fmt.Sprintf("the upstream of %s failed: %s", e.name, r.reason)}
}
