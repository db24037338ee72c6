package pattern_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/pattern"
)

func TestMatch(t *testing.T) {
	t.Parallel()
	list := pattern.List{"v*", "@forks/*", "*.*.*", "a?[c]", "ab*ba"}
	for name, want := range map[string]string{
		"v": "v*", "v1.2.3": "v*", "@forks/a/b": "@forks/*", "1.2.3": "*.*.*", "a?[c]": "a?[c]", "abba": "ab*ba",
		"dev": "", "V1": "", "1.2": "", "abc": "", "aba": "", "": "",
	} {
		got, matched := list.Match(name)
		assert.Equal(t, want, got, name)
		assert.Equal(t, want != "", matched, name)
	}
}

func TestClean(t *testing.T) {
	t.Parallel()
	clean, err := pattern.List{" v*\r\n", "", "v*", "latest"}.Clean("immutable_tags")
	require.NoError(t, err)
	assert.Equal(t, pattern.List{"v*", "latest"}, clean)

	for _, bad := range []pattern.List{{"a\nb"}, {strings.Repeat("a", 501)}, make(pattern.List, 1001)} {
		_, err := bad.Clean("immutable_tags")
		assert.ErrorIs(t, err, fault.Invalid)
		assert.ErrorContains(t, err, "immutable_tags")
	}
}
