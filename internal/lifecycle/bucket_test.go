package lifecycle_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/blob/bucket"
	"github.com/larder-registry/larder/internal/testenv"
)

func TestCollectionOnS3(t *testing.T) {
	t.Parallel()
	address, err := url.Parse(testenv.S3(t))
	require.NoError(t, err)
	objects, err := bucket.Open(t.Context(), address)
	require.NoError(t, err)
	keys := func(prefix string) (found []string) {
		for object, err := range objects.List(t.Context(), prefix, "") {
			require.NoError(t, err)
			found = append(found, object.Key)
		}
		return found
	}
	w := world{Node: apptest.Start(t, testenv.Postgres(t), append(atOnce, "--storage-url="+address.String())...), t: t}

	w.putJar("kept", "shared").Want(http.StatusCreated)
	kept := keys("2")
	for version, content := range map[string]string{"twin": "shared", "alone": "alone"} {
		w.putJar(version, content).Want(http.StatusCreated)
		w.trashJar(version)
	}
	w.putBlob(app, "abandoned").Want(http.StatusCreated)
	upload := w.Do(http.MethodPost, app+"/blobs/uploads/", nil).Header.Get("Location")
	w.Do(http.MethodPatch, upload, []byte("half")).Want(http.StatusAccepted)
	for _, key := range []string{blob.KeysFrom(hoursAgo(50)) + "orphan", "0-notes.txt"} {
		require.NoError(t, objects.Put(t.Context(), key, strings.NewReader("planted")))
	}
	require.Len(t, keys("2"), 5)

	// S3 dates an object by its own clock, in whole seconds.
	for deadline := time.Now().Add(time.Minute); len(keys("2")) > 1 && time.Now().Before(deadline); {
		w.collect()
	}
	assert.Equal(t, kept, keys("2"))
	assert.Len(t, keys("0"), 1, "what is not Larder's stays")
	w.Get(jar("kept")).Want(http.StatusOK, "shared")
	assert.Empty(t, w.verify())
	w.requireNoDrift()
	assert.EqualValues(t, len("shared"), w.namespace().DeduplicatedSizeBytes)

	w.exec("UPDATE instance SET previous_generation = 0, generation = 0")
	w.API(http.MethodPost, "/admin/gc", "").Want(http.StatusConflict, "accept-store")
}
