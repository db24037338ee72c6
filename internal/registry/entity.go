package registry

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/larder-registry/larder/internal/httpx"
)

// Binary is the media type of a file that has no better one.
const Binary = "application/octet-stream"

// Header values that all answers share. net/http only reads them.
var (
	byteRanges = []string{"bytes"}
	// A shared cache would leak private content and hide downloads.
	revalidate = []string{"private, no-cache"}
	// What users upload must never run in the registry's origin.
	noSniffing = []string{"nosniff"}
	sandboxed  = []string{"sandbox"}
)

// entity holds the header values of one answer, made once for many requests.
type entity struct {
	mediaType, etag, length []string
	size                    int64
	// modified is set only for what never changes. A date is too coarse to
	// tell two states apart, and would earn a stale 304.
	modified time.Time
	date     []string
}

func newEntity(mediaType, tag string, size int64) entity {
	values := []string{mediaType, `"` + tag + `"`, strconv.FormatInt(size, 10)}
	return entity{mediaType: values[0:1:1], etag: values[1:2:2], length: values[2:3:3], size: size}
}

func (e entity) dated(modified time.Time) entity {
	e.modified, e.date = modified, []string{modified.UTC().Format(http.TimeFormat)}
	return e
}

func (e entity) undated() entity {
	e.modified, e.date = time.Time{}, nil
	return e
}

func (e entity) describe(header http.Header) {
	header["Content-Type"] = e.mediaType
	header["Etag"] = e.etag
	header["Cache-Control"] = revalidate
	header["X-Content-Type-Options"] = noSniffing
	if e.mediaType[0] != Binary {
		header["Content-Security-Policy"] = sandboxed
	}
}

// sendBytes is [entity.send] for a body in memory, with a short way for the usual request.
func (e entity) sendBytes(w http.ResponseWriter, r *http.Request, body []byte) (whole bool) {
	if hasConditions(r) {
		return e.send(w, r, bytes.NewReader(body))
	}
	header := w.Header()
	e.describe(header)
	header["Content-Length"] = e.length
	header["Accept-Ranges"] = byteRanges
	if e.date != nil {
		header["Last-Modified"] = e.date
	}
	if r.Method == http.MethodHead {
		w.WriteHeader(http.StatusOK)
		return false
	}
	_, err := w.Write(body)
	return err == nil && flushed(w)
}

// send answers a GET or HEAD, with its ranges and conditions, and reports
// whether all of content was written to the connection.
func (e entity) send(w http.ResponseWriter, r *http.Request, content io.ReadSeeker) (whole bool) {
	e.describe(w.Header())
	recorder := &httpx.Recorder{ResponseWriter: w, Status: http.StatusOK}
	http.ServeContent(recorder, r, "", e.modified, content)
	// Several ranges carry no Content-Range, and their framing could add up to the size.
	oneRange := recorder.Status == http.StatusPartialContent && w.Header().Get("Content-Range") != ""
	return r.Method == http.MethodGet && (recorder.Status == http.StatusOK || oneRange) && recorder.Sent == e.size && flushed(w)
}

func hasConditions(r *http.Request) bool {
	h := r.Header
	return h["If-None-Match"] != nil || h["Range"] != nil || h["If-Modified-Since"] != nil ||
		h["If-Match"] != nil || h["If-Unmodified-Since"] != nil
}

func flushed(w http.ResponseWriter) bool { return http.NewResponseController(w).Flush() == nil }
