package registry

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"slices"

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
		l, state := layer{source: src}, [2]int64{int64(src.stamp)}
		if src.repo.kind == Remote {
			_ = p.resolveBlockedTags(ctx, i, &pol, false) // A listing does without; a file may not.
			var err error
			switch l.document, err = p.reg.document(ctx, src, topic, src.repo.remote.ttl()); {
			case err == nil && src.repo.format.Pull.OpensOnlyListed:
				state = [2]int64{1: l.document.generation} // Caching a listed file changes no listing.
			case err == nil:
				state[1] = l.document.generation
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
		s.stamp = cache.Stamp(maphash.Comparable(stampSeed, [4]int64{int64(s.stamp), src.repo.revision, state[0], state[1]})) //nolint:gosec // Any 64 bits do.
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

// orFailure keeps a listing from saying "not found" on behalf of a source that could not be asked.
func (s survey) orFailure(err error) error {
	if s.ifEmpty != nil && errors.Is(err, fault.NotFound) {
		return s.ifEmpty
	}
	return err
}
