package registry

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/larder-registry/larder/internal/cache"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/store/db"
)

// layer is what one source has on a topic: rows, and for a remote one perhaps a document.
type layer struct {
	source
	document *answer
}

// survey is the state of all sources on a topic.
type survey struct {
	layers []layer
	// stamp changes whenever their merged contents could.
	stamp cache.Stamp
	// ifEmpty is the reason why a source is missing, to give if the others have nothing.
	ifEmpty error
}

var stampSeed = maphash.MakeSeed()

// survey brings each remote source's document up to date. A source that fails
// and has no copy fails the whole, so that no lower member stands in for it.
func (p *Package) survey(ctx context.Context, sel Selection) (survey, error) {
	topic := sel.Topic
	s := survey{layers: make([]layer, 0, len(p.sources)), stamp: cache.Stamp(p.repo.revision)}
	for i, src := range p.sources {
		pol := p.policyAt(i)
		if refusal := pol.block(topic.Series, topic.Tag); refusal != nil {
			s.ifEmpty = refusal
			break
		}
		l, state := layer{source: src}, int64(src.stamp)
		if src.repo.kind == Remote {
			var err error
			switch l.document, err = p.reg.document(ctx, src, topic, src.repo.remote.ttl()); {
			case err == nil:
				state = l.document.generation // Caching a listed file changes no listing.
			case errors.Is(err, errWasAbsent):
				s.ifEmpty = err
			case errors.Is(err, errAbsent):
			case sel.Tag == "" && sel.Version == "":
				return s, err
			default: // A higher member may have the one thing that is asked for.
				s.ifEmpty = err
				return s, nil
			}
		}
		s.layers = append(s.layers, l)
		s.stamp = cache.Stamp(maphash.Comparable(stampSeed, [3]int64{int64(s.stamp), src.repo.revision, state})) //nolint:gosec // Any 64 bits do.
		if topic.Tag != "" && l.document != nil {
			break // The first to have a tag decides it.
		}
	}
	return s, nil
}

// read returns what one layer has, before any policy. It fails with errAbsent.
func (p *Package) read(ctx context.Context, l layer, sel Selection) (contents *Contents, _ error) {
	if l.repo.kind == Hosted || sel.Tag == "" {
		err := p.reg.store.Snapshot(ctx, func(ctx context.Context, q *db.Queries) (err error) {
			contents, err = gather(ctx, q, l.key, sel)
			return orAbsent(err)
		})
		if err != nil && !errors.Is(err, errAbsent) {
			return nil, err
		}
	}
	if l.document == nil {
		if contents == nil || l.repo.kind == Remote && len(contents.Versions) == 0 {
			return nil, errAbsent
		}
		return contents, nil
	}
	listed, err := p.reg.parsed(ctx, l.source, sel.Topic, l.document)
	if err != nil {
		return nil, err
	}
	return overlay(listed, cmp.Or(contents, &Contents{}).Versions, sel), nil
}

// overlay makes an upstream's listing agree with the bytes that are cached. A
// cached version stays listed, and described as it was, whatever the upstream
// has done to it since.
func overlay(listed *Contents, cached []Version, sel Selection) *Contents {
	contents := *listed
	contents.Versions = slices.DeleteFunc(slices.Clone(listed.Versions), func(v Version) bool { return sel.Version != "" && v.Name != sel.Version })
	index := indexVersions(contents.Versions)
	for _, version := range cached {
		if i, stillListed := index[version.Name]; stillListed {
			contents.Versions[i].Metadata = version.Metadata
		} else {
			contents.Versions = append(contents.Versions, version)
		}
	}
	return &contents
}

func indexVersions(versions []Version) map[string]int {
	index := make(map[string]int, len(versions))
	for i, version := range versions {
		index[version.Name] = i
	}
	return index
}

