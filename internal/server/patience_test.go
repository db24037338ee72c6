package server

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/rig"
)

const (
	patience = 2 * time.Second
	// steadyFor outlasts any deadline that progress does not move.
	steadyFor, steadyPause = 2 * patience, 50 * time.Millisecond
	eventually             = time.Minute
)

// cargo is more than the buffers of sockets and streams hold.
var cargo, _ = io.ReadAll(io.LimitReader(rig.Noise("cargo"), 24<<20))

// stage is a server of one handler, and a client that speaks the protocol under test.
type stage struct {
	url, address string
	client       *http.Client
	// ended gets a value whenever the handler returns.
	ended chan struct{}
}

func newStage(t *testing.T, protocol string, handle http.HandlerFunc) stage {
	t.Helper()
	listener, err := Listen(t.Context(), "127.0.0.1:0", "", "")
	require.NoError(t, err)
	transport := &http.Transport{ForceAttemptHTTP2: protocol == "h2"}
	if protocol != "http" {
		lender := httptest.NewTLSServer(nil)
		lender.Close()
		trusting, _ := lender.Client().Transport.(*http.Transport)
		listener.tls, transport.TLSClientConfig = &tls.Config{Certificates: lender.TLS.Certificates}, trusting.TLSClientConfig
	}
	s := stage{listener.URL() + "/test", listener.socket.Addr().String(), &http.Client{Transport: transport}, make(chan struct{}, 1)}
	log := slog.New(slog.DiscardHandler)
	handler := NewHandler(Options{Log: log, Metrics: prometheus.NewRegistry(), Patience: patience, Mounts: []Mount{{
		Name: "test", Root: "test", Handler: func(w http.ResponseWriter, r *http.Request, _ []string) {
			assert.Equal(t, protocol == "h2", r.ProtoMajor == 2)
			handle(w, r)
			s.ended <- struct{}{}
		},
	}}})
	ctx, stop := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(t, listener.Serve(ctx, handler, 0, log)) })
	t.Cleanup(func() { stop(); serving.Wait() })
	return s
}

func (s stage) dial(t *testing.T, request string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", s.address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(eventually)))
	_, err = io.WriteString(conn, request)
	require.NoError(t, err)
	return conn
}

// steady reads in small steps for a while, and then at full speed.
type steady struct {
	source io.Reader
	until  time.Time
	step   int
	left   int
}

func (s *steady) Read(p []byte) (int, error) {
	if time.Now().After(s.until) {
		return s.source.Read(p)
	}
	if s.left == 0 {
		time.Sleep(steadyPause)
		s.left = s.step
	}
	n, err := s.source.Read(p[:min(len(p), s.left)])
	s.left -= n
	return n, err
}

func stalledDownload(t *testing.T, s stage) {
	answer, err := s.client.Get(s.url)
	require.NoError(t, err)
	select {
	case <-s.ended:
	case <-time.After(eventually):
		t.Fatal("the server still waits for the client")
	}
	_, err = io.Copy(io.Discard, answer.Body)
	require.Error(t, err, "the client must not take a part for the whole")
}

func steadyDownload(t *testing.T, s stage) {
	answer, err := s.client.Get(s.url)
	require.NoError(t, err)
	got, err := io.ReadAll(&steady{source: answer.Body, until: time.Now().Add(steadyFor), step: 96 << 10})
	require.NoError(t, err)
	require.True(t, bytes.Equal(cargo, got), "the bytes differ")
}

func countBody(w http.ResponseWriter, r *http.Request) {
	if n, err := io.Copy(io.Discard, r.Body); err != nil {
		httpx.Problem(w, err)
	} else {
		httpx.JSON(w, http.StatusOK, n)
	}
}

func (s stage) upload(t *testing.T, body io.Reader) (status int, text string) {
	t.Helper()
	answer, err := s.client.Post(s.url, "", body)
	require.NoError(t, err)
	said, err := io.ReadAll(answer.Body)
	require.NoError(t, err)
	return answer.StatusCode, string(said)
}

func TestOnlyClientsThatMakeNoProgressAreCutOff(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "cargo")
	require.NoError(t, os.WriteFile(file, cargo, 0o600))
	sources := map[string]http.HandlerFunc{
		"a file": func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, file) },
		"a stream": func(w http.ResponseWriter, r *http.Request) {
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(cargo))
		},
		"memory": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(cargo) },
	}
	// The cases mostly sleep, so all run at once, whatever -parallel says.
	var cases sync.WaitGroup
	defer cases.Wait()
	run := func(name, protocol string, handle http.HandlerFunc, test func(*testing.T, stage)) {
		cases.Go(func() { t.Run(name+" over "+protocol, func(t *testing.T) { test(t, newStage(t, protocol, handle)) }) })
	}

	for _, protocol := range []string{"http", "https", "h2"} {
		for name, send := range sources {
			if protocol == "http" || name == "memory" { // Only there do the others take ways of their own.
				run("a stalled download from "+name, protocol, send, stalledDownload)
				run("a steady download from "+name, protocol, send, steadyDownload)
			}
		}
		run("a stalled upload", protocol, countBody, func(t *testing.T, s stage) {
			silence, _ := io.Pipe()
			defer silence.Close()
			status, text := s.upload(t, io.MultiReader(strings.NewReader("a start"), silence))
			require.Equal(t, http.StatusRequestTimeout, status)
			require.Contains(t, text, "--client-timeout")
		})
		run("a steady upload", protocol, countBody, func(t *testing.T, s stage) {
			_, text := s.upload(t, &steady{source: bytes.NewReader(cargo[:1<<20]), until: time.Now().Add(steadyFor), step: 10})
			require.Equal(t, fmt.Sprint(1<<20), text)
		})
		late := func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			time.Sleep(steadyFor)
			httpx.JSON(w, http.StatusOK, r.Context().Err() == nil)
		}
		run("a slow server", protocol, late, func(t *testing.T, s stage) {
			_, text := s.upload(t, strings.NewReader("all of it"))
			require.Equal(t, "true", text)
		})
	}

	for name, sent := range map[string]string{
		"no request": "", "half a request": "GET /test HTTP/1.1\r\nHost:", "no second request": "GET /test HTTP/1.1\r\nHost: a\r\n\r\n",
		"a body that nobody reads": "PUT /elsewhere HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n",
	} {
		run(name, "http", countBody, func(t *testing.T, s stage) {
			_, err := io.Copy(io.Discard, s.dial(t, sent))
			require.NoError(t, err, "the server hangs up")
		})
	}
	run("small answers that pile up", "http", nil, func(t *testing.T, s stage) {
		conn, requests := s.dial(t, ""), strings.Repeat("GET /healthz HTTP/1.1\r\nHost: a\r\nX-Request-Id: "+strings.Repeat("a", 64)+"\r\n\r\n", 100)
		var err error
		for err == nil {
			_, err = io.WriteString(conn, requests)
		}
		require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	})
}

func TestAClientThatSendsAllBeforeItReadsSeesTheRefusal(t *testing.T) {
	t.Parallel()
	s := newStage(t, "http", func(w http.ResponseWriter, _ *http.Request) { httpx.Problem(w, fault.NoSpace.Errorf("no room")) })
	conn := s.dial(t, fmt.Sprintf("PUT /test HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n", len(cargo)))
	_, err := conn.Write(cargo)
	require.NoError(t, err)
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	require.Equal(t, http.StatusInsufficientStorage, answer.StatusCode)
}
