package registry

import (
	"context"
	"strings"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/store/db"
)

const maxSearchWords = 16

var likeEscaper = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")

// Search finds the stored packages whose name, description or keywords hold
// every word of text, in each source of one kind in turn. It returns up to size
// names after skip, and how many match.
func (rd *Reader) Search(ctx context.Context, kind Kind, text string, skip, size int32) (found []string, total int64, _ error) {
	query, err := searchFor(text)
	if err != nil {
		return nil, 0, err
	}
	for _, repo := range rd.repo.sources() {
		if repo.kind != kind {
			continue
		}
		// At least one row, since the rows carry the count.
		query.RepositoryID, query.PageSize = repo.id, max(skip+size, 1)
		rows, err := rd.reg.store.Read.SearchPackages(ctx, query)
		if err != nil {
			return nil, 0, err
		}
		for _, row := range rows {
			found = append(found, row.Name)
		}
		if len(rows) > 0 {
			total += rows[0].Total
		}
	}
	return found[min(len(found), int(skip)):min(len(found), int(skip+size))], total, nil
}

func searchWords(text string) ([]string, error) {
	words := strings.Fields(strings.ToLower(text))
	if len(words) > maxSearchWords || len(text) > maxSearchText {
		return nil, fault.Invalid.Errorf("a search takes at most %d words and %d bytes", maxSearchWords, maxSearchText)
	}
	return words, nil
}

func searchFor(text string) (db.SearchPackagesParams, error) {
	words, err := searchWords(text)
	if err != nil {
		return db.SearchPackagesParams{}, err
	}
	patterns := [][]string{{"%"}}
	for _, word := range words {
		patterns = append(patterns, []string{"%" + likeEscaper.Replace(word) + "%"})
	}
	first := min(1, len(words))
	others, err := db.Table(patterns[first+1:])
	return db.SearchPackagesParams{Phrase: strings.Join(words, " "), FirstPattern: patterns[first][0], Patterns: others}, err
}
