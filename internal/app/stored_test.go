package app_test

import (
	"archive/zip"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app"
	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/backup"
	"github.com/larder-registry/larder/internal/datadir"
	"github.com/larder-registry/larder/internal/testenv"
)

var keepFixture = flag.Bool("keep-fixture", false, "add a fixture of the present schema to testdata/")

func TestMain(m *testing.M) { testenv.Main(m) }

func TestStoredDataOpensWhole(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	if *keepFixture {
		folder = "testdata"
	}
	fixtures, err := filepath.Glob("testdata/*.zip")
	require.NoError(t, err)
	for _, path := range append(fixtures, makeFixture(t, folder)) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			testenv.Engines(t, func(t *testing.T, databaseURL string) { checkFixture(t, path, databaseURL) })
		})
	}
}

func checkFixture(t *testing.T, path, databaseURL string) {
	archive, err := zip.OpenReader(path)
	require.NoError(t, err)
	defer archive.Close()
	var exchanges []exchange
	answers, err := fs.ReadFile(archive, answersFile)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(answers, &exchanges))
	require.NotEmpty(t, exchanges)

	data := copyOf(t, archive)
	if databaseURL == "" {
		requireRestorable(t, datadir.Dir(data))
	}
	node := apptest.Start(t, "", fixedBase, "--data="+data)
	if databaseURL != "" {
		node.Stop()
		key, err := datadir.Dir(node.Data).Read(datadir.SecretKey)
		require.NoError(t, err)
		move := app.Migration{Data: node.Data, DatabaseURL: databaseURL, StorageURL: new(url.URL{Scheme: "file", Path: t.TempDir()}).String()}
		require.NoError(t, app.Migrate(t.Context(), move, io.Discard))
		node = apptest.Start(t, databaseURL, fixedBase, "--storage-url="+move.StorageURL, "--secret-key="+key)
	}

	for _, e := range exchanges {
		body := e.ask(node).Want(e.Status).Body
		var then, now any
		switch {
		case e.Status >= http.StatusBadRequest: // The words may change.
		case json.Unmarshal(e.Body, &then) == nil && json.Unmarshal(body, &now) == nil:
			assertKept(t, e.Path, then, now)
		default:
			assert.Equal(t, string(e.Body), string(body), e.Path)
		}
	}
	node.PublishNPM("@acme/jam", "3.0.0")
	node.API(http.MethodPost, "/admin/reconcile", "").Want(http.StatusOK, `"drift":[]`)
	node.API(http.MethodPost, "/admin/gc?full=true", "").Want(http.StatusOK, `"problems":[]`)
	node.API(http.MethodPost, "/admin/verify", "").Want(http.StatusOK, `"problems":[]`)
}

// requireRestorable takes a folder that this version has not migrated yet, as an old backup is.
func requireRestorable(t *testing.T, data datadir.Dir) {
	copied := datadir.Dir(t.TempDir())
	made, err := backup.Make(t.Context(), data, copied, io.Discard)
	require.NoError(t, err)
	restored, err := backup.Restore(t.Context(), copied, datadir.Dir(t.TempDir()), io.Discard)
	require.NoError(t, err)
	require.NotZero(t, made.Copied)
	require.Equal(t, backup.Report{Copied: made.Copied, CopiedBytes: made.CopiedBytes}, restored)
}

// assertKept compares two JSON documents, of which the later may have gained fields.
func assertKept(t *testing.T, where string, then, now any) {
	switch then := then.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		delete(then, "last_reconciled_at") // A start recounts.
		for name, value := range then {
			assertKept(t, where+" "+name, value, fields[name])
		}
	case []any:
		if items, _ := now.([]any); assert.Len(t, items, len(then), where) {
			for i, item := range then {
				assertKept(t, fmt.Sprint(where, " ", i), item, items[i])
			}
		}
	default:
		assert.Equal(t, then, now, where)
	}
}

func copyOf(t *testing.T, data fs.FS) string {
	folder := t.TempDir()
	require.NoError(t, os.CopyFS(folder, data))
	return folder
}