// merger builds one listing from layers, of which the first to have a name wins.
type merger struct {
	Contents
	listed   map[string]int
	withheld map[string]bool
	tagged   map[string]bool
	// refusal is why the last withheld version was, and expires when the first comes of age.
	refusal error
	expires time.Time
}

// merge returns the package as its reader may see it, and when that ends by the clock alone.
func (p *Package) merge(ctx context.Context, s survey, sel Selection) (_ *Contents, expires time.Time, _ error) {
	m := merger{listed: map[string]int{}, withheld: map[string]bool{}, tagged: map[string]bool{}}
	found := false
	for i, l := range s.layers {
		contents, err := p.read(ctx, l, sel)
		if errors.Is(err, errAbsent) {
			continue
		}
		if err != nil {
			return nil, expires, err
		}
		pol := p.policyAt(i)
		if p.repo.kind == Hosted && len(pol.blocked) == 0 {
			return contents, expires, nil
		}
		found = true
		m.add(contents, &pol, sel.Tag, p.repo.format)
	}
	switch empty := len(m.Versions) == 0 && len(m.withheld) == 0 && len(m.Attributes) == 0 && (len(m.Tags) == 0 || sel.Version != ""); {
	case empty && s.ifEmpty != nil:
		return nil, expires, s.ifEmpty
	case !found:
		return nil, expires, errAbsent
	case len(m.Versions) == 0 && m.refusal != nil && sel.Subject == "":
		return nil, expires, m.refusal
	}
	m.Name = p.name
	m.settleTags(p.repo.format)
	return &m.Contents, m.expires, nil
}

func (m *merger) add(contents *Contents, pol *policy, askedTag string, format *Format) {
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
		if !format.TagsNameVersions || askedTag != "" || pol.block(tag.Name, tag.Version) == nil {
			m.Tags = append(m.Tags, tag)
		}
	}
	if len(contents.Attributes) > 0 {
		higher := m.Attributes
		m.Attributes = maps.Clone(contents.Attributes)
		maps.Copy(m.Attributes, higher)
	}
}

func (m *merger) addVersion(version Version, pol *policy, askedTag string) {
	if i, shadowed := m.listed[version.Name]; shadowed {
		// A file that the higher member lacks is served from the lower.
		higher := &m.Versions[i]
		for _, file := range version.Files {
			if !slices.ContainsFunc(higher.Files, func(f FileEntry) bool { return f.Path == file.Path }) {
				higher.Files = append(slices.Clip(higher.Files), file)
			}
		}
		return
	}
	if m.withheld[version.Name] {
		return
	}
	allowedAt, refusal := pol.admit(version, askedTag)
	if refusal == nil {
		m.listed[version.Name], m.Versions = len(m.Versions), append(m.Versions, version)
		return
	}
	m.withheld[version.Name], m.refusal = true, refusal
	if !allowedAt.IsZero() && (m.expires.IsZero() || allowedAt.Before(m.expires)) {
		m.expires = allowedAt
	}
}

// settleTags moves each tag of a withheld version to the newest allowed one.
func (m *merger) settleTags(format *Format) {
	for i, tag := range m.Tags {
		switch {
		case !m.withheld[tag.Version]:
		case format.Predecessor != nil:
			m.Tags[i].Version = format.Predecessor(tag, m.Versions)
		default: // The versions are the tag's own history.
			m.Tags[i].Version = m.Versions[len(m.Versions)-1].Name
		}
	}
	if format.Predecessor != nil {
		m.Tags = slices.DeleteFunc(m.Tags, func(tag Tag) bool { return tag.Version == "" })
	}
	slices.SortFunc(m.Tags, func(a, b Tag) int { return strings.Compare(a.Name, b.Name) })
}

// orFailure keeps a listing from saying "not found" on behalf of a source that could not be asked.
func (s survey) orFailure(err error) error {
	if s.ifEmpty != nil && errors.Is(err, fault.NotFound) {
		return s.ifEmpty
	}
	return err
}
