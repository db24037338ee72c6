package httpx_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/httpx"
)

func TestAcceptsGzip(t *testing.T) {
	t.Parallel()
	for header, want := range map[string]bool{"": false, "br": false, "br, GZIP": true, "gzip;q=0.5": true, "gzip;q=1.0": true, "gzip; q=0.0": false} {
		assert.Equal(t, want, httpx.AcceptsGzip(&http.Request{Header: http.Header{"Accept-Encoding": {header}}}), header)
	}
}

func TestLimitCountsBytesRead(t *testing.T) {
	t.Parallel()
	limit := httpx.Limit{Bytes: 4, Setting: "--max"}
	for body, want := range map[io.Reader]error{
		strings.NewReader("1234"): nil, strings.NewReader("12345"): fault.TooLarge, iotest.ErrReader(io.ErrUnexpectedEOF): fault.Invalid,
	} {
		_, err := io.ReadAll(limit.Reader(body))
		assert.ErrorIs(t, err, want)
	}
}

func TestProblemKeepsAnInternalCauseToItself(t *testing.T) {
	t.Parallel()
	answer := httptest.NewRecorder()
	httpx.Problem(answer, io.ErrShortWrite)
	assert.Equal(t, http.StatusInternalServerError, answer.Code)
	assert.NotContains(t, answer.Body.String(), io.ErrShortWrite.Error())
}
