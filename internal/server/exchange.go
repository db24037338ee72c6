package server

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/httpx"
)

// exchange is the response writer that handlers get, and what is known of their request.
type exchange struct {
	httpx.Recorder
	conn  *patientConn // Nil under TLS.
	id    [1]string
	path  []string
	began time.Time
	err   error
}

// RecordError implements [httpx.ErrorRecorder].
func (x *exchange) RecordError(err error) { x.err = err }

// ReadFrom notes why a file broke off, which [http.ServeContent] keeps to itself.
func (x *exchange) ReadFrom(source io.Reader) (int64, error) {
	n, err := x.Recorder.ReadFrom(source)
	if err != nil {
		x.err = err
	}
	return n, err
}

// failed reports whether the server is to blame for the outcome.
func (x *exchange) failed() bool {
	return x.Status >= http.StatusInternalServerError || x.err != nil && fault.IsDisk(x.err)
}

func (x *exchange) recordPanic(cause any) {
	if cause != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so.
		x.Status, x.err = http.StatusInternalServerError, fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
	}
}

// requestIDs are unique across nodes and restarts, at the cost of one addition.
type requestIDs struct {
	prefix string
	count  atomic.Uint64
}

var proxyRequestID = regexp.MustCompile(`^[\w.-]{1,64}$`)

func newRequestIDs() *requestIDs { return &requestIDs{prefix: strings.ToLower(rand.Text()[:10]) + "-"} }

// of keeps the id that a proxy gave, so that both logs tell one story.
func (ids *requestIDs) of(r *http.Request) string {
	if given := r.Header["X-Request-Id"]; len(given) == 1 && proxyRequestID.MatchString(given[0]) {
		return given[0]
	}
	var room [32]byte
	return string(strconv.AppendUint(append(room[:0], ids.prefix...), ids.count.Add(1), 10))
}
