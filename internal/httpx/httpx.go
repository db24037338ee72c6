// Package httpx holds what every protocol's handlers share.
package httpx

import (
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/larder-registry/larder/internal/fault"
)

// Handler serves a request, given the segments of its decoded path. None is empty.
type Handler func(w http.ResponseWriter, r *http.Request, path []string)

// Segments splits a path, so that stray slashes make no difference.
func Segments(path string) []string {
	segments := make([]string, 0, 8)
	for segment := range strings.SplitSeq(path, "/") {
		if segment != "" {
			segments = append(segments, segment)
		}
	}
	return segments
}

// IsRead reports whether r is a GET or a HEAD.
func IsRead(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

// AcceptsGzip reports whether the client of r takes a gzipped answer.
func AcceptsGzip(r *http.Request) bool {
	for coding := range strings.SplitSeq(r.Header.Get("Accept-Encoding"), ",") {
		if name, weight, _ := strings.Cut(coding, ";"); strings.EqualFold(strings.TrimSpace(name), "gzip") {
			return weight == "" || strings.Trim(weight, " qQ=0.") != ""
		}
	}
	return false
}

// ErrorRecorder is the server's response writer, which logs a request's error.
type ErrorRecorder interface{ RecordError(err error) }

// Refuse prepares w for an error answer and returns what to tell the client.
// The caller writes that in its protocol's shape.
func Refuse(w http.ResponseWriter, err error) *fault.Error {
	if recorder, ok := w.(ErrorRecorder); ok {
		recorder.RecordError(err)
	}
	header := w.Header()
	refusal := fault.Of(err)
	switch refusal.Kind { //nolint:exhaustive // The others need no header.
	case fault.Unauthenticated:
		header.Set("WWW-Authenticate", `Basic realm="Larder"`)
	case fault.Throttled:
		header.Set("Retry-After", "60")
	case fault.Unavailable:
		header.Set("Retry-After", "5")
	}
	if refusal.RetryAfter > 0 {
		header.Set("Retry-After", strconv.Itoa(int(math.Ceil(refusal.RetryAfter.Seconds()))))
	}
	return refusal
}

// Abort ends an answer that has begun, in a way that no client takes for its end.
func Abort(w http.ResponseWriter, err error) {
	if recorder, ok := w.(ErrorRecorder); ok {
		recorder.RecordError(err)
	}
	panic(http.ErrAbortHandler)
}

// Problem answers with err as an RFC 9457 document.
func Problem(w http.ResponseWriter, err error) {
	refusal := Refuse(w, err)
	status := int(refusal.Kind)
	w.Header().Set("Content-Type", "application/problem+json")
	JSON(w, status, struct {
		Title  string `json:"title"`
		Status int    `json:"status"`
		Detail string `json:"detail"`
	}{http.StatusText(status), status, refusal.Message})
}

// JSON answers with a document, as application/json unless w has another type.
func JSON[T any](w http.ResponseWriter, status int, document T) {
	body, err := json.Marshal(document, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true))
	if err != nil {
		panic(err) // The type cannot be marshalled, which no input causes.
	}
	if w.Header().Get("Content-Type") == "" {
		w.Header().Set("Content-Type", "application/json")
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // Nobody is left to tell.
}
