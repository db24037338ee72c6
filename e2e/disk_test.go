package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

// smallDisk starts a node in a user namespace, with a file system of its own at
// the folder disk. That takes no root, and lets the test trace the node. It
// returns a function that gives the test's path to one of the node's.
func smallDisk(t *testing.T, disk, data, blobs string) (*rig.Larder, func(path string) string) {
	t.Helper()
	node := testenv.NewLarder(t, "--storage-url=file://"+blobs)
	node.Data = data
	node.Launcher = []string{testenv.Need(t, "unshare"), "--map-root-user", "--mount", "sh", "-c", `mount -t tmpfs -o size=32m none "$0" && exec "$@"`, disk}
	if _, err := (rig.Command{Path: node.Launcher[0], Args: slices.Concat(node.Launcher[1:], []string{"true"})}).Run(t.Context()); err != nil {
		testenv.Skip(t, "allow user namespaces (sysctl user.max_user_namespaces, kernel.apparmor_restrict_unprivileged_userns): "+err.Error())
	}
	require.NoError(t, node.Start(t.Context()))
	return node, func(path string) string { return fmt.Sprintf("/proc/%d/root%s", node.PID(), path) }
}

// failCalls makes system calls of a running node fail, all or those on some paths, until heal is called.
func failCalls(t *testing.T, node *rig.Larder, calls, errno string, paths ...string) (heal func()) {
	t.Helper()
	args := []string{"--follow-forks", fmt.Sprint("--attach=", node.PID()), "--output=/dev/null", "--trace=" + calls, "--inject=" + calls + ":error=" + errno}
	for _, path := range paths {
		args = append(args, "--trace-path="+path)
	}
	tracer, err := rig.Command{Path: testenv.Need(t, "strace"), Args: args}.Start()
	require.NoError(t, err)
	t.Cleanup(tracer.Kill)
	require.Eventually(t, func() bool { return strings.Contains(tracer.Output(), "attached") }, time.Minute, time.Millisecond)
	return func() { require.ErrorContains(t, tracer.Stop(), "detached") }
}

// outage holds the stories that a node has been told, whatever its disk does.
type outage struct {
	*testing.T
	node    *rig.Larder
	stories []*story
}

// tell tells a story for each format, size and way of uploading.
func (o *outage) tell(check func(*story, error)) {
	for range 6 {
		s := newStory(len(o.stories) + 1)
		o.stories = append(o.stories, s)
		check(s, s.tell(o.Context(), o.node.Client))
	}
}

// survive asserts that a fault refuses writes with a status and a cause, and spares reads, and that all is well after it.
func (o *outage) survive(status int, cause string, begin func() (end func())) {
	o.tell(func(_ *story, err error) { require.NoError(o, err) })
	end := begin()
	o.tell(func(s *story, err error) {
		require.Contains(o, requireStatus(o.T, status, err), cause, s.format)
	})
	requireStatus(o.T, status, o.node.PublishNPM(o.Context(), defaultNPM(o.node).path(), rig.NPMPackage{Name: "large", Version: "1.0.0", Padding: 1 << 20}))
	for _, s := range o.stories {
		s.requireAsAcknowledged(o.T, o.node.Client)
	}
	require.NoError(o, rig.Answers(o.node.URL+"/readyz")(o.Context()))

	end()
	for _, s := range o.stories {
		require.NoError(o, s.tell(o.Context(), o.node.Client))
	}
	requireSound(o.T, o.node.Client)
}

func TestAFullDiskRefusesWritesUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	for _, full := range []string{"data", "blobs", "data and blobs"} {
		t.Run(full, func(t *testing.T) {
			t.Parallel()
			small, large := t.TempDir(), t.TempDir()
			place := func(name string) string {
				if strings.Contains(full, name) {
					return filepath.Join(small, name)
				}
				return filepath.Join(large, name)
			}
			node, inside := smallDisk(t, small, place("data"), place("blobs"))
			repo := defaultNPM(node)
			repo.publishNPM(t, honey1)
			require.NoError(t, node.Mirror(t.Context(), "npm", "npm", node.URL))

			o := &outage{T: t, node: node}
			var downloads int64
			o.survive(http.StatusInsufficientStorage, "disk is full", func() func() {
				objects := objectsIn(t, inside(place("blobs")))
				ballast, err := os.Create(inside(filepath.Join(small, "ballast")))
				require.NoError(t, err)
				_, err = io.Copy(ballast, rig.Noise("ballast"))
				require.ErrorIs(t, err, syscall.ENOSPC)
				require.NoError(t, ballast.Close())
				for room := strings.Contains(full, "data"); room; { // SQLite may have some left in its log.
					room = node.API(t.Context(), http.MethodPost, "/tokens", map[string]string{"name": "filler"}, nil) == nil
				}
				for range 3 {
					_, err := node.Get(t.Context(), "/main/npm/npm-all"+honey1.TarballPath())
					require.NoError(t, err)
					downloads++
					_ = node.API(t.Context(), http.MethodPost, "/admin/drain", nil, nil) // It fails if the database's disk is the full one.
				}
				return func() {
					require.Equal(t, objects, objectsIn(t, inside(place("blobs"))), "a refused write keeps no room")
					require.NoError(t, os.Remove(ballast.Name()))
				}
			})
			require.NoError(t, node.CheckDownloads(t.Context(), "npm-all", downloads))
			for _, s := range o.stories {
				s.requireAsAcknowledged(t, node.Client)
			}
		})
	}
}

func TestAFailingDiskRefusesWritesUntilItWorks(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	node, _ := smallDisk(t, t.TempDir(), data, filepath.Join(data, "blobs"))
	wal := filepath.Join(data, "larder.db-wal")
	o := &outage{T: t, node: node}
	for _, fault := range []struct {
		calls, errno string
		paths        []string
	}{
		{"fsync,fdatasync", "EIO", nil},
		{"fsync,fdatasync", "EIO", []string{wal}},
		{"pwrite64", "EROFS", []string{wal}},
	} {
		o.survive(http.StatusInternalServerError, "cannot read or write its disk", func() func() {
			return failCalls(t, node, fault.calls, fault.errno, fault.paths...)
		})
	}
	node.Kill()
	require.NoError(t, node.Start(t.Context()))
	for _, s := range o.stories {
		s.requireAsAcknowledged(t, node.Client)
	}
}

func TestAFailedReadIsNeitherServedNorRemembered(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	node, _ := smallDisk(t, t.TempDir(), data, filepath.Join(data, "blobs"))
	repo, large := defaultNPM(node), rig.NPMPackage{Name: "large", Version: "1.0.0", Padding: 1 << 20}
	repo.publishNPM(t, honey1)
	repo.publishNPM(t, large)
	objects, err := filepath.Glob(filepath.Join(data, "blobs", "2*", "*", "*"))
	require.NoError(t, err)

	heal := failCalls(t, node, "read,pread64,sendfile", "EIO", objects...)
	_, err = node.Get(t.Context(), repo.path()+honey1.TarballPath())
	require.Contains(t, requireStatus(t, http.StatusInternalServerError, err), "cannot read or write its disk")
	_, err = node.Get(t.Context(), repo.path()+large.TarballPath())
	require.Error(t, err)
	require.Regexp(t, `"level":"ERROR".*large-1.0.0.tgz.*input/output error`, node.Output())
	heal()

	repo.requireTarball(t, honey1)
	repo.requireTarball(t, large)
	repo.requireDownloads(t, 2)
}
