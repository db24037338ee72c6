package names_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/names"
)

func TestNamesAreFoldedAndChecked(t *testing.T) {
	t.Parallel()
	for _, typed := range []string{"my-repo", " My-Repo/\r\n", "\ufeff/MY-REPO"} {
		name, err := names.Repository.Parse(typed)
		require.NoError(t, err)
		assert.Equal(t, "my-repo", name)
	}
	for _, typed := range []string{"", "..", "a/b", "a b", "-a", "a--b", "é", strings.Repeat("a", 65)} {
		_, err := names.Repository.Parse(typed)
		assert.ErrorIs(t, err, fault.Invalid, typed)
	}
}

func TestTextsStayStorable(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "ab", names.Excerpt("a\x00bé", 4))
	for _, text := range []string{"two\nlines", "\xff", "far too long"} {
		_, err := names.Line("it", text, 10)
		assert.ErrorIs(t, err, fault.Invalid, text)
	}
}
