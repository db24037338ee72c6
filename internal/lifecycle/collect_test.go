package lifecycle_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/datadir"
	"github.com/larder-registry/larder/internal/lifecycle"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/store"
)

// plant leaves an object as a crash would, and returns its path.
func (w world) plant(made, written time.Time) string {
	path := filepath.Join(w.Blobs, blob.KeysFrom(made)+"orphan")
	require.NoError(w.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(w.t, os.WriteFile(path, []byte("orphan"), 0o600))
	require.NoError(w.t, os.Chtimes(path, written, written))
	return path
}

func hoursAgo(hours int) time.Time { return time.Now().Add(-time.Duration(hours) * time.Hour) }

func TestOrphansGoAfterTheGraceAndNothingElseDoes(t *testing.T) {
	each(t, func(t *testing.T, w world) {
		w.putJar("1", "kept").Want(http.StatusCreated)
		orphan, growing, young := w.plant(hoursAgo(50), hoursAgo(50)), w.plant(hoursAgo(40), time.Now()), w.plant(hoursAgo(1), hoursAgo(1))
		foreign := filepath.Join(w.Blobs, "0-notes.txt")
		require.NoError(t, os.WriteFile(foreign, nil, 0o600))

		w.API(http.MethodPost, "/admin/gc?dry_run=true", "").Want(http.StatusOK, `"orphans":1`)
		assert.FileExists(t, orphan)
		assert.EqualValues(t, 1, w.collect().Orphans)
		assert.NoFileExists(t, orphan)
		for _, path := range []string{growing, young, foreign} {
			assert.FileExists(t, path)
		}
		require.NoError(t, os.Chtimes(growing, hoursAgo(30), hoursAgo(30)))
		assert.EqualValues(t, 1, w.collect().Orphans, "an object that was still being written is looked at again")

		behind := w.plant(hoursAgo(60), hoursAgo(60))
		assert.Zero(t, w.collect().Orphans, "what has been swept is not listed again")
		w.API(http.MethodPost, "/admin/gc?full=true", "").Want(http.StatusOK, `"orphans":1`)
		assert.NoFileExists(t, behind)
		w.Get(jar("1")).Want(http.StatusOK, "kept")
	})
}

func TestAnUploadThatOutlastsTheGraceIsRefusedRatherThanLost(t *testing.T) {
	each(t, func(t *testing.T, w world) {
		body, sender := io.Pipe()
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, w.URL+jar("1"), body)
		require.NoError(t, err)
		request.SetBasicAuth("", w.Token)
		request.Close = true
		status := make(chan int, 1)
		go func() {
			defer close(status)
			if response, err := http.DefaultClient.Do(request); assert.NoError(t, err) {
				response.Body.Close()
				status <- response.StatusCode
			}
		}()
		_, err = sender.Write(make([]byte, 1<<20))
		require.NoError(t, err)
		require.Eventually(t, func() bool { return w.collect().Orphans == 1 }, time.Minute, time.Millisecond)
		require.NoError(t, sender.Close())
		assert.Equal(t, http.StatusServiceUnavailable, <-status)
		w.Get(jar("1")).Want(http.StatusNotFound)
		w.requireEmpty()
	}, atOnce...)
}

func TestLayersWithoutAManifestAreShownApartAndExpire(t *testing.T) {
	each(t, func(t *testing.T, w world) {
		w.pushImage("v1", "used")
		w.putBlob(app, "used").Want(http.StatusCreated)
		w.putBlob(app, "abandoned").Want(http.StatusCreated)
		upload := w.Do(http.MethodPost, app+"/blobs/uploads/", nil).Header.Get("Location")
		w.Do(http.MethodPatch, upload, []byte("half")).Want(http.StatusAccepted)
		pending := apptest.Items[registry.PendingPart](w.Client, repositories+"images/pending")
		require.Len(t, pending, 1)
		assert.Contains(t, pending[0].Path, digestOf("abandoned"))
		w.collect()
		require.Len(t, w.Objects(), 4, "all is within its grace")

		w.exec("UPDATE files SET pending_at = 1 WHERE pending_at <> 0")
		w.exec("UPDATE uploads SET active_at = 1")
		w.Do(http.MethodHead, app+"/blobs/"+digestOf("abandoned"), nil).Want(http.StatusOK)
		report := w.collect()
		assert.Equal(t, [3]int64{1, 1, 1}, [3]int64{report.Parts, report.Uploads, report.Blobs})
		assert.Len(t, w.Objects(), 2)
		w.Get(upload).Want(http.StatusNotFound)
		w.Get(app + "/blobs/" + digestOf("used")).Want(http.StatusOK)

		// The client that saw the layer a moment ago is told, and its retry works.
		w.Do(http.MethodPut, app+"/manifests/late", []byte(manifestOf("", "abandoned"))).Want(http.StatusBadRequest, "MANIFEST_BLOB_UNKNOWN")
		w.pushImage("late", "abandoned")
		w.Get(app+"/blobs/"+digestOf("abandoned")).Want(http.StatusOK, "abandoned")
		w.requireNoDrift()
	})
}

