package lifecycle_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/lifecycle"
)

var (
	seed   = flag.Uint64("seed", 1, "of the stress test")
	rounds = flag.Int("rounds", 40, "for each client of the stress test")
)

// pusher is one client. It shares packages and layers with the others, and
// alone decides the fate of its own images.
type pusher struct {
	world
	random *rand.Rand
	name   string
	// live and trashed hold images by the path of their manifest.
	live, trashed map[string]image
	accepted      int
}

type image struct {
	repository, manifest string
	blobs                []string
}

func (i image) address() string { return "/v2/main/" + i.repository + "/app" }

func (i image) path() string { return i.address() + "/manifests/" + digestOf(i.manifest) }

// expect lets a request fail only as losing a race may, and reports whether it succeeded.
func (p *pusher) expect(r apptest.Response, success int, lost ...int) bool {
	assert.Contains(p.t, append(lost, success), r.Status, "%s", r.Body)
	return r.Status == success
}

func (p *pusher) send(at, content string) {
	d := digestOf(content)
	switch p.random.IntN(4) {
	case 0:
		if p.Do(http.MethodHead, at+"/blobs/"+d, nil).Status == http.StatusOK {
			return
		}
	case 1:
		from := []string{"images", "second"}[p.random.IntN(2)]
		if p.expect(p.Do(http.MethodPost, at+"/blobs/uploads/?mount="+d+"&from=main/"+from+"/app", nil), http.StatusCreated, http.StatusAccepted) {
			return
		}
	case 2:
		upload := p.Do(http.MethodPost, at+"/blobs/uploads/", nil).Header.Get("Location")
		lost := []int{http.StatusNotFound, http.StatusRequestedRangeNotSatisfiable, http.StatusServiceUnavailable}
		if p.expect(p.Do(http.MethodPatch, upload, []byte(content)), http.StatusAccepted, lost...) &&
			p.expect(p.Do(http.MethodPut, upload+"?digest="+d, nil), http.StatusCreated, append(lost, http.StatusInternalServerError)...) {
			return
		}
	}
	p.expect(p.putBlob(at, content), http.StatusCreated, http.StatusServiceUnavailable)
}

func (p *pusher) pushOne(round int) {
	i := image{repository: []string{"images", "second"}[p.random.IntN(2)], blobs: []string{fmt.Sprint("config ", p.random.IntN(8)), fmt.Sprint("layer ", p.random.IntN(8))}}
	// Retention is free to take what is not tagged keep.
	tag := fmt.Sprint([]string{"keep", "keep", "temp"}[p.random.IntN(3)], p.name, "-", round)
	i.manifest = `{"annotations":{"tag":"` + tag + `"},` + manifestOf("", i.blobs...)[1:]
	for range 5 {
		for _, content := range i.blobs {
			p.send(i.address(), content)
		}
		if p.expect(p.Do(http.MethodPut, i.address()+"/manifests/"+tag, []byte(i.manifest)), http.StatusCreated, http.StatusBadRequest, http.StatusServiceUnavailable) {
			if p.accepted++; tag[0] == 'k' {
				p.live[i.path()] = i
			}
			return
		}
	}
}

func (p *pusher) pick(images map[string]image) (image, bool) {
	if len(images) == 0 {
		return image{}, false
	}
	return images[slices.Sorted(maps.Keys(images))[p.random.IntN(len(images))]], true
}

func (p *pusher) check(i image) {
	assert.Equal(p.t, i.manifest, string(p.Get(i.path()).Body))
	for _, content := range i.blobs {
		assert.Equal(p.t, content, string(p.Get(i.address()+"/blobs/"+digestOf(content)).Body))
	}
}

func (p *pusher) act(round int) {
	switch choice := p.random.IntN(10); {
	case choice < 4:
		p.pushOne(round)
	case choice < 8:
		if i, ok := p.pick(p.live); ok {
			p.check(i)
			p.expect(p.Do(http.MethodDelete, i.path(), nil), http.StatusAccepted)
			delete(p.live, i.path())
			p.trashed[i.path()] = i
		}
	default:
		if i, ok := p.pick(p.trashed); ok {
			delete(p.trashed, i.path())
			if p.expect(p.API(http.MethodPost, repositories+i.repository+"/versions/restore?package=app&version="+digestOf(i.manifest), ""), http.StatusOK, http.StatusNotFound) {
				p.live[i.path()] = i
				p.check(i)
			}
		}
	}
}

// neighbour is a second node where the database allows one, and else the same.
func neighbour(t *testing.T, w world, flags []string) world {
	t.Helper()
	if w.databaseURL == "" {
		return w
	}
	return start(t, w.databaseURL, w.Blobs, flags...)
}

func TestNoRaceLosesWhatWasAcknowledged(t *testing.T) {
	flags := []string{"--trash-retention=50ms", "--gc-grace=50ms"}
	each(t, func(t *testing.T, w world) {
		nodes := []world{w, neighbour(t, w, flags)}
		w.API(http.MethodPost, "/namespaces/main/repositories", `{"name":"second","format":"oci"}`).Want(http.StatusCreated)
		w.keep("images", `{"keep_last":1,"keep_matching":["keep*"]}`)
		w.keep("second", `{"keep_matching":["keep*"]}`)

		var (
			clients, sweepers sync.WaitGroup
			done              atomic.Bool
			collected         atomic.Int64
			pushers           []*pusher
		)
		for n := range 4 {
			p := &pusher{world: nodes[n%2], random: rand.New(rand.NewPCG(*seed, uint64(n))), name: fmt.Sprint(n), live: map[string]image{}, trashed: map[string]image{}}
			pushers = append(pushers, p)
			clients.Go(func() {
				for round := range *rounds {
					p.act(round)
				}
			})
		}
		for _, node := range nodes {
			sweepers.Go(func() {
				for !done.Load() {
					for _, task := range []string{"retention", "gc"} {
						answer := node.API(http.MethodPost, "/admin/"+task, "")
						if assert.Contains(t, string(answer.Body), `"problems":[]`) && task == "gc" {
							collected.Add(apptest.Decode[lifecycle.CollectReport](answer).Blobs)
						}
					}
				}
			})
		}
		clients.Wait()
		done.Store(true)
		sweepers.Wait()

		accepted := 0
		for _, p := range pushers {
			accepted += p.accepted
			for _, i := range p.live {
				p.check(i)
			}
		}
		t.Logf("%d images were accepted, and %d blobs collected meanwhile", accepted, collected.Load())
		require.Positive(t, accepted)
		assert.Empty(t, w.verify())
		w.requireNoDrift()

		w.API(http.MethodDelete, repositories+"images/packages?package=app", "")
		w.API(http.MethodDelete, repositories+"second", "").Want(http.StatusNoContent)
		require.Eventually(t, func() bool { w.collect(); return len(w.Objects())+w.Rows("uploads") == 0 }, time.Minute, 20*time.Millisecond)
		w.requireEmpty()
	}, flags...)
}
