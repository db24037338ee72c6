package registry

import (
	"context"
	"errors"
	"time"

	"github.com/larder-registry/larder/internal/cache"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
	"github.com/larder-registry/larder/internal/upstream"
)

var (
	// errAbsent is one source's "not here". Callers word it for the client.
	errAbsent = fault.NotFound.Errorf("not found")
	// errWasAbsent marks the failure of an upstream whose last word was that it
	// lacks the thing. That word is its stale copy, so lower members are asked.
	errWasAbsent = errors.New("absent when last asked")
)

// answer is what an upstream last said about a document or a file. It is immutable.
//
// That a document is still current, or absent, is kept in memory, so a
// revalidation or a flood of unknown names writes nothing.
type answer struct {
	absent bool
	// generation is an id that changes with what the document lists.
	generation int64
	validators upstream.Validators
	sha256     string

	at time.Time
	// revision is the repository's at that time. A purge or a new setting outdates the answer.
	revision int64
	// stamp is the package's when a file was missed. A newer listing may name the file.
	stamp cache.Stamp

	// failure is set on a copy that is served because the upstream did not answer.
	failure error
}

func weighAnswer(key entryKey, _ *answer) int { return key.weight() + 300 }

func (reg *Registry) forgetAnswer(key entryKey) {
	reg.answers.Forget(key, func(*answer) bool { return true })
}

func (a *answer) freshFor(repo *repository, maxAge time.Duration) bool {
	if a != nil && a.absent {
		maxAge = min(maxAge, repo.remote.missTTL())
	}
	return a != nil && a.revision == repo.revision && time.Since(a.at) < maxAge
}

// describes reports whether the answer's validators are those of a cached file.
func (a *answer) describes(repo *repository, f *File) bool {
	return a != nil && f != nil && a.revision == repo.revision && a.sha256 == f.Digests.SHA256
}

func (a *answer) orAbsent() (*answer, error) {
	if a.absent {
		return nil, errAbsent
	}
	return a, nil
}

// document returns the upstream's document on a topic: no older than maxAge if
// the upstream answers in time, and else the last copy. It fails with errAbsent.
func (reg *Registry) document(ctx context.Context, src source, topic Topic, maxAge time.Duration) (*answer, error) {
	key := entryKey{src.key, topic.key()}
	known, err := reg.lastAnswer(ctx, key, src.stamp)
	if known == nil && err == nil {
		known, err = reg.keptMiss(ctx, key)
	}
	if err != nil {
		return nil, err
	}
	if known.freshFor(src.repo, maxAge) {
		return known.orAbsent()
	}
	from, err := reg.endpoint(src.repo)
	if err != nil {
		return nil, err
	}
	refresh := reg.refreshes.join(reg.background, flightKey{key, src.repo.revision}, new(answer), func(ctx context.Context, result *answer) (err error) {
		// A flight may have landed since this caller looked.
		if newer, ok := reg.answers.Peek(key, 0); ok && newer != known && newer.freshFor(src.repo, maxAge) && (known == nil || newer.at.After(known.at)) {
			*result = *newer
			return nil
		}
		if *result, err = reg.refresh(ctx, src, from, topic, known); err == nil {
			reg.answers.Set(key, 0, result)
		}
		return err
	})

	if known == nil {
		err = refresh.wait(ctx)
	} else {
		err = refresh.waitBriefly(ctx, from)
	}
	switch {
	case err == nil:
		return refresh.state.orAbsent()
	case known == nil:
		return nil, err
	case known.absent:
		return nil, errors.Join(err, errWasAbsent)
	}
	stale := *known
	stale.failure = err
	return &stale, nil
}

// lastAnswer returns the newer of what is stored and what is remembered, or nil.
func (reg *Registry) lastAnswer(ctx context.Context, key entryKey, stamp cache.Stamp) (*answer, error) {
	load := func(ctx context.Context) (*answer, error) {
		row, err := reg.store.Read.DocumentState(ctx, db.DocumentStateParams{RepositoryID: key.repositoryID, Package: key.name, Topic: key.entry})
		if store.IsMissing(err) {
			return nil, nil
		}
		return &answer{
			generation: row.Generation, validators: upstream.Validators{ETag: row.Etag, LastModified: row.LastModified},
			sha256: row.SHA256, at: row.FetchedAt.Time(), revision: row.RepositoryRevision,
		}, err
	}
	stored, err := reg.documents.Get(ctx, key, stamp, load)
	remembered, _ := reg.answers.Peek(key, 0)
	if err == nil && stored == nil && remembered != nil && !remembered.absent {
		// Either the stamp is a moment old, or the document has been evicted.
		if stored, err = load(ctx); stored == nil {
			reg.forgetAnswer(key)
			return nil, err
		}
	}
	if remembered == nil || stored != nil && stored.generation > remembered.generation {
		return stored, err
	}
	return remembered, err
}
