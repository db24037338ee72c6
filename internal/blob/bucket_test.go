package blob_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/blob/bucket"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

// tap is a store whose requests to the real server pass through the test.
type tap struct {
	blob.Store

	mu       sync.Mutex
	requests []string
	meddle   func(w http.ResponseWriter, r *http.Request, server http.Handler)
}

func newTap(t *testing.T, settings string) *tap {
	endpoint, err := url.Parse(testenv.S3Endpoint(t))
	require.NoError(t, err)
	tap, server := &tap{}, httputil.NewSingleHostReverseProxy(endpoint)
	server.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tap.mu.Lock()
		tap.requests = append(tap.requests, strings.TrimSpace(r.Method+" "+r.Header.Get("Range")))
		meddle := tap.meddle
		tap.mu.Unlock()
		if meddle == nil {
			server.ServeHTTP(w, r)
		} else {
			meddle(w, r, server)
		}
	}))
	t.Cleanup(front.Close)
	tap.Store = openBucket(t, rig.StorageURL(front.URL, rand.Text())+settings)
	return tap
}

func (tap *tap) set(meddle func(http.ResponseWriter, *http.Request, http.Handler)) {
	tap.mu.Lock()
	defer tap.mu.Unlock()
	tap.meddle = meddle
}

// take returns the requests since the last call.
func (tap *tap) take() (requests []string) {
	tap.mu.Lock()
	defer tap.mu.Unlock()
	requests, tap.requests = tap.requests, nil
	return requests
}

func TestS3GetsNoRequestThatIsNotNeeded(t *testing.T) {
	t.Parallel()
	store := newTap(t, "")
	key := put(t, store, noise(300_000))
	assert.Equal(t, []string{"PUT"}, store.take())

	serve := func(object io.ReadSeekCloser, method, span string) []string {
		request := httptest.NewRequest(method, "/", nil)
		request.Header.Set("Range", span)
		answer := httptest.NewRecorder()
		answer.Header().Set("Content-Type", "application/octet-stream")
		http.ServeContent(answer, request, "", time.Time{}, object)
		require.NoError(t, object.Close())
		return store.take()
	}
	object, _, err := store.Open(t.Context(), key)
	require.NoError(t, err)
	assert.Equal(t, []string{"GET"}, serve(object, http.MethodGet, ""))
	object, _, err = store.Probe(t.Context(), key)
	require.NoError(t, err)
	assert.Equal(t, []string{"HEAD"}, serve(object, http.MethodHead, ""))
	object, _, err = store.Probe(t.Context(), key)
	require.NoError(t, err)
	assert.Equal(t, []string{"HEAD", "GET bytes=200000-"}, serve(object, http.MethodGet, "bytes=200000-200009"))
}

// cutOff hangs up after its first write.
type cutOff struct{ http.ResponseWriter }

func (c cutOff) Write(p []byte) (int, error) {
	_, _ = c.ResponseWriter.Write(p)
	_ = http.NewResponseController(c.ResponseWriter).Flush()
	panic(http.ErrAbortHandler)
}

func TestS3ReadGoesOnAfterAHangUp(t *testing.T) {
	t.Parallel()
	store, content := newTap(t, ""), noise(100_000)
	key := put(t, store, content)
	store.set(func(w http.ResponseWriter, r *http.Request, server http.Handler) { server.ServeHTTP(cutOff{w}, r) })
	object, _, err := store.Open(t.Context(), key)
	require.NoError(t, err)
	read, err := io.ReadAll(object)
	require.NoError(t, errors.Join(err, object.Close()))
	assert.True(t, bytes.Equal(content, read))
	assert.Greater(t, len(store.take()), 3)
}

func TestS3FailuresAreOutagesAndNeverAbsence(t *testing.T) {
	t.Parallel()
	for name, meddle := range map[string]func(http.ResponseWriter, *http.Request, http.Handler){
		"a server error": func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusBadGateway) },
		"a proxy's 404":  func(w http.ResponseWriter, r *http.Request, _ http.Handler) { http.NotFound(w, r) },
		"a hang-up":      func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) },
		"silence": func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		},
		"refused credentials": func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			r.Header.Del("Authorization")
			server.ServeHTTP(w, r)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store := newTap(t, "&timeout=2s")
			store.set(meddle)
			var calls sync.WaitGroup
			for _, call := range everyCall(t, store) {
				calls.Go(func() {
					err := call()
					assert.ErrorIs(t, err, fault.Unavailable)
					assert.NotErrorIs(t, err, fs.ErrNotExist)
				})
			}
			calls.Wait()
			store.set(nil)
			require.EventuallyWithT(t, func(c *assert.CollectT) {
				assert.NoError(c, store.Put(t.Context(), blob.NewKey(), strings.NewReader("back")))
			}, time.Minute, 10*time.Millisecond)
		})
	}
	t.Run("a missing bucket", func(t *testing.T) {
		t.Parallel()
		_, _, err := openBucket(t, "s3://absent?endpoint="+testenv.S3Endpoint(t)).Probe(t.Context(), blob.NewKey())
		assert.ErrorIs(t, err, fault.Unavailable)
		assert.ErrorContains(t, err, "NoSuchBucket")
	})
}

func everyCall(t *testing.T, store blob.Store) []func() error {
	ctx, key := t.Context(), blob.NewKey()
	return []func() error{
		func() error { return store.Put(ctx, key, strings.NewReader("x")) },
		func() error { return store.Delete(ctx, key) },
		func() error { _, _, err := store.Open(ctx, key); return err },
		func() error { _, _, err := store.Probe(ctx, key); return err },
		func() error { _, err := store.AbortPuts(ctx, time.Now()); return err },
		func() (err error) {
			for _, err = range store.List(ctx, "", "") {
				break
			}
			return err
		},
	}
}

func TestS3AbortsWhatAnOutageAbandoned(t *testing.T) {
	t.Parallel()
	store := newTap(t, "")
	store.set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Query().Get("partNumber") == "2" || r.Method == http.MethodDelete {
			panic(http.ErrAbortHandler)
		}
		server.ServeHTTP(w, r)
	})
	err := store.Put(t.Context(), blob.NewKey(), stream(bytes.NewReader(noise(part+1))))
	require.ErrorIs(t, err, fault.Unavailable)
	store.set(nil)

	abort := func(store blob.Store, age time.Duration) int {
		aborted, err := store.AbortPuts(t.Context(), time.Now().Add(-age))
		require.NoError(t, err)
		return aborted
	}
	assert.Zero(t, abort(store, time.Hour), "a young upload may be alive")
	assert.Zero(t, abort(openBucket(t, testenv.S3(t)), 0), "another prefix is not ours")
	assert.Equal(t, 1, abort(store, 0))
	assert.Zero(t, abort(store, 0))
}

func TestSignedAddressesNeedNoCredentials(t *testing.T) {
	t.Parallel()
	endpoint := testenv.S3Endpoint(t)
	store := newTap(t, "&public_endpoint="+endpoint)
	key := put(t, store, []byte("content"))
	address, err := store.Sign(t.Context(), key, "a b.tgz", time.Minute)
	require.NoError(t, err)
	assert.True(t, strings.HasPrefix(address, endpoint), address)
	assert.Contains(t, address, "X-Amz-Expires=60&")

	answer, err := http.Get(address)
	require.NoError(t, err)
	body, err := io.ReadAll(answer.Body)
	require.NoError(t, errors.Join(err, answer.Body.Close()))
	assert.Equal(t, "content", string(body))
	assert.Equal(t, `attachment; filename="a b.tgz"`, answer.Header.Get("Content-Disposition"))
}

func TestBadS3AddressesAreExplained(t *testing.T) {
	t.Parallel()
	for address, reason := range map[string]string{
		"s3://bucket":                                    "region",
		"s3:///prefix?region=r":                          "s3://bucket/prefix",
		"s3://127.0.0.1:9000/bucket":                     "?endpoint=URL",
		"s3://key:secret@bucket?region=r":                "AWS_ACCESS_KEY_ID",
		"s3://bucket?endpoint=127.0.0.1:9000":            `"endpoint"`,
		"s3://bucket?endpiont=http://127.0.0.1":          "the settings are",
		"s3://bucket?endpoint=http://127.0.0.1&timeout=": `"timeout"`,
	} {
		parsed, err := url.Parse(address)
		require.NoError(t, err)
		_, err = bucket.Open(t.Context(), parsed)
		assert.ErrorContains(t, err, reason, address)
	}
}
