package registry

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/cache"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/names"
	"github.com/larder-registry/larder/internal/store/db"
	"github.com/larder-registry/larder/internal/upstream"
)

// maxListedName keeps a version's name within what PostgreSQL can index.
const maxListedName = 1000

// cacheWriter writes what an upstream sent. No caller's role is involved.
func (reg *Registry) cacheWriter(repo *repository) *Writer {
	return &Writer{Reader: &Reader{reg: reg, repo: repo, caller: auth.Anonymous}}
}

// refresh asks the upstream for a document, and stores it if it has changed.
func (reg *Registry) refresh(ctx context.Context, src source, from *upstream.Endpoint, topic Topic, known *answer) (answer, error) {
	held := known != nil && !known.absent
	var current answer
	if held && known.revision == src.repo.revision {
		current = *known
	}
	current.at, current.revision = time.Now(), src.repo.revision

	fetched, err := src.repo.format.Pull.Fetch(ctx, from, src.key.name, topic, current.validators)
	switch {
	case errors.Is(err, upstream.ErrMaybeAbsent) && held:
		return answer{}, from.Garbled(errors.New("it no longer grants access to this name"))
	case errors.Is(err, fault.NotFound):
		absent := answer{absent: true, generation: reg.store.NewID(), at: current.at, revision: current.revision}
		if !held {
			return absent, nil
		}
		return absent, reg.cacheWriter(src.repo).Change(ctx, src.key.name, func(ctx context.Context, c *Change) error {
			c.changed = true
			return c.q.DeleteDocument(ctx, db.DeleteDocumentParams{PackageID: c.row.ID, Topic: topic.key()})
		})
	case err != nil, fetched.Unchanged:
		return current, err
	}

	sum := sha256.Sum256(fetched.Body)
	digest := hex.EncodeToString(sum[:])
	current.validators = fetched.Validators
	if digest == current.sha256 {
		return current, nil
	}
	current.sha256, current.generation = digest, reg.store.NewID()
	err = reg.keepDocument(ctx, src, from, topic, &current, fetched.Body)
	return current, err
}

// keepDocument parses before it stores, so that an error page never replaces a good copy.
func (reg *Registry) keepDocument(ctx context.Context, src source, from *upstream.Endpoint, topic Topic, doc *answer, body []byte) error {
	contents, err := src.repo.format.Pull.Parse(src.key.name, topic, body)
	if err == nil {
		err = reg.checkListed(contents)
	}
	if err != nil {
		return from.Garbled(err)
	}
	seen, err := reg.dateVersions(ctx, src, from, topic, contents)
	if errors.Is(err, errUndated) {
		doc.validators, doc.sha256 = upstream.Validators{}, "" // So the next check takes the document for new.
	} else if err != nil {
		return err
	}
	packed := s2.Encode(nil, body)
	err = reg.cacheWriter(src.repo).Change(ctx, src.key.name, func(ctx context.Context, c *Change) error {
		c.changed = true
		if err := c.sightListed(ctx, topic, contents, seen); err != nil {
			return err
		}
		return c.q.PutDocument(ctx, db.PutDocumentParams{
			PackageID: c.row.ID, Topic: topic.key(), Generation: doc.generation, RepositoryRevision: doc.revision,
			Etag: doc.validators.ETag, LastModified: doc.validators.LastModified, SHA256: doc.sha256, FetchedAt: db.At(doc.at), Body: packed,
		})
	})
	if err != nil {
		return err
	}
	if err = reg.addSightings(ctx, src, topic, contents); err == nil {
		reg.parses.Set(entryKey{src.key, topic.key()}, cache.Stamp(doc.generation), contents)
	}
	return err
}

func (reg *Registry) checkListed(contents *Contents) error {
	if int64(len(contents.Versions)) > reg.Limits.Versions {
		return reg.tooManyVersions(contents.Name)
	}
	contents.Versions = slices.DeleteFunc(contents.Versions, func(v Version) bool { return !names.Storable(v.Name) || len(v.Name) > maxListedName })
	return nil
}

// parsed returns what a document lists. It is shared, so do not change it.
func (reg *Registry) parsed(ctx context.Context, src source, topic Topic, doc *answer) (*Contents, error) {
	key := entryKey{src.key, topic.key()}
	return reg.parses.Get(ctx, key, cache.Stamp(doc.generation), func(ctx context.Context) (*Contents, error) {
		packed, err := reg.store.Read.DocumentBody(ctx, db.DocumentBodyParams{RepositoryID: key.repositoryID, Package: key.name, Topic: key.entry})
		if err != nil {
			return nil, orAbsent(err)
		}
		body, err := s2.Decode(nil, packed)
		if err != nil {
			return nil, err
		}
		contents, err := src.repo.format.Pull.Parse(key.name, topic, body)
		if err != nil {
			return nil, err
		}
		if err := reg.checkListed(contents); err != nil {
			return nil, err
		}
		return contents, reg.addSightings(ctx, src, topic, contents)
	})
}
