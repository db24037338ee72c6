package registry

import (
	"context"
	"strings"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/names"
	"github.com/larder-registry/larder/internal/paging"
)

const (
	maxSearchWords = 16
	maxMatches     = 1000
)

// Query says what a search is to find. Only Text is needed.
type Query struct {
	Text       string `query:"q" doc:"Words that the name, description or keywords must all hold."`
	Format     string `query:"format" doc:"Only packages of this format."`
	Namespace  string `query:"namespace" doc:"With repository: only what that one holds."`
	Repository string `query:"repository"`
}

// Found is one page of a search.
type Found struct {
	paging.Page[ListedPackage]
	Total int64 `json:"total" doc:"How many match. The list ends after the best 1,000."`
}

// Search finds stored packages, those whose names match best first.
func (s *Scene) Search(ctx context.Context, query Query, page paging.Request) (Found, error) {
	words, err := searchWords(query.Text)
	if err != nil {
		return Found{}, err
	}
	within, rd, err := s.narrow(ctx, query)
	if err != nil {
		return Found{}, err
	}
	var found Found
	summaries, err := s.reg.search(ctx, words, within, maxMatches, func(matches []place, total int64) (_ []place, err error) {
		all := len(matches)
		if rd != nil {
			if matches, err = rd.unshadowed(ctx, matches, ""); err != nil {
				return nil, err
			}
		}
		places, err := paging.Slice(page, matches)
		found.Next, found.Total = places.Next, total-int64(all-len(matches))
		return places.Items, err
	})
	found.Items = s.place(summaries)
	return found, err
}

// search summarises those of the best matches that pick chooses.
func (reg *Registry) search(ctx context.Context, words []string, within map[int64]bool, keep int, pick func(matches []place, total int64) ([]place, error)) ([]PackageSummary, error) {
	for fresh := false; ; fresh = true {
		matches, total, err := reg.lexicon.find(ctx, reg.store, words, within, keep)
		if err == nil {
			matches, err = pick(matches, total)
		}
		if err != nil {
			return nil, err
		}
		summaries, err := reg.summarise(ctx, matches)
		if err != nil || fresh || len(summaries) == len(matches) {
			return summaries, err
		}
		reg.lexicon.forget() // An eviction leaves no row by which it could have caught up.
	}
}

// narrow returns the ids of the repositories that a search covers, and the one that it names, if any.
func (s *Scene) narrow(ctx context.Context, query Query) (map[int64]bool, *Reader, error) {
	within, format := map[int64]bool{}, names.Fold(query.Format)
	if query.Namespace+query.Repository == "" {
		for id, at := range s.entrances {
			within[id] = format == "" || format == at.Format
		}
		return within, nil, nil
	}
	rd, err := s.reg.Open(ctx, s.caller, Address{query.Namespace, query.Repository, format})
	if err != nil {
		return nil, nil, err
	}
	for _, repo := range rd.repo.sources() {
		_, within[repo.id] = s.entrances[repo.id]
	}
	return within, rd, nil
}

// Search is [Scene.Search] for a protocol, in the repository's sources of one
// kind. It returns up to size names after skip, and how many match.
func (rd *Reader) Search(ctx context.Context, kind Kind, text string, skip, size int32) (found []string, total int64, _ error) {
	words, err := searchWords(text)
	if err != nil {
		return nil, 0, err
	}
	within := map[int64]bool{}
	for _, repo := range rd.repo.sources() {
		within[repo.id] = repo.kind == kind
	}
	summaries, err := rd.reg.search(ctx, words, within, int(skip+size), func(matches []place, all int64) ([]place, error) {
		total = all
		return matches[min(len(matches), int(skip)):], nil
	})
	for _, summary := range summaries {
		found = append(found, summary.Name)
	}
	return found, total, err
}

func searchWords(text string) ([]string, error) {
	words := strings.Fields(strings.ToLower(text))
	if len(words) > maxSearchWords || len(text) > maxSearchText {
		return nil, fault.Invalid.Errorf("a search takes at most %d words and %d bytes", maxSearchWords, maxSearchText)
	}
	return words, nil
}
