package main

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestALoadCountsRightAnswersAndRefusesWrongOnes(t *testing.T) {
	t.Parallel()
	content := noise("content", 300_000)
	for name, test := range map[string]struct {
		status  int
		header  http.Header
		body    []byte
		refusal string
	}{
		"sized":        {status: 200, header: http.Header{"Content-Length": {"300000"}}, body: content},
		"chunked":      {status: 200, body: content},
		"closing":      {status: 200, header: http.Header{"Connection": {"close"}}, body: content},
		"other bytes":  {status: 200, body: noise("other", len(content)), refusal: "wrong body"},
		"short":        {status: 200, body: content[:10], refusal: "299990 bytes short"},
		"cut":          {status: 200, header: http.Header{"Content-Length": {"300000"}}, body: content[:10], refusal: "EOF"},
		"other status": {status: 503, body: []byte("busy"), refusal: "status 503, not 200: busy"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var served atomic.Int64
			stub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				served.Add(1)
				maps.Copy(w.Header(), test.header)
				w.WriteHeader(test.status)
				_, _ = w.Write(test.body)
			}))
			defer stub.Close()
			s := site{server: &server{addr: stub.Listener.Addr().String()}}
			load, err := s.repeat(4, s.request(http.MethodGet, "/file", nil), content)(t.Context(), 0)
			require.NoError(t, err)
			load.limit = 40

			sample, err := load.run(t.Context(), time.Hour)
			if test.refusal != "" {
				require.ErrorContains(t, err, test.refusal)
				return
			}
			require.NoError(t, err)
			require.Equal(t, 40, sample.operations)
			require.EqualValues(t, 40, served.Load())
		})
	}
}
