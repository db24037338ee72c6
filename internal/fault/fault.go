// Package fault names the few kinds of error that callers act on, and keeps
// what a client may be told apart from what only the log may hold.
package fault

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Kind is a class of failure, numbered as its HTTP status. It works as the
// target of [errors.Is].
type Kind int

// The kinds of failure.
const (
	Invalid         Kind = http.StatusBadRequest
	Unauthenticated Kind = http.StatusUnauthorized
	Forbidden       Kind = http.StatusForbidden
	NotFound        Kind = http.StatusNotFound
	Unsupported     Kind = http.StatusMethodNotAllowed
	Stalled         Kind = http.StatusRequestTimeout
	Conflict        Kind = http.StatusConflict
	TooLarge        Kind = http.StatusRequestEntityTooLarge
	OutOfRange      Kind = http.StatusRequestedRangeNotSatisfiable
	Throttled       Kind = http.StatusTooManyRequests
	Internal        Kind = http.StatusInternalServerError
	BadGateway      Kind = http.StatusBadGateway
	Unavailable     Kind = http.StatusServiceUnavailable
	NoSpace         Kind = http.StatusInsufficientStorage
)

func (k Kind) Error() string { return strings.ToLower(http.StatusText(int(k))) }

// Errorf returns an error of this kind, whose message is fit for a client.
func (k Kind) Errorf(format string, args ...any) error {
	return &Error{Kind: k, Message: fmt.Sprintf(format, args...)}
}

// Because is like [Kind.Errorf], and keeps cause for the log and for [errors.Is].
func (k Kind) Because(cause error, format string, args ...any) error {
	return &Error{Kind: k, Message: fmt.Sprintf(format, args...), cause: cause}
}

// Error is a failure as a client sees it.
type Error struct {
	Kind    Kind
	Message string
	// RetryAfter, if it is known, is when trying again makes sense.
	RetryAfter time.Duration
	cause      error
}

func (e *Error) Error() string {
	if e.cause == nil {
		return e.Message
	}
	return e.Message + ": " + e.cause.Error()
}

// Is reports whether target is the error's kind.
func (e *Error) Is(target error) bool { return target == e.Kind }

func (e *Error) Unwrap() error { return e.cause }

// Of returns what a client may know of err. An error that no [Kind] made may
// hold paths or SQL, so it gets a general message.
func Of(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	switch {
	case IsFull(err):
		return &Error{Kind: NoSpace, Message: "the server's disk is full"}
	case IsDisk(err):
		return &Error{Kind: Internal, Message: "the server cannot read or write its disk; its log has the cause under this request's id"}
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return &Error{Kind: Unavailable, Message: "the server has too many files open; try again shortly"}
	case isOutage(err):
		return &Error{Kind: Unavailable, Message: "the server cannot reach its database or storage; try again shortly"}
	default:
		return &Error{Kind: Internal, Message: "internal error; the server's log has the cause under this request's id"}
	}
}

func isOutage(err error) bool {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return true
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		// A lost connection, no resources, a shutdown, a standby, a transaction that stood idle.
		return slices.ContainsFunc([]string{"08", "53", "57", "25006", "25P03"}, func(class string) bool {
			return strings.HasPrefix(refusal.Code, class)
		})
	}
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, driver.ErrBadConn) || errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}
