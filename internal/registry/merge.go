package registry

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
)

// errShadowed is the fate of a version that a higher source has too.
var errShadowed = errors.New("shadowed")

// merger builds one listing from layers, of which the first to have a name wins.
type merger struct {
	Contents
	format   *Format
	found    bool
	listed   map[string]int
	withheld map[string]bool
	tagged   map[string]bool
	// refusal is why the last withheld version was, and expires when the first comes of age.
	refusal error
	expires time.Time

	// decisions are kept, by layer, only if this is not nil.
	decisions [][]decision
	layer     int
}

// decision is what became of a version, or of a tag that stands for one.
type decision struct {
	name, series string
	refusal      error
}

func newMerger(format *Format) *merger {
	return &merger{format: format, listed: map[string]int{}, withheld: map[string]bool{}, tagged: map[string]bool{}}
}

// merge returns the package as its reader may see it, and when that ends by the clock alone.
func (p *Package) merge(ctx context.Context, s survey, sel Selection) (_ *Contents, expires time.Time, err error) {
	if p.repo.kind == Hosted && len(s.layers) == 1 && len(p.policyAt(0).blocked) == 0 {
		contents, err := p.read(ctx, s.layers[0], sel)
		return contents, expires, err
	}
	m := newMerger(p.repo.format)
	if err := p.addLayers(ctx, m, s, sel); err != nil {
		return nil, expires, err
	}
	switch empty := len(m.Versions) == 0 && len(m.withheld) == 0 && len(m.Attributes) == 0 && (len(m.Tags) == 0 || sel.Version != ""); {
	case empty && s.ifEmpty != nil:
		return nil, expires, s.ifEmpty
	case !m.found:
		return nil, expires, errAbsent
	case len(m.Versions) == 0 && m.refusal != nil && sel.Subject == "":
		return nil, expires, m.refusal
	}
	m.Name = p.name
	m.settleTags()
	return &m.Contents, m.expires, nil
}

// addLayers gives the merger each layer, under that layer's policy.
func (p *Package) addLayers(ctx context.Context, m *merger, s survey, sel Selection) error {
	for i, l := range s.layers {
		contents, err := p.read(ctx, l, sel)
		if errors.Is(err, errAbsent) {
			continue
		}
		if err != nil {
			return err
		}
		pol := p.policyAt(i)
		if err := p.reg.loadTags(ctx, l.source, &pol); err != nil {
			return err
		}
		for _, other := range s.layers {
			if !m.found && other.repo.kind == Remote {
				p.reg.keepMiss(ctx, other.source, l.source, sel.key())
			}
		}
		m.found, m.layer = true, i
		m.add(contents, &pol, sel.Tag)
	}
	return nil
}

func (m *merger) add(contents *Contents, pol *policy, askedTag string) {
	if m.CreatedAt.IsZero() {
		m.CreatedAt = contents.CreatedAt
	}
	if contents.UpdatedAt.After(m.UpdatedAt) {
		m.UpdatedAt = contents.UpdatedAt
	}
	if askedTag != "" && m.tagged[askedTag] {
		return
	}
	for _, version := range contents.Versions {
		m.addVersion(version, pol, askedTag)
	}
	for _, tag := range contents.Tags {
		if m.tagged[tag.Name] {
			continue
		}
		m.tagged[tag.Name] = true
		if m.format.TagsNameVersions && askedTag == "" {
			allowedAt, refusal := pol.admitTag(tag.Name)
			if m.decide(decision{name: tag.Name, refusal: refusal}, allowedAt); refusal != nil {
				continue
			}
		}
		m.Tags = append(m.Tags, tag)
	}
	if len(contents.Attributes) > 0 {
		higher := m.Attributes
		m.Attributes = maps.Clone(contents.Attributes)
		maps.Copy(m.Attributes, higher)
	}
}

func (m *merger) addVersion(version Version, pol *policy, askedTag string) {
	d := decision{version.Name, version.Series, errShadowed}
	var allowedAt time.Time
	if i, shadowed := m.listed[version.Name]; shadowed {
		// A file that the higher member lacks is served from the lower.
		higher := &m.Versions[i]
		for _, file := range version.Files {
			if !slices.ContainsFunc(higher.Files, func(f FileEntry) bool { return f.Path == file.Path }) {
				higher.Files = append(slices.Clip(higher.Files), file)
			}
		}
	} else if !m.withheld[version.Name] {
		if allowedAt, d.refusal = pol.admit(version, askedTag); d.refusal == nil {
			m.listed[version.Name], m.Versions = len(m.Versions), append(m.Versions, version)
		} else {
			m.withheld[version.Name], m.refusal = true, d.refusal
		}
	}
	m.decide(d, allowedAt)
}

// decide notes a decision, which holds until allowedAt unless that is zero.
func (m *merger) decide(d decision, allowedAt time.Time) {
	m.expires = sooner(m.expires, allowedAt)
	if m.decisions != nil {
		m.decisions[m.layer] = append(m.decisions[m.layer], d)
	}
}

// sooner takes a zero time for never.
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// settleTags moves each tag of a withheld version to the newest allowed one.
func (m *merger) settleTags() {
	for i, tag := range m.Tags {
		switch {
		case !m.withheld[tag.Version]:
		case m.format.Predecessor != nil:
			m.Tags[i].Version = m.format.Predecessor(tag, m.Versions)
		default: // The versions are the tag's own history.
			m.Tags[i].Version = m.Versions[len(m.Versions)-1].Name
		}
	}
	if m.format.Predecessor != nil {
		m.Tags = slices.DeleteFunc(m.Tags, func(tag Tag) bool { return tag.Version == "" })
	}
	slices.SortFunc(m.Tags, func(a, b Tag) int { return strings.Compare(a.Name, b.Name) })
}
