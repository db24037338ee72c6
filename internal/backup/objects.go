package backup

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/datadir"
	"github.com/larder-registry/larder/internal/installation"
	"github.com/larder-registry/larder/internal/lifecycle"
	"github.com/larder-registry/larder/internal/progress"
	"github.com/larder-registry/larder/internal/store/db"
)

const (
	pageSize = 1000
	// copiers overlap their syncs.
	copiers = 8
)

// copier makes one blob folder hold what a database names. Keys are never
// reused, so an object that is there already needs no second look.
type copier struct {
	from, to blob.Store
	// finished is when the last whole copy ended.
	finished time.Time

	mu sync.Mutex
	// surplus is what the target holds, less what the database has been seen to name.
	surplus map[string]blob.Object
	report  Report
}

func newCopier(from, to datadir.Dir, finished time.Time) (*copier, error) {
	source, err := blob.OpenDisk(from.Path(datadir.Blobs))
	if err != nil {
		return nil, err
	}
	target, err := blob.OpenDisk(to.Path(datadir.Blobs))
	return &copier{from: source, to: target, finished: finished, surplus: map[string]blob.Object{}}, err
}

func (c *copier) copyAll(ctx context.Context, q *db.Queries, out io.Writer) error {
	for object, err := range c.to.List(ctx, "", "") {
		if err != nil {
			return err
		}
		c.surplus[object.Key] = object
	}
	if err := c.mark(ctx, q); err != nil {
		return err
	}
	total, err := q.UsedBytes(ctx)
	if err != nil {
		return err
	}
	bar := progress.Start(out, "Copying", total, progress.Bytes)
	defer bar.Finish()
	for after := ""; ; {
		page, err := q.BlobsByKey(ctx, db.BlobsByKeyParams{After: after, PageSize: pageSize})
		if err != nil || len(page) == 0 {
			return err
		}
		copies, ctx := errgroup.WithContext(ctx)
		copies.SetLimit(copiers)
		for _, row := range page {
			copies.Go(func() error {
				defer bar.Add(row.SizeBytes)
				return c.copyBlob(ctx, row)
			})
		}
		if err := copies.Wait(); err != nil {
			return err
		}
		after = page[len(page)-1].ObjectKey
	}
}

// mark ties the copy of the store to the copy of the database.
func (c *copier) mark(ctx context.Context, q *db.Queries) error {
	identity, err := q.Identity(ctx)
	if err != nil {
		return err
	}
	id := installation.ID(identity.InstallationID)
	if err := id.Reachable(ctx, c.from); err != nil {
		return fmt.Errorf("the blobs are not in the data folder; with --storage-url, back them up with the storage's own tools: %w", err)
	}
	for _, key := range []string{id.Marker(), lifecycle.MarkerKey(identity.Generation)} {
		if _, there := c.take(key); !there {
			err = errors.Join(err, c.to.Put(ctx, key, strings.NewReader("")))
		}
	}
	return err
}

func (c *copier) take(key string) (blob.Object, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	object, there := c.surplus[key]
	delete(c.surplus, key)
	return object, there
}

func (c *copier) copyBlob(ctx context.Context, row db.BlobsByKeyRow) error {
	key := strings.TrimSuffix(row.ObjectKey, lifecycle.DamagedSuffix)
	check := func() error { return blob.Check(ctx, c.to, key, row.SizeBytes, row.SHA256) }
	earlier, there := c.take(key)
	whole := there && earlier.Size == row.SizeBytes && earlier.Modified.Before(c.finished)
	var err error
	if there && !whole {
		if err = check(); err != nil && !errors.Is(err, blob.ErrDamaged) {
			return err
		}
		whole = err == nil
	}
	if !whole {
		if err = c.copyObject(ctx, key); err == nil || errors.Is(err, fs.ErrNotExist) {
			err = check()
		}
	}
	damaged := errors.Is(err, blob.ErrDamaged)
	if damaged {
		// Left in place, it would pass for whole the next time.
		if err := c.to.Delete(ctx, key); err != nil {
			return err
		}
	} else if err != nil {
		return err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case damaged:
		c.report.Damaged = append(c.report.Damaged, fmt.Sprintf("sha256:%s: %v", row.SHA256, err))
	case whole:
		c.report.Unchanged++
	default:
		c.report.Copied++
		c.report.CopiedBytes += row.SizeBytes
	}
	return ctx.Err()
}

func (c *copier) copyObject(ctx context.Context, key string) error {
	if err := c.to.Delete(ctx, key); err != nil {
		return err
	}
	object, _, err := c.from.Open(ctx, key)
	if err != nil {
		return err
	}
	defer object.Close()
	return c.to.Put(ctx, key, bufio.NewReader(object))
}

// prune follows the new database into place, since the old one names the surplus.
func (c *copier) prune(ctx context.Context) error {
	for key := range c.surplus {
		if err := c.to.Delete(ctx, key); err != nil {
			return err
		}
		if _, isBlob := blob.MadeAt(key); isBlob {
			c.report.Removed++
		}
	}
	return nil
}
