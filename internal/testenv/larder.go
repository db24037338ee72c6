package testenv

import (
	"errors"
	"io/fs"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/rig"
)

// Larder starts a node of the built binary with a new data folder, on SQLite
// when databaseURL is empty.
func Larder(t testing.TB, databaseURL string, flags ...string) *rig.Larder {
	t.Helper()
	node := NewLarder(t, flags...)
	if databaseURL != "" {
		node.Flags = append(node.Flags, "--database-url", databaseURL)
	}
	require.NoError(t, node.Start(t.Context()))
	return node
}

// NewLarder returns a node for the test to adjust and start. The node is killed
// when the test ends, and a failed test shows the end of its log.
func NewLarder(t testing.TB, flags ...string) *rig.Larder {
	t.Helper()
	require.NoError(t, dependOnSources())
	node, err := rig.NewLarder(filepath.Join(t.TempDir(), "data"), flags...)
	require.NoError(t, err)
	t.Cleanup(func() {
		if node.Process == nil {
			return
		}
		node.Kill()
		if t.Failed() {
			t.Logf("the log of %s ends:\n%s", node.Addr, node.Tail(8<<10))
		}
	})
	return node
}

// dependOnSources lists the program's sources. `go test` notes what a test
// opens, and would otherwise replay a cached pass after the program changed.
var dependOnSources = sync.OnceValue(func() error {
	root, err := rig.Root()
	if err != nil {
		return err
	}
	visit := func(_ string, _ fs.DirEntry, err error) error { return err }
	return errors.Join(
		filepath.WalkDir(filepath.Join(root, "cmd"), visit),
		filepath.WalkDir(filepath.Join(root, "internal"), visit),
	)
})
