package server

import (
	"io"
	"net/http"
	"time"
)

// bodyPatience is how long a client may send nothing. A slow but steady upload
// may take as long as it needs.
const bodyPatience = 2 * time.Minute

// withPatience returns r with a body that gives up on a stalled client.
func withPatience(w http.ResponseWriter, r *http.Request) *http.Request {
	if r.ContentLength == 0 {
		return r
	}
	body := &patientBody{ReadCloser: r.Body, connection: http.NewResponseController(w)}
	body.renew() // net/http reads on in a body that the handler leaves.
	// net/http looks at the original's body to decide about the connection.
	patient := *r
	patient.Body = body
	return &patient
}

type patientBody struct {
	io.ReadCloser
	connection *http.ResponseController
	ended      bool
}

func (b *patientBody) renew() {
	_ = b.connection.SetReadDeadline(time.Now().Add(bodyPatience)) // If the connection is gone, the read says so.
}

func (b *patientBody) Read(p []byte) (int, error) {
	// After the end, a deadline would cancel the request's context instead.
	if !b.ended {
		b.renew()
	}
	n, err := b.ReadCloser.Read(p)
	b.ended = err != nil
	return n, err
}