func TestASweepGoesOnPastABadRecordAndAfterARestart(t *testing.T) {
	each(t, func(t *testing.T, w world) {
		w.pushImage("v1", "in a bad record")
		w.API(http.MethodDelete, repositories+"images/packages?package=app", "").Want(http.StatusNoContent)
		for _, version := range []string{"stuck", "free"} {
			w.putJar(version, version).Want(http.StatusCreated)
			w.trashJar(version)
		}
		stuck, free := w.objectOf("stuck"), w.objectOf("free")
		require.NoError(t, os.Remove(stuck))
		require.NoError(t, os.MkdirAll(filepath.Join(stuck, "in the way", "too"), 0o700))
		w.exec("UPDATE repositories SET settings = 'not JSON' WHERE name = 'images'")

		report := apptest.Decode[lifecycle.CollectReport](w.API(http.MethodPost, "/admin/gc", "").Want(http.StatusOK))
		require.Len(t, report.Problems.Problems, 2)
		assert.Contains(t, report.Problems.Problems[0], "main/images")
		assert.NoFileExists(t, free)

		// The stuck object's row is gone, as after a crash between the two deletes.
		w.exec("UPDATE repositories SET settings = '{}' WHERE name = 'images'")
		w.Stop()
		require.NoError(t, os.RemoveAll(stuck))
		require.NoError(t, os.WriteFile(stuck, nil, 0o600))
		w = start(t, w.databaseURL, w.Blobs, append(atOnce, "--data="+w.Data)...)
		w.collect()
		w.requireEmpty()
	}, atOnce...)
}

func TestARestoredDatabaseCollectsNothingUntilTheStoreIsAccepted(t *testing.T) {
	t.Parallel()
	folder, lastWeek := t.TempDir(), t.TempDir()
	w := start(t, "", folder, atOnce...)
	w.putJar("1", "restored since").Want(http.StatusCreated)
	w.trashJar("1")
	require.NoError(t, store.Duplicate(t.Context(), w.Data, lastWeek))
	key, err := datadir.Dir(w.Data).Read(datadir.SecretKey)
	require.NoError(t, err)
	w.putJar("2", "published since").Want(http.StatusCreated)
	w.Stop()

	for range 2 { // Its own starts and stops must not let it catch up.
		w.Stop()
		w = start(t, "", folder, append(atOnce, "--data="+lastWeek, "--secret-key="+key)...)
		w.API(http.MethodPost, "/admin/gc", "").Want(http.StatusConflict, "accept-store")
	}
	w.API(http.MethodPost, "/admin/gc?dry_run=true", "").Want(http.StatusOK, `"refusal"`, `"orphans":1`)
	w.Get("/metrics").Want(http.StatusOK, "larder_gc_refusing 1")
	require.Len(t, w.Objects(), 2)

	w.API(http.MethodPost, "/admin/accept-store", "").Want(http.StatusOK, `"was_refusing":true`)
	w.collect()
	w.requireEmpty()
}

func TestTheGuardBearsACrashBetweenItsWritesAndNoStranger(t *testing.T) {
	each(t, func(t *testing.T, w world) {
		w.putJar("1", "kept").Want(http.StatusCreated)
		for range 3 {
			w.exec("UPDATE instance SET previous_generation = generation, generation = generation + 1")
			w.collect()
		}
		markers, err := filepath.Glob(filepath.Join(w.Blobs, "generations", "*"))
		require.NoError(t, err)
		require.Len(t, markers, 2)
		for _, marker := range markers {
			require.NoError(t, os.Remove(marker))
		}
		w.collect() // A copy of only the objects is known by them.

		w.exec("UPDATE instance SET previous_generation = 0, generation = 0")
		w.API(http.MethodPost, "/admin/gc", "").Want(http.StatusConflict)
		w.exec("UPDATE instance SET previous_generation = 9000000000000000000, generation = 9000000000000000001")
		w.API(http.MethodPost, "/admin/gc", "").Want(http.StatusConflict)
	}, atOnce...)
}

func TestDamageIsNeverServedAndAPushRepairsIt(t *testing.T) {
	each(t, func(t *testing.T, w world) {
		contents := map[string]string{}
		for _, version := range []string{"garbled", "missing", "short", "whole"} {
			contents[version] = strings.Repeat(version, 40_000) // Too large to be hashed when served.
			w.putJar(version, contents[version]).Want(http.StatusCreated)
			w.Get(jar(version)).Want(http.StatusOK)
		}
		garbled := w.objectOf(contents["garbled"])
		garble := func(text string) { require.NoError(t, os.WriteFile(garbled, []byte(text), 0o600)) }
		garble(strings.ToUpper(contents["garbled"]))
		require.NoError(t, os.Remove(w.objectOf(contents["missing"])))
		require.NoError(t, os.Truncate(w.objectOf(contents["short"]), 10))

		problems := w.verify()
		require.Len(t, problems, 3)
		for _, problem := range problems {
			assert.Equal(t, "com.acme:lib", problem.Package)
			w.Get(jar(problem.Version)).Want(http.StatusInternalServerError, "damaged")
		}
		w.API(http.MethodPost, "/admin/gc?full=true", "").Want(http.StatusOK, `"orphans":0`)
		garble(contents["garbled"])
		assert.Len(t, w.verify(), 2, "a copy that is whole again is taken back")
		w.Get(jar("garbled")).Want(http.StatusOK)
		garble(strings.ToUpper(contents["garbled"]))
		assert.Len(t, w.verify(), 3)

		for version, content := range contents {
			require.Less(t, w.putJar(version, content).Status, 300)
			assert.Equal(t, content, string(w.Get(jar(version)).Want(http.StatusOK).Body), version)
		}
		assert.Empty(t, w.verify())
		w.collect()
		assert.Len(t, w.Objects(), len(contents))
	}, atOnce...)
}
