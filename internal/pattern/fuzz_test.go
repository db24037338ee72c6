package pattern_test

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/pattern"
)

func FuzzAPatternMatchesAsItsRegularExpression(f *testing.F) {
	f.Add("@a/*-b*", "@a/x/-b")
	f.Add("a*a", "a")
	f.Add("**[?]", "\n[?]")
	f.Fuzz(func(t *testing.T, text, name string) {
		expression, err := regexp.Compile(`^(?s:` + strings.ReplaceAll(regexp.QuoteMeta(text), `\*`, ".*") + `)$`)
		if err == nil && utf8.ValidString(name) {
			require.Equal(t, expression.MatchString(name), pattern.Match(text, name))
		}
	})
}
