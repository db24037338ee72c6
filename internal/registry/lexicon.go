package registry

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

const (
	// A change is dated before it commits, by its own node's clock. Each search
	// looks back far enough for the usual one, and now and then for the slowest.
	usualLag, worstLag = 2 * time.Second, time.Minute
)

// lexicon keeps every package's words in memory, from the first search on. An
// index of words would make each publish dearer, and finds no part of a word.
// The zero value is ready.
type lexicon struct {
	mu      sync.Mutex
	entries []lexiconEntry
	byID    map[int64]int
	// readAt is when the last reading began, and settledAt the last thorough one.
	readAt, settledAt time.Time
}

type lexiconEntry struct {
	id, repositoryID int64
	name, text       string // In lower case. The text begins with the name.
	live             bool
}

// catchUp reads the packages that have changed since it last ran.
func (l *lexicon) catchUp(ctx context.Context, st *store.Store) error {
	now, since := time.Now(), l.readAt.Add(-usualLag)
	thorough := now.Sub(l.settledAt) > worstLag
	if thorough {
		since = l.settledAt.Add(-worstLag)
	}
	// Other searches wait for this, so it outlives a caller who hangs up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), worstLag)
	defer cancel()
	rows, err := st.Read.PackagesUpdatedSince(ctx, db.At(since))
	if err != nil {
		return err
	}
	if l.byID == nil {
		l.byID, l.entries = make(map[int64]int, len(rows)), make([]lexiconEntry, 0, len(rows))
	}
	for _, row := range rows {
		name := row.SearchText[:min(len(row.SearchText), len(strings.ToLower(row.Name)))]
		entry := lexiconEntry{row.ID, row.RepositoryID, name, row.SearchText, row.Live}
		if i, known := l.byID[row.ID]; known {
			l.entries[i] = entry
		} else if row.Live {
			l.byID[row.ID], l.entries = len(l.entries), append(l.entries, entry)
		}
	}
	if l.readAt = now; thorough {
		l.settledAt = now
	}
	return nil
}

// forget makes the next search read everything again.
func (l *lexicon) forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries, l.byID, l.readAt, l.settledAt = nil, nil, time.Time{}, time.Time{}
}

type match struct {
	*lexiconEntry
	distance int
}

func closer(a, b match) int {
	if by := cmp.Or(a.distance-b.distance, len(a.name)-len(b.name)); by != 0 {
		return by
	}
	return cmp.Or(strings.Compare(a.name, b.name), cmp.Compare(a.id, b.id))
}

// find returns the best keep of the packages that hold every word, and how many do.
func (l *lexicon) find(ctx context.Context, st *store.Store, words []string, within map[int64]bool, keep int) (_ []place, total int64, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.catchUp(ctx, st); err != nil {
		return nil, 0, err
	}
	var best []match
	var bar match // Once it is set, what is no closer cannot be among the best.
	trim := func() {
		if slices.SortFunc(best, closer); len(best) > keep {
			best, bar = best[:keep], best[keep]
		}
	}
	for i := range l.entries {
		entry := &l.entries[i]
		if !entry.live || !holdsAll(entry.text, words) || !within[entry.repositoryID] {
			continue
		}
		total++
		if m := (match{entry, distance(entry.name, words)}); bar.lexiconEntry == nil || closer(m, bar) < 0 {
			if best = append(best, m); len(best) > 4*keep {
				trim()
			}
		}
	}
	trim()
	places := make([]place, len(best))
	for i, m := range best {
		places[i].id = m.id
	}
	return places, total, nil
}

func holdsAll(text string, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// distance says how far a name is from what was typed. Its scope, group or path may be left out.
func distance(name string, words []string) int {
	if len(words) == 0 || !holdsAll(name, words) {
		return 3
	}
	switch short := name[max(strings.LastIndexByte(name, '/'), strings.LastIndexByte(name, ':'))+1:]; {
	case name == words[0], short == words[0]:
		return 0
	case strings.HasPrefix(name, words[0]), strings.HasPrefix(short, words[0]):
		return 1
	}
	return 2
}
