package e2e

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

// defaultNPM returns the npm repository that a first start creates.
func defaultNPM(node *rig.Larder) repository { return repository{node.Client, "npm", "npm"} }

func TestFirstStartKeepsItsTokenInAPrivateFile(t *testing.T) {
	t.Parallel()
	node := testenv.NewLarder(t)
	node.Token = ""
	require.NoError(t, node.Start(t.Context()))

	file := filepath.Join(node.Data, "admin-token")
	info, err := os.Stat(file)
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o600), info.Mode())
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	repo := defaultNPM(node)
	repo.Token = strings.TrimSpace(string(content))
	repo.publishNPM(t, honey1)

	require.NoError(t, node.Stop())
	require.Contains(t, node.Output(), "admin-token", "a newcomer is told where the token is")
	require.NotContains(t, node.Output(), repo.Token)

	require.NoError(t, node.Start(t.Context()))
	repo.requireTarball(t, honey1)
}

func TestAGivenTokenIsNeitherPrintedNorStored(t *testing.T) {
	t.Parallel()
	node := testenv.Larder(t, "")
	defaultNPM(node).publishNPM(t, honey1)
	require.NoError(t, node.Stop())

	require.NotContains(t, node.Output(), node.Token)
	require.NoError(t, filepath.WalkDir(node.Data, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		require.Equal(t, -1, bytes.Index(content, []byte(node.Token)), "%s holds the token", path)
		return err
	}))
}

func TestASecondServerOnTheDataFolderIsRefused(t *testing.T) {
	t.Parallel()
	first := testenv.Larder(t, "")
	second := testenv.NewLarder(t)
	second.Data = first.Data

	err := second.Start(t.Context())
	require.ErrorContains(t, err, "exit status")
	require.ErrorContains(t, err, first.Data)
	defaultNPM(first).publishNPM(t, honey1)

	first.Kill()
	require.NoError(t, second.Start(t.Context()), "a killed server leaves no lock behind")
	defaultNPM(second).requireTarball(t, honey1)
}
