package durable_test

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/durable"
)

func TestFailedCreateLeavesNoFile(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "file")
	broken := bufio.NewReader(io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrClosedPipe)))
	assert.ErrorIs(t, durable.Create(path, broken), io.ErrClosedPipe)
	assert.NoFileExists(t, path)
}

func TestReplaceGetsPastACrashedDraft(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, durable.Replace(path, "old"))
	require.NoError(t, os.WriteFile(path+".new", []byte("a long draft"), 0o600))
	require.NoError(t, durable.Replace(path, "new"))
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "new", string(content))
	assert.NoFileExists(t, path+".new")
}
