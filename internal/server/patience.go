package server

import (
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/units"
)

const (
	// lingerTime bounds how long the rest of a refused body is thrown away, and lingerPatience each pause in it.
	lingerTime, lingerPatience = 30 * time.Second, 2 * time.Second
	// streamPiece is what an HTTP/2 client must take within the patience.
	streamPiece = 64 << 10
)

// patientBody gives up on a client that sends nothing. A slow but steady
// upload may take as long as it needs.
type patientBody struct {
	io.ReadCloser
	connection   *http.ResponseController
	patience     time.Duration
	begun, ended bool
}

// withPatientBody returns a copy, since net/http looks at the original's body to decide about the connection.
func withPatientBody(w http.ResponseWriter, r *http.Request, patience time.Duration) (*http.Request, *patientBody) {
	body := &patientBody{ReadCloser: r.Body, connection: http.NewResponseController(w), patience: patience}
	body.renew() // net/http reads on in a body that the handler leaves.
	patient := *r
	patient.Body = body
	return &patient, body
}

func (b *patientBody) renew() {
	_ = b.connection.SetReadDeadline(time.Now().Add(b.patience)) // If the connection is gone, the read says so.
}

func (b *patientBody) Read(p []byte) (int, error) {
	// After the end, a deadline would cancel the request's context instead.
	if !b.ended {
		b.renew()
	}
	n, err := b.ReadCloser.Read(p)
	b.begun, b.ended = true, err != nil
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fault.Stalled.Errorf("the client sent nothing for %s (--client-timeout)", units.Duration(b.patience))
	}
	return n, err
}

// linger sends a refusal and takes the rest of the body. Java's clients read no
// answer until they have sent it all, and would only report a broken pipe.
func (b *patientBody) linger(x *exchange, r *http.Request) {
	sending := !b.ended && (b.begun || r.Header.Get("Expect") == "")
	// An answer without a length would not end until this does.
	complete := x.Status >= http.StatusBadRequest && x.Header().Get("Content-Length") != ""
	if !sending || !complete || r.ProtoMajor != 1 || b.connection.Flush() != nil {
		return
	}
	b.patience = min(b.patience, lingerPatience)
	for end, scrap := time.Now().Add(lingerTime), make([]byte, 32<<10); !b.ended && time.Now().Before(end); {
		_, _ = b.Read(scrap) // An error ends the body.
	}
}

// patientStream gives up on an HTTP/2 client that takes nothing of one answer,
// which its connection does not show.
type patientStream struct {
	http.ResponseWriter
	patience time.Duration
	renewed  time.Time
}

func (s *patientStream) Write(p []byte) (written int, _ error) {
	for piece := range slices.Chunk(p, streamPiece) {
		if now, slack := time.Now(), s.patience/checksPerPatience; now.Sub(s.renewed) > slack {
			s.renewed = now
			_ = http.NewResponseController(s.ResponseWriter).SetWriteDeadline(now.Add(s.patience + slack)) // If the stream is gone, the write says so.
		}
		n, err := s.ResponseWriter.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// Unwrap serves [http.ResponseController].
func (s *patientStream) Unwrap() http.ResponseWriter { return s.ResponseWriter }
