// Package backup copies a default installation: SQLite, the blob folder and the
// generated secrets.
//
// A backup has the layout of a data folder, so one copy serves both directions.
// It takes the database at one instant, then the objects that this names, and
// puts the database in place last. One that is cut off leaves the earlier one whole.
package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/larder-registry/larder/internal/datadir"
	"github.com/larder-registry/larder/internal/durable"
	"github.com/larder-registry/larder/internal/installation"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

const (
	database datadir.Entry = store.SQLiteFile
	draft    datadir.Entry = "unfinished"
)

// Report tells what was copied.
type Report struct {
	Copied, Unchanged, Removed int
	CopiedBytes                int64
	// Damaged describes the blobs of which there was no whole copy to take.
	Damaged []string
	// LacksSecretKey is set if the key is given with --secret-key, and so is in no folder.
	LacksSecretKey bool
}

// Make brings the backup in to up to date, beside a live server or not.
func Make(ctx context.Context, data, to datadir.Dir, progress io.Writer) (_ Report, err error) {
	if !has(data, database) || !has(data, datadir.Blobs) || has(data, datadir.Elsewhere) {
		return Report{}, fmt.Errorf("%s is not the data folder of a default installation, with %s and %s in it; "+
			"PostgreSQL and S3 are backed up with their own tools", data, database, datadir.Blobs)
	}
	if err := checkReplaceable(ctx, data, to); err != nil {
		return Report{}, err
	}
	unlock, err := to.Lock()
	if err != nil {
		return Report{}, err
	}
	defer func() { err = errors.Join(err, unlock()) }()
	if err := to.Write(datadir.BackupNote, "This is a backup of Larder. Bring it back with: larder restore --from THIS --data NEW"); err != nil {
		return Report{}, err
	}
	release, err := data.HoldObjects()
	if err != nil {
		return Report{}, err
	}
	defer func() { err = errors.Join(err, release()) }()
	return duplicate(ctx, data, to, progress)
}

// checkReplaceable keeps a slip in the arguments from destroying anything.
func checkReplaceable(ctx context.Context, data, to datadir.Dir) error {
	entries, err := os.ReadDir(string(to))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if name := entry.Name(); !has(to, datadir.BackupNote) && name != "lost+found" && name != "lock" {
			return fmt.Errorf("%s is neither empty nor a backup; give --to a new folder", to)
		}
	}
	if has(to, datadir.ServerURL) {
		return fmt.Errorf("a server has run on %s, so it may hold the only copy of something; give --to a new folder", to)
	}
	if !has(to, database) {
		return nil
	}
	ours, err := instanceOf(ctx, data)
	if err != nil {
		return err
	}
	switch theirs, err := instanceOf(ctx, to); {
	case err != nil:
		return err
	case theirs.InstallationID != ours.InstallationID:
		return fmt.Errorf("%s is the backup of another installation; give --to a new folder", to)
	case theirs.Generation > ours.Generation:
		return fmt.Errorf("the backup in %s is of a later state than %s; give --to a new folder", to, data)
	}
	return checkDescends(ctx, data, to)
}

// checkDescends keeps a server that was rolled back from replacing a later
// backup. Such a server's audit log goes round the backup's last entry.
func checkDescends(ctx context.Context, data, to datadir.Dir) error {
	return store.Inspect(string(to), func(backup *db.Queries) error {
		last, err := backup.LastAuditEntry(ctx)
		if err != nil {
			return err
		}
		return store.Inspect(string(data), func(live *db.Queries) error {
			skipped, err := live.AuditLogSkips(ctx, last)
			if err == nil && skipped {
				return fmt.Errorf("the backup in %s holds changes that %s does not; give --to a new folder", to, data)
			}
			return err
		})
	})
}

// Restore makes a data folder from a backup. It overwrites no database.
func Restore(ctx context.Context, from, data datadir.Dir, progress io.Writer) (_ Report, err error) {
	if !has(from, datadir.BackupNote) || !has(from, database) {
		return Report{}, fmt.Errorf("%s holds no finished backup", from)
	}
	unlock, err := data.Lock()
	if err != nil {
		return Report{}, err
	}
	defer func() { err = errors.Join(err, unlock()) }()
	if has(data, database) || has(data, database+"-wal") || has(data, datadir.Blobs) && !has(data, draft) {
		return Report{}, fmt.Errorf("%s already holds a database or blobs; move it aside, or give --data a new folder", data)
	}
	// The folder of a cluster's node holds little but its key.
	ours, ourErr := data.Read(datadir.SecretKey)
	theirs, theirErr := from.Read(datadir.SecretKey)
	if err := errors.Join(ourErr, theirErr); err != nil {
		return Report{}, err
	}
	if ours != "" && ours != theirs {
		return Report{}, fmt.Errorf("%s holds the secret key of another installation; give --data a new folder", data)
	}
	return duplicate(ctx, from, data, progress)
}

func duplicate(ctx context.Context, from, to datadir.Dir, progress io.Writer) (Report, error) {
	drafts := datadir.Dir(to.Path(draft))
	if err := errors.Join(to.Remove(draft), durable.MakeFolder(string(drafts))); err != nil {
		return Report{}, err
	}
	if err := store.Duplicate(ctx, string(from), string(drafts)); err != nil {
		return Report{}, fmt.Errorf("copy the database: %w", err)
	}
	var finished time.Time
	if info, err := os.Stat(to.Path(database)); err == nil {
		finished = info.ModTime()
	}
	objects, err := newCopier(from, to, finished)
	if err != nil {
		return Report{}, err
	}
	if err := store.Inspect(string(drafts), func(q *db.Queries) error { return objects.copyAll(ctx, q, progress) }); err != nil {
		return objects.report, fmt.Errorf("copy the blobs: %w", err)
	}
	if err := copySecrets(ctx, from, to, drafts); err != nil {
		return objects.report, err
	}
	objects.report.LacksSecretKey = !has(to, datadir.SecretKey)
	if err := install(drafts.Path(database), to.Path(database)); err != nil {
		return objects.report, err
	}
	err = errors.Join(to.Remove(draft), objects.prune(ctx))
	return objects.report, err
}

// install also dates the database, which tells the next run that older objects were copied whole.
func install(draft, path string) error {
	if err := errors.Join(os.Chmod(draft, 0o600), os.Chtimes(draft, time.Time{}, time.Now())); err != nil {
		return err
	}
	return durable.Rename(draft, filepath.Clean(path))
}

// copySecrets leaves in to only those that go with the copy of the database. A
// data folder still has its old key after another was given with --secret-key.
func copySecrets(ctx context.Context, from, to, copied datadir.Dir) error {
	identity, err := instanceOf(ctx, copied)
	if err != nil {
		return err
	}
	for _, entry := range []datadir.Entry{datadir.SecretKey, datadir.AdminToken} {
		secret, err := from.Read(entry)
		switch {
		case err != nil:
		case secret == "", entry == datadir.SecretKey && !installation.IsSecretKey(secret, identity.KeyFingerprint):
			err = to.Remove(entry)
		default:
			err = to.Write(entry, secret)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func instanceOf(ctx context.Context, dir datadir.Dir) (identity db.IdentityRow, _ error) {
	err := store.Inspect(string(dir), func(q *db.Queries) (err error) {
		identity, err = q.Identity(ctx)
		return err
	})
	if err != nil {
		return identity, fmt.Errorf("read the database in %s: %w", dir, err)
	}
	return identity, nil
}

func has(dir datadir.Dir, entry datadir.Entry) bool {
	_, err := os.Stat(dir.Path(entry))
	return err == nil
}
