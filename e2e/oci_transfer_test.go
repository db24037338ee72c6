package e2e

import (
	"bytes"
	"errors"
	"flag"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

var layerMiB = flag.Int64("layer-mib", 512, "size of the layer whose transfer must take little memory")

func defaultOCI(node *rig.Larder) repository { return repository{node.Client, "oci", "images"} }

// blobs is the address below which an OCI repository keeps the blobs of one image.
func (r repository) blobs() string { return "/v2/main/" + r.name + "/silo/blobs/" }

func (r repository) beginUpload(t *testing.T) (address string) {
	t.Helper()
	address, err := r.BeginUpload(t.Context(), strings.TrimSuffix(r.blobs(), "/blobs/"))
	require.NoError(t, err)
	return address
}

func (r repository) sendChunk(t *testing.T, upload string, chunk io.Reader) {
	t.Helper()
	_, err := r.Do(t.Context(), http.MethodPatch, upload, chunk)
	require.NoError(t, err)
}

// finishUpload ends an upload, and asserts that the blob comes back with its digest.
func (r repository) finishUpload(t *testing.T, upload string, want digest.Digest) {
	t.Helper()
	_, err := r.Do(t.Context(), http.MethodPut, upload+"?digest="+want.String(), nil)
	require.NoError(t, err)
	blob, err := r.Open(t.Context(), http.MethodGet, r.blobs()+want.String(), nil)
	require.NoError(t, err)
	defer blob.Close()
	got, err := digest.FromReader(blob)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestAnUploadGoesOnAfterAKill(t *testing.T) {
	t.Parallel()
	testenv.Engines(t, func(t *testing.T, databaseURL string) {
		node := testenv.Larder(t, databaseURL)
		repo := defaultOCI(node)
		upload := repo.beginUpload(t)
		repo.sendChunk(t, upload, strings.NewReader("before "))

		body, sender := io.Pipe()
		cut := make(chan error)
		go func() {
			_, err := repo.Do(t.Context(), http.MethodPatch, upload, body)
			cut <- err
		}()
		_, err := io.Copy(sender, bytes.NewReader(make([]byte, 32<<20))) // More than sockets hold.
		require.NoError(t, err)
		node.Kill()
		require.NoError(t, sender.Close())
		require.Error(t, <-cut)

		require.NoError(t, node.Start(t.Context()))
		repo.sendChunk(t, upload, strings.NewReader("after"))
		repo.finishUpload(t, upload, digest.FromString("before after"))
	})
}

func TestALargeLayerTakesLittleMemory(t *testing.T) {
	t.Parallel()
	node := testenv.Larder(t, "")
	repo, sent := defaultOCI(node), digest.SHA256.Digester()
	upload := repo.beginUpload(t)
	repo.sendChunk(t, upload, io.TeeReader(io.LimitReader(rig.Noise("silo"), *layerMiB<<20), sent.Hash()))
	repo.finishUpload(t, upload, sent.Digest())

	peak, err := node.PeakRSS()
	if errors.Is(err, errors.ErrUnsupported) {
		testenv.Skip(t, "memory is measured on Linux only")
	}
	require.NoError(t, err)
	t.Logf("peak RSS: %d MiB", peak>>20)
	require.Less(t, peak, int64(100<<20))
}
