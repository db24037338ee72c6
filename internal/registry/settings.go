package registry

import (
	"cmp"
	"slices"
	"strings"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/names"
	"github.com/larder-registry/larder/internal/pattern"
)

// Kind says where a repository's content comes from.
type Kind string

// Hosted repositories hold what is published to them.
const Hosted Kind = "hosted"

// Visibility says who may read a repository.
type Visibility string

// The visibilities.
const (
	Private Visibility = "private"
	Public  Visibility = "public"
)

// Settings are what a manager can change about a repository.
type Settings struct {
	Visibility  Visibility `json:"visibility,omitempty" doc:"private (the default) or public, which anyone may read."`
	Description string     `json:"description" required:"false"`

	ImmutableTags pattern.List `json:"immutable_tags,omitempty" doc:"Patterns of tags that cannot be moved or deleted once they are set. * matches any run of characters."`
}

// clean fills in defaults and fails with [fault.Invalid].
func (s *Settings) clean() (err error) {
	if s.Visibility, err = oneOf("visibility", cmp.Or(s.Visibility, Private), Private, Public); err != nil {
		return err
	}
	if s.ImmutableTags, err = s.ImmutableTags.Clean("immutable_tags"); err != nil {
		return err
	}
	s.Description, err = names.Line("the description", s.Description, maxDescription)
	return err
}

func oneOf[T ~string](field string, value T, allowed ...T) (T, error) {
	if folded := T(names.Fold(string(value))); slices.Contains(allowed, folded) {
		return folded, nil
	}
	words := make([]string, len(allowed))
	for i, word := range allowed {
		words[i] = string(word)
	}
	return "", fault.Invalid.Errorf("the %s must be one of %s, not %.40q", field, strings.Join(words, ", "), value)
}
