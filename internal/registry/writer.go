package registry

import (
	"context"
	"errors"
	"strings"

	"github.com/larder-registry/larder/internal/accounting"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// errUnchanged rolls back a change that did nothing, so that it leaves no empty
// package and moves no revision.
var errUnchanged = errors.New("unchanged")

// Writer changes a repository for the length of one request.
type Writer struct {
	*Reader
	staged []*Staged
	// expectsHeld is set if the namespace has the bytes that are about to come.
	expectsHeld bool
}

// Writer returns a writer on [Reader.Target]. Close it after use.
func (rd *Reader) Writer() (*Writer, error) {
	target, err := rd.Target()
	if err != nil {
		return nil, err
	}
	return &Writer{Reader: target}, nil
}

// Close discards the staged bytes that no file came to use.
func (w *Writer) Close(ctx context.Context) {
	for _, staged := range w.staged {
		if !staged.adopted {
			w.reg.discard(ctx, staged.key)
		}
	}
}

// discard may leave an orphan, which wastes space and harms nothing.
func (reg *Registry) discard(ctx context.Context, key string) {
	if err := reg.blobs.Delete(context.WithoutCancel(ctx), key); err != nil {
		reg.log.Warn("an unused object could not be deleted", "key", key, "error", err)
	}
}

// Edit changes one package of the repository. It is [Writer.Change] for an edit
// that stages no bytes.
func (rd *Reader) Edit(ctx context.Context, name string, edit func(context.Context, *Change) error) error {
	w, err := rd.Writer()
	if err != nil {
		return err
	}
	return w.Change(ctx, name, edit)
}

// Remove is [Reader.Edit] for a deletion, which a remote repository takes too.
func (rd *Reader) Remove(ctx context.Context, name string, edit func(context.Context, *Change) error) error {
	if rd.repo.kind != Remote {
		return rd.Edit(ctx, name, edit)
	}
	if err := rd.need(auth.Manager, "evict from it"); err != nil {
		return err
	}
	return (&Writer{Reader: rd}).Change(ctx, name, edit)
}

// Change edits one package in one transaction, creating the package if need be.
// It is durable when Change returns nil, and an error from edit undoes it all.
// edit may run more than once, and must use only the change and its context.
func (w *Writer) Change(ctx context.Context, name string, edit func(context.Context, *Change) error) error {
	key := packageKey{w.repo.id, name}
	limited, err := w.hasQuota(ctx)
	if err != nil {
		return err
	}
	var c *Change
	err = w.reg.store.Write(ctx, func(ctx context.Context, q *db.Queries) (err error) {
		c = &Change{
			writer: w, q: q, key: key, now: db.Now(), limited: limited, versions: map[string]*db.Version{},
			growth: accounting.Growth{NamespaceID: w.repo.namespaceID, RepositoryID: w.repo.id},
		}
		// Raising the revision locks the package, on both engines.
		c.row, err = q.LockPackage(ctx, db.LockPackageParams{
			ID: w.reg.store.NewID(), RepositoryID: w.repo.id, Name: name, SearchText: strings.ToLower(name), CreatedAt: c.now,
		})
		if err != nil {
			return err
		}
		if err := w.refreshSettings(ctx, q); err != nil {
			return err
		}
		if err := edit(ctx, c); err != nil {
			return err
		}
		return c.finish(ctx)
	})
	if err == nil || errors.Is(err, store.ErrUncertain) {
		w.reg.stamps.advance(key)
		for _, staged := range c.adoptions {
			staged.adopted = true
		}
	}
	if err != nil && !errors.Is(err, errUnchanged) {
		return err
	}
	for _, event := range c.events {
		w.reg.usage.Emit(event)
	}
	for _, twin := range c.duplicates {
		if err := w.reg.repair(context.WithoutCancel(ctx), twin); err != nil {
			return err
		}
	}
	return nil
}

// duplicate is staged bytes that a blob already holds.
type duplicate struct {
	staged    *Staged
	blobID    int64
	objectKey string
}

// repair gives a blob the staged copy of its bytes unless its own proves sound.
func (reg *Registry) repair(ctx context.Context, twin duplicate) error {
	doubt := blob.Check(ctx, reg.blobs, twin.objectKey, twin.staged.Size, twin.staged.Digests.SHA256)
	if doubt == nil {
		return nil
	}
	var replaced int64
	err := reg.store.Write(ctx, func(ctx context.Context, q *db.Queries) (err error) {
		if err := claim(ctx, q, twin.staged.key); err != nil {
			return err
		}
		replaced, err = q.ReplaceBlobObject(ctx, db.ReplaceBlobObjectParams{ID: twin.blobID, OldKey: twin.objectKey, NewKey: twin.staged.key})
		return err
	})
	twin.staged.adopted = twin.staged.adopted || replaced == 1
	if err == nil && replaced == 1 {
		reg.log.Warn("a push replaced a blob's stored copy", "sha256", twin.staged.Digests.SHA256, "reason", doubt)
		reg.discard(ctx, twin.objectKey)
	}
	return err
}
