package lifecycle

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/larder-registry/larder/internal/accounting"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// CollectOptions shape one collection.
type CollectOptions struct {
	DryRun bool `query:"dry_run" doc:"Count what is due now, and change nothing. Blobs that only this run's purge would free are not counted."`
	Full   bool `query:"full" doc:"Look for orphans in the whole store, not only among the objects that are new since the last run."`
}

// CollectReport tells what a collection removed, or would remove.
type CollectReport struct {
	DryRun  bool   `json:"dry_run"`
	Refusal string `json:"refusal,omitempty" doc:"In a dry run, why a real one would refuse."`

	Repositories int64 `json:"repositories" doc:"Purged from the trash."`
	Versions     int64 `json:"versions" doc:"Purged from the trash."`
	Parts        int64 `json:"parts" doc:"Layers whose manifest never came."`
	Uploads      int64 `json:"uploads" doc:"Idle uploads."`
	Blobs        int64 `json:"blobs"`
	Orphans      int64 `json:"orphans" doc:"Objects that no row names."`
	FreedBytes   int64 `json:"freed_bytes" doc:"Of the blobs and orphans."`
	HeldByBackup bool  `json:"held_by_backup,omitempty" doc:"A backup is running, so the objects are left to the next run."`
	Problems
}

// collection is one run.
type collection struct {
	*Service
	CollectOptions
	report   CollectReport
	sweptKey string
}

// graceEnded is the last moment whose grace is over.
func (c *collection) graceEnded() time.Time { return time.Now().Add(-c.Registry.Limits.Grace) }

func (c *collection) trashEnded() time.Time { return time.Now().Add(-c.Registry.Limits.TrashRetention) }

// Collect purges the trash that is due, and frees the bytes that nothing has
// used for the length of the grace. It fails with [ErrForeignStore].
func (s *Service) Collect(ctx context.Context, options CollectOptions) (CollectReport, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return CollectReport{}, ctx.Err()
	}
	c := &collection{Service: s, CollectOptions: options, report: CollectReport{DryRun: options.DryRun, Problems: Problems{[]string{}}}}
	if err := c.begin(ctx); err != nil {
		return c.report, err
	}
	for _, phase := range []struct {
		name string
		run  func(context.Context) error
	}{
		{"deleted repositories", c.purgeRepositories},
		{"the trash", c.purgeTrash},
		{"unpublished parts", c.expireParts},
		{"idle uploads", c.expireUploads},
		{"unused blobs", c.collectBlobs},
		{"the search for orphans", c.findOrphans},
		{"the removal of objects", c.removeObjects},
		{"the audit log", c.forgetAudit},
	} {
		if err := c.skip(ctx, phase.name, phase.run(ctx)); err != nil {
			return c.report, err
		}
	}
	return c.report, nil
}

func (c *collection) begin(ctx context.Context) error {
	at, _, err := c.guard.check(ctx)
	switch {
	case c.DryRun && errors.Is(err, ErrForeignStore):
		c.report.Refusal, c.Full = err.Error(), true // What accepting the store would cost.
	case err != nil:
		return err
	case !c.DryRun:
		// A copy of the database from before this run names bytes that it deletes.
		err = c.guard.advance(ctx)
	}
	if !c.Full {
		c.sweptKey = at.SweptKey
	}
	if c.DryRun {
		return nil
	}
	return err
}

func (c *collection) skip(ctx context.Context, what string, err error) error {
	return c.Service.skip(ctx, &c.report.Problems, what, err)
}

// inSteps repeats a write until it changes fewer rows than a step takes.
func (c *collection) inSteps(ctx context.Context, write func(context.Context, *db.Queries) (int64, error)) (total int64, _ error) {
	err := paced(ctx, func() (bool, error) {
		var rows int64
		err := c.Store.Write(ctx, func(ctx context.Context, q *db.Queries) (err error) {
			rows, err = write(ctx, q)
			return err
		})
		if err == nil {
			total += rows
		}
		return rows == step, err
	})
	return total, err
}

// expireUploads leaves their chunks to removeObjects, which has a claim for each.
func (c *collection) expireUploads(ctx context.Context) (err error) {
	before := db.At(c.graceEnded())
	if c.report.Uploads, err = c.Store.Read.IdleUploads(ctx, before); err != nil || c.DryRun || c.report.Uploads == 0 {
		return err
	}
	c.report.Uploads, err = c.inSteps(ctx, func(ctx context.Context, q *db.Queries) (int64, error) {
		return q.DeleteIdleUploads(ctx, db.DeleteIdleUploadsParams{Before: before, PageSize: step})
	})
	return err
}

func (c *collection) forgetAudit(ctx context.Context) error {
	if c.DryRun || c.AuditRetention == 0 {
		return nil
	}
	_, err := c.inSteps(ctx, func(ctx context.Context, q *db.Queries) (int64, error) {
		return q.ForgetAuditEntries(ctx, db.ForgetAuditEntriesParams{Before: store.FirstID(time.Now().Add(-c.AuditRetention)), PageSize: step})
	})
	return err
}

// collectBlobs deletes rows only. Their objects go once that has committed.
func (c *collection) collectBlobs(ctx context.Context) error {
	before := db.At(c.graceEnded())
	if c.DryRun {
		namespaces, err := c.Store.Read.UnusedBlobs(ctx, before)
		for _, unused := range namespaces {
			c.report.Blobs += unused.Blobs
			c.report.FreedBytes += unused.SizeBytes
		}
		return err
	}
	return paced(ctx, func() (bool, error) {
		var (
			ids     []int64
			deleted []db.DeleteUnusedBlobsRow
		)
		err := c.Store.Write(ctx, func(ctx context.Context, q *db.Queries) (err error) {
			if ids, err = q.TakeReleasedBlobs(ctx, db.TakeReleasedBlobsParams{Before: before, PageSize: step}); err == nil {
				deleted, err = c.deleteBlobs(ctx, q, ids)
			}
			return err
		})
		if err != nil {
			return false, err
		}
		for _, blob := range deleted {
			c.report.Blobs++
			c.report.FreedBytes += blob.SizeBytes
			c.collectedBytes.Add(float64(blob.SizeBytes))
		}
		return len(ids) > 0, nil
	})
}

// deleteBlobs takes locked blobs. Whoever makes a file of one locks it first, so
// that file is either visible here, or comes later and makes a new blob.
func (c *collection) deleteBlobs(ctx context.Context, q *db.Queries, ids []int64) ([]db.DeleteUnusedBlobsRow, error) {
	deleted, err := q.DeleteUnusedBlobs(ctx, db.Column(ids))
	if err != nil || len(deleted) == 0 {
		return nil, err
	}
	keys, freed := make([]string, len(deleted)), map[int64]int64{}
	for i, blob := range deleted {
		keys[i] = blob.ObjectKey
		freed[blob.NamespaceID] += blob.SizeBytes
	}
	for _, namespaceID := range slices.Sorted(maps.Keys(freed)) {
		if err := c.Ledger.Record(ctx, q, accounting.Growth{NamespaceID: namespaceID, NamespaceBytes: -freed[namespaceID]}); err != nil {
			return nil, err
		}
	}
	return deleted, q.AddCollectedObjects(ctx, db.Column(keys))
}
