package blob_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/blob/bucket"
	"github.com/larder-registry/larder/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const part = 8 << 20

// eachStore runs test on an empty store of each kind.
func eachStore(t *testing.T, test func(*testing.T, blob.Store)) {
	t.Run("disk", func(t *testing.T) {
		t.Parallel()
		store, err := blob.OpenDisk(t.TempDir())
		require.NoError(t, err)
		test(t, store)
	})
	t.Run("s3", func(t *testing.T) {
		t.Parallel()
		test(t, openBucket(t, testenv.S3(t)))
	})
}

func openBucket(t *testing.T, storageURL string) blob.Store {
	address, err := url.Parse(storageURL)
	require.NoError(t, err)
	store, err := bucket.Open(t.Context(), address)
	require.NoError(t, err)
	return store
}

func noise(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(content)
	return content
}

func put(t *testing.T, store blob.Store, content []byte) string {
	key := blob.NewKey()
	require.NoError(t, store.Put(t.Context(), key, stream(bytes.NewReader(content))))
	return key
}

type writerTo func(io.Writer) (int64, error)

func (f writerTo) WriteTo(w io.Writer) (int64, error) { return f(w) }

// stream writes in pieces that do not divide a part.
func stream(source io.Reader) io.WriterTo {
	return writerTo(func(w io.Writer) (int64, error) {
		return io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{source}, make([]byte, 100_003))
	})
}

func keys(t *testing.T, store blob.Store, prefix, after string) (found []string) {
	for object, err := range store.List(t.Context(), prefix, after) {
		require.NoError(t, err)
		found = append(found, object.Key)
	}
	return found
}

func TestObjectsComeBackAsStored(t *testing.T) {
	t.Parallel()
	eachStore(t, func(t *testing.T, store blob.Store) {
		for _, size := range []int{0, 1, part, part + 1, 4*part + 5} {
			content := noise(size)
			key := put(t, store, content)
			object, stored, err := store.Open(t.Context(), key)
			require.NoError(t, err)
			assert.EqualValues(t, size, stored)
			read, err := io.ReadAll(object)
			require.NoError(t, errors.Join(err, object.Close()))
			assert.True(t, bytes.Equal(content, read), "an object of %d bytes", size)

			require.NoError(t, store.Delete(t.Context(), key))
			require.NoError(t, store.Delete(t.Context(), key), "a second delete")
			_, _, err = store.Open(t.Context(), key)
			assert.ErrorIs(t, err, fs.ErrNotExist)
			_, _, err = store.Probe(t.Context(), key)
			assert.ErrorIs(t, err, fs.ErrNotExist)
		}
	})
}

func TestObjectsSeek(t *testing.T) {
	t.Parallel()
	eachStore(t, func(t *testing.T, store blob.Store) {
		content := noise(3000)
		key := put(t, store, content)
		opened, _, err := store.Open(t.Context(), key)
		require.NoError(t, err)
		probed, size, err := store.Probe(t.Context(), key)
		require.NoError(t, err)
		assert.EqualValues(t, len(content), size)
		for _, object := range []io.ReadSeekCloser{opened, probed} {
			assert.NoError(t, iotest.TestReader(struct{ io.ReadSeeker }{object}, content))
			assert.NoError(t, object.Close())
		}
	})
}

func TestAFailedPutLeavesNothing(t *testing.T) {
	t.Parallel()
	eachStore(t, func(t *testing.T, store blob.Store) {
		broke := errors.New("the client hung up")
		for _, size := range []int{10, part + 200_000} {
			err := store.Put(t.Context(), blob.NewKey(), stream(io.MultiReader(bytes.NewReader(noise(size)), iotest.ErrReader(broke))))
			assert.ErrorIs(t, err, broke)
		}
		assert.Empty(t, keys(t, store, "", ""))
		aborted, err := store.AbortPuts(t.Context(), time.Now().Add(time.Hour))
		require.NoError(t, err)
		assert.Zero(t, aborted)
	})
}

func TestListIsOrderedAndResumes(t *testing.T) {
	t.Parallel()
	eachStore(t, func(t *testing.T, store blob.Store) {
		all := []string{
			"2026-12-31/23/5959-z", "2027-01-01/00/0000-a", "2027-01-01/00/0000-b", "2027-01-01/01/0000-a",
			"2027-01-02/00/0000-a", "generation/1", "installation/abc",
		}
		for _, key := range slices.Backward(all) {
			require.NoError(t, store.Put(t.Context(), key, strings.NewReader(key)))
		}
		for _, prefix := range []string{"", "2", "2027-01-01/", "2027-01-01/00/0000-a", "installation/", "absent/"} {
			for _, after := range append([]string{"", "2027-01-01/00/0000-", "2027-01-01/00/3000-", "3"}, all...) {
				want := slices.DeleteFunc(slices.Clone(all), func(key string) bool { return !strings.HasPrefix(key, prefix) || key <= after })
				assert.Equal(t, fmt.Sprint(want), fmt.Sprint(keys(t, store, prefix, after)), "prefix %q after %q", prefix, after)
			}
		}
		for object, err := range store.List(t.Context(), "", "") {
			require.NoError(t, err)
			assert.EqualValues(t, len(object.Key), object.Size)
			assert.WithinDuration(t, time.Now(), object.Modified, time.Hour)
			break
		}
	})
}

func TestListGoesOnPastAPageOfDeletedObjects(t *testing.T) {
	t.Parallel()
	eachStore(t, func(t *testing.T, store blob.Store) {
		const count = 1010
		var puts errgroup.Group
		puts.SetLimit(8)
		for range count {
			puts.Go(func() error { return store.Put(t.Context(), blob.NewKey(), strings.NewReader("")) })
		}
		require.NoError(t, puts.Wait())
		var seen []string
		for object, err := range store.List(t.Context(), "", "") {
			require.NoError(t, err)
			if seen = append(seen, object.Key); len(seen) > 990 {
				require.NoError(t, store.Delete(t.Context(), object.Key))
			}
		}
		assert.Len(t, slices.Compact(seen), count)
		assert.True(t, slices.IsSorted(seen))
	})
}

func TestKeysTellTheirTime(t *testing.T) {
	t.Parallel()
	before := time.Now()
	key := blob.NewKey()
	made, ok := blob.MadeAt(key)
	assert.True(t, ok)
	assert.WithinRange(t, made, before.Truncate(time.Second), time.Now())
	assert.Less(t, blob.KeysFrom(made), key)
	assert.Less(t, key, blob.KeysFrom(made.Add(time.Second)))
	for _, other := range []string{"", "installation/" + key, "2027-01-01/notes.txt"} {
		_, ok := blob.MadeAt(other)
		assert.False(t, ok, other)
	}
}
