package e2e

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

const crashWriters = 6

// cutByKill reports whether err is what a client gets from a server that died.
func cutByKill(err error) bool {
	_, answered := errors.AsType[*rig.StatusError](err)
	return !answered && (unavailable(err) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET))
}

// writeUntilKilled tells new stories and collects beside them, and kills the
// node a while after the first story has ended.
func writeUntilKilled(t *testing.T, node *rig.Larder, numbers *atomic.Int64, after time.Duration) (stories []*story) {
	var (
		clients sync.WaitGroup
		mu      sync.Mutex
	)
	underWay, reached := context.WithCancel(t.Context())
	repeat := func(write func() error) {
		clients.Go(func() {
			defer reached()
			err := write()
			for err == nil {
				err = write()
			}
			assert.True(t, cutByKill(err), err)
		})
	}
	for range crashWriters {
		repeat(func() error {
			defer reached()
			s := newStory(int(numbers.Add(1)))
			mu.Lock()
			stories = append(stories, s)
			mu.Unlock()
			return s.tell(t.Context(), node.Client)
		})
	}
	repeat(func() error {
		time.Sleep(20 * time.Millisecond)
		return node.API(t.Context(), http.MethodPost, "/admin/gc", nil, nil)
	})
	<-underWay.Done()
	time.Sleep(after)
	node.Kill()
	clients.Wait()
	return stories
}

// objectsIn counts the objects in a blob folder, without its markers.
func objectsIn(t *testing.T, folder string) (objects int) {
	t.Helper()
	require.NoError(t, fs.WalkDir(os.DirFS(folder), ".", func(key string, entry fs.DirEntry, err error) error {
		if _, isBlob := blob.MadeAt(key); err == nil && isBlob && !entry.IsDir() {
			objects++
		}
		return err
	}))
	return objects
}

func TestKillsUnderMixedWritesLoseNothingAndShowNothingHalfWritten(t *testing.T) {
	t.Parallel()
	rounds := 4
	if *thorough {
		rounds = 200
	}
	testenv.Engines(t, func(t *testing.T, databaseURL string) {
		node := testenv.Larder(t, databaseURL, "--trash-retention=1ms")
		var (
			numbers              atomic.Int64
			all                  []*story
			acknowledged, landed int
		)
		random := rand.New(rand.NewPCG(1, 0))
		for range rounds {
			stories := writeUntilKilled(t, node, &numbers, time.Duration(random.Int64N(int64(100*time.Millisecond))))
			require.NoError(t, node.Start(t.Context()))
			for _, s := range stories {
				// The step that was cut happened wholly or not at all.
				allowed, seen := sights[s.acknowledged:min(s.acknowledged+1, len(s.steps))+1], s.look(t, node.Client)
				require.Contains(t, allowed, seen, "%s %s after %d steps", s.format, s.listedAs, s.acknowledged)
				if acknowledged += s.acknowledged; seen != allowed[0] {
					landed++
				}
				require.NoError(t, s.tell(t.Context(), node.Client), "a retry")
			}
			all = append(all, stories...)
		}

		// Collection clears away what the kills left behind, and nothing else.
		require.NoError(t, node.Stop())
		node.Flags = append(node.Flags, "--gc-grace=1ms")
		require.NoError(t, node.Start(t.Context()))
		blobs, folder := requireSound(t, node.Client), filepath.Join(node.Data, "blobs")
		for end := time.Now().Add(time.Minute); objectsIn(t, folder) > blobs && time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
			require.NoError(t, node.API(t.Context(), http.MethodPost, "/admin/gc", nil, nil))
			blobs = requireSound(t, node.Client)
		}
		require.Equal(t, blobs, objectsIn(t, folder))
		for _, s := range all {
			s.requireAsAcknowledged(t, node.Client)
		}
		t.Logf("%d kills, %d versions, %d blobs; %d writes acknowledged before a kill, %d cut by one, of which %d had landed",
			rounds, len(all), blobs, acknowledged, rounds*crashWriters, landed)
	})
}
