// Package names holds the rules for the names and short texts that people type.
package names

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/larder-registry/larder/internal/fault"
)

const maxLength = 64

// A Rule says what one kind of name may look like.
type Rule struct {
	kind    string
	pattern *regexp.Regexp
	hint    string
}

// Namespaces and repositories appear in image references, which allow no more than this.
var segment = regexp.MustCompile(`^[a-z0-9]+([._-][a-z0-9]+)*$`)

const segmentHint = "letters and digits, joined by single dots, dashes or underscores"

// The kinds of name.
var (
	Namespace  = Rule{"namespace", segment, segmentHint}
	Repository = Rule{"repository", segment, segmentHint}
	User       = Rule{"user", regexp.MustCompile(`^[a-z0-9][a-z0-9._@+-]*$`), "letters, digits and . _ @ + -"}
)

// Fold returns the one spelling under which a name is stored and looked up.
func Fold(name string) string {
	return strings.ToLower(strings.Trim(name, " \t\r\n/\ufeff"))
}

// Parse folds name and checks it. It fails with [fault.Invalid].
func (r Rule) Parse(name string) (string, error) {
	name = Fold(name)
	if len(name) > maxLength || !r.pattern.MatchString(name) {
		return "", fault.Invalid.Errorf("%.80q is not a valid %s name: use up to %d %s", name, r.kind, maxLength, r.hint)
	}
	return strings.Clone(name), nil // A cached name must not keep alive the header that it was cut from.
}

// Line trims a one-line text and checks it. It fails with [fault.Invalid].
func Line(what, text string, limit int) (string, error) {
	text = strings.TrimSpace(text)
	switch {
	case utf8.RuneCountInString(text) > limit:
		return "", fault.Invalid.Errorf("%s is longer than %d characters", what, limit)
	case !utf8.ValidString(text), strings.ContainsFunc(text, unicode.IsControl):
		return "", fault.Invalid.Errorf("%s must be one line of text, without control characters", what)
	}
	return text, nil
}

// Storable reports whether both database engines can hold text.
func Storable(text string) bool {
	return utf8.ValidString(text) && strings.IndexByte(text, 0) < 0
}

// Excerpt cuts text to at most limit bytes that are [Storable].
func Excerpt(text string, limit int) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), limit)], "\x00", ""), "")
}

var bareWord = regexp.MustCompile(`^[\w./:@=+-]+$`)

// ShellWord quotes text, if it must, so that a shell takes it as one word.
func ShellWord(text string) string {
	if bareWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
