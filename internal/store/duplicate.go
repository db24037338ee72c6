package store

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"path/filepath"

	"github.com/larder-registry/larder/internal/store/db"
)

// Duplicate writes the SQLite database in one folder, as it is at one instant,
// to another, without its unfinished uploads and its sessions. A server may be using the first.
func Duplicate(ctx context.Context, from, to string) error {
	err := withSQLite(from, url.Values{"mode": {"ro"}}, func(pool *sql.DB) error {
		_, err := pool.ExecContext(ctx, "VACUUM INTO $1", filepath.Join(to, SQLiteFile))
		return err
	})
	if err != nil {
		return err
	}
	// This commit also syncs the file.
	return withSQLite(to, url.Values{"_pragma": {"journal_mode(DELETE)", "synchronous(FULL)", "foreign_keys(1)"}}, func(pool *sql.DB) error {
		_, err := pool.ExecContext(ctx, "DELETE FROM uploads; DELETE FROM passes; UPDATE instance SET boots = boots + 1")
		return err
	})
}

// Inspect reads the SQLite database in a folder, and neither migrates nor changes it.
func Inspect(folder string, read func(*db.Queries) error) error {
	return withSQLite(folder, url.Values{"mode": {"ro"}}, func(pool *sql.DB) error { return read(db.New(pool)) })
}

func withSQLite(folder string, options url.Values, work func(*sql.DB) error) error {
	pool, err := sqlitePool(folder, 1, options)
	if err != nil {
		return err
	}
	return errors.Join(work(pool), pool.Close())
}
