package server

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
)

// net/http sends the first 4 KB of an answer apart from the rest. For a body
// between these sizes, the second system call costs more than a copy does.
const minGathered, maxGathered = 3 << 10, 64 << 10

var gatherings = sync.Pool{New: func() any { return new([]byte) }}

type connKey struct{}

// withConn shows a request its connection, unless TLS stands between them.
func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// Write sends a middling body together with its headers.
func (x *exchange) Write(p []byte) (int, error) {
	if x.conn == nil || len(p) < minGathered || len(p) > maxGathered {
		return x.Recorder.Write(p)
	}
	gathered, _ := gatherings.Get().(*[]byte)
	defer gatherings.Put(gathered)
	*gathered, x.conn.gathered = (*gathered)[:0], gathered
	n, err := x.Recorder.Write(p)
	err = errors.Join(err, http.NewResponseController(x.ResponseWriter).Flush())
	x.conn.gathered = nil
	if _, lost := x.conn.Write(*gathered); lost != nil {
		x.Sent -= int64(n)
		return 0, errors.Join(lost, x.conn.Close()) // net/http takes the bytes for sent.
	}
	return n, err
}
