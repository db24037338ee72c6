package lifecycle

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/store/db"
)

// The states of a loose object, which the schema explains.
const (
	claimed   = "claimed"
	collected = "collected"
	orphaned  = "orphaned"
	gone      = "gone"
)

const (
	// keyGrain is how closely a key tells when it was made.
	keyGrain = time.Second
	// longestPut spares a slow upload to S3, where it shows no sign of life.
	longestPut = 24 * time.Hour
	// parallelDeletes hides the round trips to S3.
	parallelDeletes = 8
)

// findOrphans looks at each object once, when its grace is over. Keys sort by
// age, so it lists only what is new since the last run.
func (c *collection) findOrphans(ctx context.Context) error {
	before := c.graceEnded()
	search := orphanSearch{collection: c, before: before}
	end := blob.KeysFrom(before.Add(keyGrain))
	for object, err := range c.Blobs.List(ctx, sharedPrefix(c.sweptKey, end), c.sweptKey) {
		if err != nil {
			return err
		}
		if object.Key >= end {
			break
		}
		if _, made := blob.MadeAt(object.Key); !made {
			continue // Not Larder's.
		}
		if search.page = append(search.page, object); len(search.page) == step {
			if err := search.judgePage(ctx); err != nil {
				return err
			}
		}
	}
	if err := search.judgePage(ctx); err != nil || c.DryRun {
		return err
	}
	if !search.waiting {
		// Not the last key, or each run would list that key's folder again.
		swept := max(c.sweptKey, blob.KeysFrom(before))
		if err := c.Store.Write(ctx, func(ctx context.Context, q *db.Queries) error { return q.SetSweptKey(ctx, swept) }); err != nil {
			return err
		}
	}
	_, err := c.Blobs.AbortPuts(ctx, before.Add(-longestPut))
	return err
}

// sharedPrefix begins every key between a and b.
func sharedPrefix(a, b string) string {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return a[:n]
}

type orphanSearch struct {
	*collection
	before time.Time
	page   []blob.Object
	// waiting is set from the first object that the next run must see again.
	waiting bool
}

func (s *orphanSearch) judgePage(ctx context.Context) error {
	if len(s.page) == 0 {
		return nil
	}
	defer func() { s.page = s.page[:0] }()
	keys := make([]string, len(s.page))
	for i, object := range s.page {
		keys[i] = object.Key
	}
	return paced(ctx, func() (bool, error) {
		unknown, err := s.Store.Read.UnknownObjects(ctx, db.Column(keys))
		if err != nil {
			return false, err
		}
		orphans := s.pick(unknown)
		if s.DryRun {
			return false, nil
		}
		return false, s.Store.Write(ctx, func(ctx context.Context, q *db.Queries) error {
			if err := q.AddOrphans(ctx, db.Column(orphans)); err != nil {
				return err
			}
			return q.SetSweptKey(ctx, s.sweptKey)
		})
	})
}

// pick counts the page's orphans, and moves the mark up to which all is judged.
func (s *orphanSearch) pick(unknown []string) (orphans []string) {
	// More keys may yet be made in the second in which the grace ends.
	open := blob.KeysFrom(s.before)
	for _, object := range s.page {
		switch {
		case !slices.Contains(unknown, object.Key):
		case object.Modified.After(s.before):
			s.waiting = true // A long upload is still writing it.
		default:
			orphans = append(orphans, object.Key)
			s.report.Orphans++
			s.report.FreedBytes += object.Size
		}
		if !s.waiting && object.Key < open {
			s.sweptKey = object.Key
		}
	}
	return orphans
}

// removeObjects is the only place where collection deletes bytes.
func (c *collection) removeObjects(ctx context.Context) error {
	if c.DryRun {
		return nil
	}
	after := ""
	err := paced(ctx, func() (bool, error) {
		page, err := c.Store.Read.LooseObjects(ctx, db.LooseObjectsParams{After: after, PageSize: step})
		if err != nil || len(page) == 0 {
			return false, err
		}
		// A backup that begins after this look cannot know the objects that the
		// page shows as unnamed. One that is running may.
		if c.report.HeldByBackup, err = c.BackupRunning(); err != nil || c.report.HeldByBackup {
			return false, err
		}
		again, err := c.settle(ctx, page)
		if !again {
			after = page[len(page)-1].ObjectKey
		}
		return true, err
	})
	if err != nil {
		return err
	}
	return c.Store.Write(ctx, func(ctx context.Context, q *db.Queries) error {
		return q.ForgetGoneObjects(ctx, blob.KeysFrom(time.Now().Add(-registry.MaxUploadAge-longestPut)))
	})
}

// settle takes each object of a page one step on, and reports whether the page
// needs another look. An object is deleted only if it is seen unnamed after it
// was closed to claims, since a claim may be committing while it is closed.
func (c *collection) settle(ctx context.Context, page []db.LooseObjectsRow) (again bool, _ error) {
	owned, due := map[string][]string{}, map[string][]string{}
	for _, object := range page {
		switch {
		case object.Owned:
			owned[object.State] = append(owned[object.State], object.ObjectKey)
		case !object.Lent:
			due[object.State] = append(due[object.State], object.ObjectKey)
		}
	}
	if again = len(due[claimed]) > 0; again {
		return true, c.Store.Write(ctx, func(ctx context.Context, q *db.Queries) error {
			return q.MoveLooseObjects(ctx, db.MoveLooseObjectsParams{Keys: db.Column(due[claimed]), OldState: claimed, NewState: orphaned})
		})
	}
	if len(owned)+len(due) == 0 {
		return false, nil
	}
	forgotten := owned
	forgotten[collected] = append(forgotten[collected], c.deleteAll(ctx, due[collected])...)
	buried := c.deleteAll(ctx, due[orphaned])
	return false, c.Store.Write(ctx, func(ctx context.Context, q *db.Queries) error {
		for state, keys := range forgotten {
			if err := q.ForgetLooseObjects(ctx, db.ForgetLooseObjectsParams{Keys: db.Column(keys), State: state}); err != nil {
				return err
			}
		}
		return q.MoveLooseObjects(ctx, db.MoveLooseObjectsParams{Keys: db.Column(buried), OldState: orphaned, NewState: gone})
	})
}

// deleteAll returns the keys whose objects are gone, and reports the others.
func (c *collection) deleteAll(ctx context.Context, keys []string) (deleted []string) {
	var deletes errgroup.Group
	if deletes.SetLimit(parallelDeletes); isLocal(c.Blobs) {
		deletes.SetLimit(1)
	}
	failures := make([]error, len(keys))
	for i, key := range keys {
		deletes.Go(func() error {
			failures[i] = c.Blobs.Delete(ctx, key)
			return nil
		})
	}
	_ = deletes.Wait() // Each failure is in its place.
	for i, key := range keys {
		if failures[i] == nil {
			deleted = append(deleted, key)
		}
		_ = c.skip(ctx, "the object "+key, failures[i]) // The write that follows notices an ended run.
	}
	return deleted
}

// isLocal reports whether deleting costs processor time rather than waiting.
func isLocal(blobs blob.Store) bool {
	_, local := blobs.(*blob.Disk)
	return local
}
