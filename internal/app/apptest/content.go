package apptest

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/rig"
)

// NPM is the address of the npm repository that a first start creates.
const NPM = "/main/npm/npm"

// PutNPM sends a publish to the repository at an address such as [NPM].
func (c Client) PutNPM(repository string, p rig.NPMPackage) Response {
	c.t.Helper()
	return c.Do(http.MethodPut, repository+p.Path(), p.Document())
}

// PublishNPM publishes a small package to [NPM].
func (c Client) PublishNPM(name, version string) rig.NPMPackage {
	c.t.Helper()
	p := rig.NPMPackage{Name: name, Version: version}
	c.PutNPM(NPM, p).Want(http.StatusCreated)
	return p
}

// Items returns the first page of a list below /api/v1.
func Items[T any](c Client, path string) []T {
	c.t.Helper()
	return Decode[paging.Page[T]](c.Get("/api/v1" + path).Want(http.StatusOK)).Items
}

// Objects returns the paths of the objects in the node's blob folder, without the markers.
func (n *Node) Objects() (paths []string) {
	n.t.Helper()
	require.NoError(n.t, fs.WalkDir(os.DirFS(n.Blobs), ".", func(key string, entry fs.DirEntry, err error) error {
		if _, isBlob := blob.MadeAt(key); err == nil && isBlob && !entry.IsDir() {
			paths = append(paths, filepath.Join(n.Blobs, key))
		}
		return err
	}))
	return paths
}

// Rows counts the rows of some tables together.
func (n *Node) Rows(tables ...string) (total int) {
	n.t.Helper()
	for _, table := range tables {
		var count int
		require.NoError(n.t, n.App.Store.DB().QueryRowContext(n.t.Context(), "SELECT COUNT(*) FROM "+table).Scan(&count))
		total += count
	}
	return total
}
