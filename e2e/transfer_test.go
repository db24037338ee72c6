package e2e

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

// barrel is more than socket buffers hold, so one end of a transfer cannot
// finish while the other waits.
var barrel = rig.NPMPackage{Name: "barrel", Version: "1.0.0", Padding: 64 << 20}

func (r repository) openTarball(t *testing.T, p rig.NPMPackage) io.Reader {
	t.Helper()
	body, err := r.Open(t.Context(), http.MethodGet, r.path()+p.TarballPath(), nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = body.Close() })
	return body
}

// requireTarball downloads p, and asserts that its bytes are right.
func (r repository) requireTarball(t *testing.T, p rig.NPMPackage) {
	t.Helper()
	requireBytesOf(t, p, r.openTarball(t, p))
}

func requireBytesOf(t *testing.T, p rig.NPMPackage, tarball io.Reader) {
	t.Helper()
	want, got := sha256.New(), sha256.New()
	_, err := io.Copy(got, tarball)
	require.NoError(t, err)
	require.NoError(t, p.WriteTarball(want))
	require.Equal(t, want.Sum(nil), got.Sum(nil), "the bytes of %s", p.ID())
}

func (r repository) requireAbsent(t *testing.T, path string) {
	t.Helper()
	_, err := r.Get(t.Context(), r.path()+path)
	requireStatus(t, http.StatusNotFound, err)
}

// beginPublish returns once the server has read a good part of p. Calling finish
// sends the rest and returns the outcome.
func (r repository) beginPublish(t *testing.T, p rig.NPMPackage) (finish func() error) {
	t.Helper()
	document := bytes.NewReader(p.Document())
	body, sender := io.Pipe()
	t.Cleanup(func() { _ = sender.Close() })
	outcome := make(chan error, 1)
	go func() {
		_, err := r.Do(t.Context(), http.MethodPut, r.path()+p.Path(), body)
		outcome <- err
	}()
	_, err := io.CopyN(sender, document, document.Size()*3/4)
	require.NoError(t, err)
	return func() error {
		_, err := io.Copy(sender, document)
		return errors.Join(err, sender.Close(), <-outcome)
	}
}

func TestAGracefulStopFinishesTransfers(t *testing.T) {
	t.Parallel()
	node := testenv.Larder(t, "")
	repo := defaultNPM(node)
	repo.publishNPM(t, barrel)
	next := barrel
	next.Version = "2.0.0"
	download, finishPublish := repo.openTarball(t, barrel), repo.beginPublish(t, next)

	require.NoError(t, node.Signal(syscall.SIGTERM))
	stopping := func() bool { return rig.Answers(node.URL+"/readyz")(t.Context()) != nil }
	require.Eventually(t, stopping, time.Minute, 5*time.Millisecond)
	requireBytesOf(t, barrel, download)
	require.NoError(t, finishPublish())
	require.NoError(t, node.Wait())

	require.NoError(t, node.Start(t.Context()))
	repo.requireDownloads(t, 1)
	repo.requireTarball(t, next)
}

func TestAPublishCutByAKillCanBeRetried(t *testing.T) {
	t.Parallel()
	testenv.Engines(t, func(t *testing.T, databaseURL string) {
		node := testenv.Larder(t, databaseURL)
		repo := defaultNPM(node)
		finish := repo.beginPublish(t, barrel)
		repo.publishNPM(t, honey1)
		node.Kill()
		require.Error(t, finish())

		require.NoError(t, node.Start(t.Context()))
		repo.requireTarball(t, honey1)
		repo.requireAbsent(t, barrel.Path())
		repo.requireAbsent(t, barrel.TarballPath())

		repo.publishNPM(t, barrel)
		repo.requireTarball(t, barrel)
		counters, err := repo.Counters(t.Context(), repo.name)
		require.NoError(t, err)
		require.EqualValues(t, 2, counters.Artifacts)
		require.EqualValues(t, len(honey1.Tarball())+len(barrel.Tarball()), counters.SizeBytes)
	})
}

func TestAGibibyteTarballTakesLittleMemory(t *testing.T) {
	t.Parallel()
	node := testenv.Larder(t, "")
	if _, err := node.PeakRSS(); errors.Is(err, errors.ErrUnsupported) {
		testenv.Skip(t, "memory is measured on Linux only")
	}
	repo := defaultNPM(node)
	silo := rig.NPMPackage{Name: "silo", Version: "1.0.0", Padding: 1 << 30}
	repo.publishNPM(t, silo)
	repo.requireTarball(t, silo)

	peak, err := node.PeakRSS()
	require.NoError(t, err)
	t.Logf("peak RSS: %d MiB", peak>>20)
	require.Less(t, peak, int64(100<<20))
}
