// Package pattern matches names against the patterns in a repository's settings.
package pattern

import (
	"slices"

	"github.com/ryanuber/go-glob"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/names"
)

const (
	maxPatterns = 1000
	maxLength   = 500
)

// List is patterns in which * stands for any run of characters, slashes
// included. Every other character stands for itself.
type List []string

// Match returns the first pattern that matches all of name.
func (l List) Match(name string) (pattern string, matched bool) {
	for _, pattern := range l {
		if Match(pattern, name) {
			return pattern, true
		}
	}
	return "", false
}

// Clean returns the list without stray spaces, blanks and repeats. It fails
// with [fault.Invalid], in words that name the setting.
func (l List) Clean(setting string) (List, error) {
	if len(l) > maxPatterns {
		return nil, fault.Invalid.Errorf("%s takes at most %d patterns", setting, maxPatterns)
	}
	var clean List
	for _, typed := range l {
		pattern, err := names.Line("a pattern in "+setting, typed, maxLength)
		if err != nil {
			return nil, err
		}
		if pattern != "" && !slices.Contains(clean, pattern) {
			clean = append(clean, pattern)
		}
	}
	return clean, nil
}

// Match reports whether one pattern matches all of name.
func Match(pattern, name string) bool { return glob.Glob(pattern, name) }
