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

// The kinds of repository.
const (
	Hosted  Kind = "hosted"  // It holds what is published to it.
	Remote  Kind = "remote"  // It caches an upstream registry.
	Virtual Kind = "virtual" // It merges other repositories under one address.
)

// Visibility says who may read a repository.
type Visibility string

// The visibilities.
const (
	Private Visibility = "private"
	Public  Visibility = "public"
)

// Settings are what a manager can change about a repository.
type Settings struct {
	Visibility  Visibility   `json:"visibility,omitempty" doc:"private (the default) or public, which anyone may read."`
	Description string       `json:"description" required:"false"`
	Blocked     pattern.List `json:"blocked,omitempty" doc:"NAME or NAME@VERSION patterns that are neither listed nor served. * matches any run of characters."`

	ImmutableTags pattern.List `json:"immutable_tags,omitempty" doc:"Hosted: patterns of tags that cannot be moved or deleted once they are set."`

	Retention Retention `json:"retention,omitzero" required:"false" doc:"Which versions to keep. Without a rule, all of them."`

	Remote *RemoteSettings `json:"remote,omitempty" doc:"Remote: its upstream."`

	Members       []string     `json:"members,omitempty" doc:"Virtual: hosted and remote repositories of its namespace and format. The first to have a version supplies it."`
	PublishTo     string       `json:"publish_to,omitempty" doc:"Virtual: the hosted member that takes its writes."`
	MergeUpstream pattern.List `json:"merge_upstream,omitempty" doc:"Virtual: names that remote members may supply although a hosted member holds them."`
}

// clean fills in defaults and fails with [fault.Invalid].
func (s *Settings) clean(format *Format, kind Kind, limits Limits) (err error) {
	if s.Visibility, err = oneOf("visibility", cmp.Or(s.Visibility, Private), Private, Public); err != nil {
		return err
	}
	if s.Description, err = names.Line("the description", s.Description, maxDescription); err != nil {
		return err
	}
	if s.Blocked, err = cleanRules(format, "blocked", s.Blocked); err != nil {
		return err
	}
	if s.ImmutableTags, err = s.ImmutableTags.Clean("immutable_tags"); err != nil {
		return err
	}
	if err := s.Retention.clean(kind); err != nil {
		return err
	}
	if err := s.cleanMembers(limits.Members); err != nil {
		return err
	}
	if err := s.checkKind(kind); err != nil {
		return err
	}
	if kind != Remote {
		s.Remote = nil
		return nil
	}
	s.Remote = cmp.Or(s.Remote, &RemoteSettings{})
	return s.Remote.clean(format)
}

// checkKind refuses a setting that would have no effect.
func (s *Settings) checkKind(kind Kind) error {
	for _, setting := range []struct {
		name string
		set  bool
		of   Kind
	}{
		{"immutable_tags", len(s.ImmutableTags) > 0, Hosted},
		{"remote", s.Remote != nil && (s.Remote.URL != "" || s.Remote.MinReleaseAge != 0 || s.Remote.Offline || s.Remote.MaxSizeBytes != 0), Remote},
		{"members", len(s.Members) > 0, Virtual},
		{"merge_upstream", len(s.MergeUpstream) > 0, Virtual},
	} {
		if setting.set && setting.of != kind {
			return fault.Invalid.Errorf("%s is a setting of a %s repository, and this one's kind is %s", setting.name, setting.of, kind)
		}
	}
	if kind == Virtual && len(s.Members) == 0 {
		return fault.Invalid.Errorf("a virtual repository needs members")
	}
	return nil
}

func (s *Settings) cleanMembers(limit int) (err error) {
	if len(s.Members) > limit {
		return fault.Invalid.Errorf("a virtual repository has at most %d members (--max-members)", limit)
	}
	members := make([]string, len(s.Members))
	for i, typed := range s.Members {
		if members[i], err = names.Repository.Parse(typed); err != nil {
			return err
		}
		if slices.Contains(members[:i], members[i]) {
			return fault.Invalid.Errorf("the member %s is listed twice", members[i])
		}
	}
	if s.Members, s.PublishTo = members, names.Fold(s.PublishTo); s.PublishTo != "" && !slices.Contains(members, s.PublishTo) {
		return fault.Invalid.Errorf("publish_to must be one of a virtual repository's members, and %.64q is not", s.PublishTo)
	}
	s.MergeUpstream, err = s.MergeUpstream.Clean("merge_upstream")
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
