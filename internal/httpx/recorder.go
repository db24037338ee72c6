package httpx

import (
	"io"
	"net/http"
)

// Recorder notes what a handler wrote.
type Recorder struct {
	http.ResponseWriter
	// Status starts as the caller sets it, which should be 200.
	Status int
	Sent   int64
}

// WriteHeader implements [http.ResponseWriter].
func (r *Recorder) WriteHeader(status int) {
	r.Status = status
	r.ResponseWriter.WriteHeader(status)
}

func (r *Recorder) Write(p []byte) (int, error) {
	n, err := r.ResponseWriter.Write(p)
	r.Sent += int64(n)
	return n, err
}

// ReadFrom keeps sendfile working through the wrapper.
func (r *Recorder) ReadFrom(source io.Reader) (int64, error) {
	n, err := io.Copy(r.ResponseWriter, source)
	r.Sent += n
	return n, err
}

// Unwrap serves [http.ResponseController].
func (r *Recorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }
