package lifecycle_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
)

func TestAQuotaHoldsAgainstRacesAndLeavesReadsAndDeletes(t *testing.T) {
	each(t, func(t *testing.T, w world) {
		w.API(http.MethodPatch, "/namespaces/main", `{"quota_bytes":3500}`).Want(http.StatusOK)
		first := fmt.Sprintf("%1000s", "first")
		w.putJar("first", first).Want(http.StatusCreated)
		var (
			racers   sync.WaitGroup
			accepted atomic.Int64
		)
		for i := range 12 {
			racers.Go(func() {
				if w.putBlob(fmt.Sprint(app, i), fmt.Sprintf("%1000d", i)).Status == http.StatusCreated {
					accepted.Add(1)
				}
			})
		}
		racers.Wait()
		assert.EqualValues(t, 2, accepted.Load())
		w.putJar("2", fmt.Sprintf("%1000s", "")).Want(http.StatusRequestEntityTooLarge, "3000 of 3500 bytes")
		assert.Len(t, w.Objects(), 3)

		w.API(http.MethodPatch, "/namespaces/main", `{"quota_bytes":1}`).Want(http.StatusOK)
		w.putBlob(app, first).Want(http.StatusCreated)
		w.putJar("same", first).Want(http.StatusCreated)
		w.Get(jar("first")).Want(http.StatusOK)
		w.API(http.MethodDelete, repositories+"maven/packages?package=com.acme:lib", "").Want(http.StatusNoContent)
		w.collect()
		w.putJar("3", "x").Want(http.StatusCreated)
	}, atOnce...)
}

// endless counts what is read of it.
type endless struct{ read atomic.Int64 }

func (e *endless) Read(p []byte) (int, error) {
	e.read.Add(int64(len(p)))
	return len(p), nil
}

func TestAQuotaStopsAnUploadBeforeAndWhileItArrives(t *testing.T) {
	t.Parallel()
	w := start(t, "", t.TempDir())
	held := strings.Repeat("x", 5<<20)
	w.putBlob(app, held).Want(http.StatusCreated)
	w.API(http.MethodPatch, "/namespaces/main", `{"quota_bytes":6000000}`).Want(http.StatusOK)
	w.putBlob(app+"2", held).Want(http.StatusCreated)

	transport := &http.Transport{ExpectContinueTimeout: time.Minute, DisableKeepAlives: true}
	for length, most := range map[int64]int64{1 << 30: 0, -1: 64 << 20} {
		body := &endless{}
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, w.URL+jar("1"), io.LimitReader(body, 1<<30))
		require.NoError(t, err)
		request.ContentLength = length
		request.SetBasicAuth("", w.Token)
		request.Header.Set("Expect", "100-continue")
		// A client that is still sending may see the connection close first.
		if response, err := transport.RoundTrip(request); err == nil || length > 0 {
			require.NoError(t, err)
			assert.Equal(t, http.StatusRequestEntityTooLarge, response.StatusCode)
			response.Body.Close()
		}
		assert.LessOrEqual(t, body.read.Load(), most)
	}
	assert.Len(t, w.Objects(), 1)
}

func TestACacheLeavesRoomInAQuotaForPublishers(t *testing.T) {
	t.Parallel()
	node, up := apptest.Mirror(t, "maven", "maven", "--gc-grace=0s")
	w := world{node, t, ""}
	w.API(http.MethodPatch, "/namespaces/main", `{"quota_bytes":1000}`).Want(http.StatusOK)
	for i := range 10 {
		path := fmt.Sprintf("/org/far/%d/far-%[1]d.jar", i)
		up.Put(path, fmt.Sprintf("%100d", i))
		w.Get("/main/maven/up" + path).Want(http.StatusOK)
	}
	w.putJar("1", "jar").Want(http.StatusRequestEntityTooLarge)
	assert.EqualValues(t, 100, w.retain("?dry_run=true").FreedBytes)
	assert.EqualValues(t, 100, w.retain("").FreedBytes)
	w.collect()
	w.putJar("1", "jar").Want(http.StatusCreated)
}
