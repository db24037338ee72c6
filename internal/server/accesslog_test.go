package server

import (
	"bytes"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/httpx"
)

// logger returns an access log's output, and a function that has it log one request.
func logger(perSecond int) (*bytes.Buffer, func(at time.Time, target string, status int, err error)) {
	var out bytes.Buffer
	l := newAccessLog(slog.New(slog.NewTextHandler(&out, nil)), perSecond, []Mount{{SecretAfter: "/-/user/token/"}})
	return &out, func(at time.Time, target string, status int, err error) {
		r := httptest.NewRequest(http.MethodGet, target, nil)
		l.write(r, &exchange{Recorder: httpx.Recorder{Status: status}, began: at, path: httpx.Segments(r.URL.Path), err: err}, 0)
	}
}

func TestTheAccessLogSamplesAllButServerErrors(t *testing.T) {
	t.Parallel()
	out, request := logger(3)
	start := time.Unix(1000, 0)
	for range 10 {
		request(start, "/a", http.StatusInternalServerError, nil)
	}
	for range 10 {
		request(start, "/a", http.StatusOK, nil)
		request(start, "/a", http.StatusNotFound, nil)
	}
	request(start.Add(time.Second), "/a", http.StatusOK, nil)

	require.Equal(t, 10, strings.Count(out.String(), "level=ERROR"))
	require.Equal(t, 3+1, strings.Count(out.String(), "level=INFO"))
	require.True(t, strings.HasSuffix(out.String(), " skipped=17\n"), out.String())
}

func TestTheAccessLogHoldsNoSecretAndOneLineForEachRequest(t *testing.T) {
	t.Parallel()
	out, request := logger(100)
	targets := []string{
		"/main/npm/npm/-/user/token/SECRET", "/main/npm/npm/-//user/token%2FSECRET", "/a/" + auth.TokenPrefix + "SECRET",
		"/a?token=SECRET", "/a%0Alevel=ERROR", "/" + strings.Repeat("a", 10*maxLoggedText),
	}
	for _, target := range targets {
		request(time.Now(), target, http.StatusNotFound, errors.New("no route /-/user/token/SECRET"))
	}
	require.NotContains(t, out.String(), "SECRET")
	require.Equal(t, len(targets), strings.Count(out.String(), "\n"))
	require.Less(t, out.Len(), 2*maxLoggedText)
}
