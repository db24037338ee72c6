package registry

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

// connection buffers what it is given, and may break at either step.
type connection struct {
	*httptest.ResponseRecorder
	writeErr, flushErr error
}

func (c connection) Write(p []byte) (int, error) {
	if c.writeErr != nil {
		return len(p) / 2, c.writeErr
	}
	return len(p), nil
}

func (c connection) FlushError() error { return c.flushErr }

// A real socket would take a small file whole, whatever its client did.
func TestSmallFileIsWholeOnlyOnceFlushed(t *testing.T) {
	t.Parallel()
	body := []byte("a small file")
	for _, ranges := range [][]string{nil, {"bytes=0-"}} {
		for _, c := range []connection{{}, {writeErr: io.ErrClosedPipe}, {flushErr: io.ErrClosedPipe}} {
			c.ResponseRecorder = httptest.NewRecorder()
			request := httptest.NewRequest(http.MethodGet, "/", nil)
			request.Header["Range"] = ranges
			whole := newEntity(Binary, "tag", int64(len(body))).sendBytes(c, request, body)
			assert.Equal(t, c.writeErr == nil && c.flushErr == nil, whole)
		}
	}
}
