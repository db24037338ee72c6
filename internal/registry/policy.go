package registry

import (
	"slices"
	"strings"
	"time"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/pattern"
)

// rule is one NAME or NAME@VERSION of a setting.
type rule struct {
	text          string
	name, version string
	owner         Address
}

// parseRule also takes a colon in place of the @, as Maven and OCI users write it.
func parseRule(format *Format, text string) rule {
	r := rule{text: text, name: text, version: "*"}
	if at := strings.LastIndexByte(text, '@'); at > 0 {
		r.name, r.version = text[:at], text[at+1:]
	} else if parts := strings.SplitN(text, ":", format.NameColons+2); len(parts) == format.NameColons+2 {
		r.version = parts[len(parts)-1]
		r.name = strings.TrimSuffix(text, ":"+r.version)
	}
	return r
}

func parseRules(repo *repository, texts pattern.List) []rule {
	rules := make([]rule, len(texts))
	for i, text := range texts {
		rules[i] = parseRule(repo.format, text)
		rules[i].owner = repo.address
	}
	return rules
}

// cleanRules refuses a rule that looks as if it worked and would match nothing.
func cleanRules(format *Format, setting string, texts pattern.List) (pattern.List, error) {
	texts, err := texts.Clean(setting)
	for _, text := range texts {
		r := parseRule(format, text)
		if r.version == "" || strings.ContainsAny(r.name+r.version, "<>^=|,[] ") || r.version[0] == '~' {
			return nil, fault.Invalid.Errorf("%q in %s is neither NAME nor NAME@VERSION; a version is exact or has a *, and is not a range", text, setting)
		}
		if strings.Count(r.name, ":") < format.NameColons && !strings.Contains(r.name, "*") {
			return nil, fault.Invalid.Errorf("%q in %s does not name a package, which here has the form GROUP:ARTIFACT", text, setting)
		}
	}
	return texts, err
}

// rulesAbout appends the rules about a package, by its name or by the one that repo's upstream gives it.
func (repo *repository) rulesAbout(name string, rules, into []rule) []rule {
	var alias string
	if aliasOf := repo.format.Pull.Alias; len(rules) > 0 && aliasOf != nil && repo.kind == Remote {
		alias = aliasOf(repo.upstreamURL, name)
	}
	for _, r := range rules {
		if pattern.Match(r.name, name) || alias != "" && pattern.Match(r.name, alias) {
			into = append(into, r)
		}
	}
	return into
}

// firstMatch finds a rule about any of the names that a version goes by.
func firstMatch(rules []rule, aliases ...string) (rule, bool) {
	for _, r := range rules {
		if r.version == "*" || slices.ContainsFunc(aliases, func(alias string) bool { return alias != "" && pattern.Match(r.version, alias) }) {
			return r, true
		}
	}
	return rule{}, false
}

// policy decides which versions of one package a source may supply. Listings
// and files ask the same policy, so they agree.
type policy struct {
	name    string
	blocked []rule
	// source is nil unless it has a minimum release age.
	source *repository
	exempt []rule

	// tagsOn is by version, and history by tag. See [Registry.loadTags].
	tagsOn  map[string][]string
	history map[string][]Version
}

func (pol *policy) admitsAll() bool { return len(pol.blocked) == 0 && pol.source == nil }

// policyAt returns the policy for one of the sources. What a member blocks, no
// lower member may supply in its place.
func (p *Package) policyAt(index int) policy {
	pol := policy{name: p.name}
	if p.unfiltered {
		return pol
	}
	repo := p.sources[index].repo
	if p.repo.kind == Virtual {
		pol.blocked = repo.rulesAbout(p.name, p.repo.blocked, nil)
	}
	for _, src := range p.sources[:index+1] {
		pol.blocked = repo.rulesAbout(p.name, src.repo.blocked, pol.blocked)
	}
	if repo.remote != nil && repo.remote.MinReleaseAge > 0 {
		pol.source, pol.exempt = repo, repo.rulesAbout(p.name, repo.ageExempt, nil)
	}
	return pol
}

// block fails with [fault.Forbidden] if a rule names any of a version's aliases.
// Without aliases, it asks about the package as a whole.
func (pol *policy) block(aliases ...string) error {
	r, blocked := firstMatch(pol.blocked, aliases...)
	if !blocked {
		return nil
	}
	what := pol.name
	if len(aliases) > 0 && aliases[0] != "" {
		what += "@" + aliases[0]
	}
	return fault.Forbidden.Errorf("%s is blocked by the rule %s of %s", what, r.text, r.owner)
}

// admit fails with [fault.Forbidden] for a version that is blocked or too young.
// For a young one it also says when that ends.
func (pol *policy) admit(v Version, tags ...string) (allowedAt time.Time, _ error) {
	if pol.admitsAll() {
		return time.Time{}, nil
	}
	aliases := slices.Concat([]string{v.Name, v.Series}, tags, pol.tagsOn[v.Name])
	if err := pol.block(aliases...); err != nil || pol.source == nil || v.Name == "" {
		return time.Time{}, err
	}
	minAge := pol.source.remote.MinReleaseAge
	allowedAt = v.PublishedAt.Add(time.Duration(minAge))
	if _, exempt := firstMatch(pol.exempt, aliases...); exempt || !time.Now().Before(allowedAt) {
		return time.Time{}, nil
	}
	return allowedAt, fault.Forbidden.Errorf("%s@%s is younger than the minimum release age of %s that %s sets, going by when it was published or first seen; "+
		"it is allowed from %s, or once min_release_age_except names it", pol.name, v.Name, minAge, pol.source.address, allowedAt.UTC().Format(time.RFC3339))
}

// BlockEdit changes some of a repository's blocked rules, and leaves the others.
type BlockEdit struct {
	Add    []string `json:"add,omitempty"`
	Remove []string `json:"remove,omitempty" doc:"Each must be in the list, as it is written there."`
}

// Apply is an edit for [Reader.Configure].
func (e BlockEdit) Apply(repo *Repository) error {
	for _, rule := range e.Remove {
		i := slices.Index(repo.Blocked, strings.TrimSpace(rule))
		if i < 0 {
			return fault.Invalid.Errorf("%s has no rule %.200s; larder explain tells which rule blocks a version", repo.Name, rule)
		}
		repo.Blocked = slices.Delete(repo.Blocked, i, i+1)
	}
	repo.Blocked = append(repo.Blocked, e.Add...)
	return nil
}
