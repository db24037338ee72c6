// Package migrate copies an installation from SQLite into PostgreSQL, and its
// blobs into another store.
//
// Blobs go first, one by one, so that a second run has less to do. Rows go
// last, in one transaction, so that no server can start on half an installation.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/installation"
	"github.com/larder-registry/larder/internal/progress"
	"github.com/larder-registry/larder/internal/store"
)

// Migration is one copy. It only reads the old parts.
type Migration struct {
	OldRows *store.Source
	NewRows *store.Target
	// The two stores may be the same one.
	OldBlobs, NewBlobs blob.Store
	Progress           io.Writer
}

// Run copies what is missing and verifies everything.
func (m *Migration) Run(ctx context.Context) error {
	id := installation.ID(m.OldRows.Installation)
	if err := id.Owns(ctx, m.OldBlobs); err != nil {
		return fmt.Errorf("the source's blobs are not found; name their place with --from-storage-url: %w", err)
	}
	held, err := m.NewRows.Installation(ctx)
	switch {
	case err != nil:
		return err
	case held == 0:
	case installation.ID(held) != id:
		return errors.New("the database holds another installation: give --database-url an empty one")
	default:
		return m.recheck(ctx, id)
	}

	if m.NewBlobs != m.OldBlobs {
		if err := id.Claim(ctx, m.NewBlobs); err != nil {
			return err
		}
		if err := m.copyBlobs(ctx); err != nil {
			return err
		}
	}
	return m.step("Copying and verifying rows", func(onRow func()) error { return m.NewRows.Fill(ctx, m.OldRows, onRow) })
}

// recheck is the run after one that has committed, whether or not it lived to say so.
func (m *Migration) recheck(ctx context.Context, id installation.ID) error {
	err := m.step("Verifying rows", func(onRow func()) error { return m.NewRows.Compare(ctx, m.OldRows, onRow) })
	if errors.Is(err, store.ErrDiffers) {
		return fmt.Errorf("the database holds this installation already, and a server has run on it or on the source since. "+
			"Nothing was changed; to migrate afresh, use an empty database and store (%w)", err)
	}
	if err != nil {
		return err
	}
	return id.Owns(ctx, m.NewBlobs)
}

func (m *Migration) step(label string, work func(onRow func()) error) error {
	bar := progress.Start(m.Progress, label, m.OldRows.Rows, progress.Count)
	defer bar.Finish()
	return work(func() { bar.Add(1) })
}
