package store

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/pressly/goose/v3"
	modernc "modernc.org/sqlite"
)

// SQLiteFile is the database's name in the data folder.
const SQLiteFile = "larder.db"

// sqliteSpelling turns a migration into SQLite's dialect, where only an INTEGER
// primary key is the row's own id, and the default collation compares bytes.
var sqliteSpelling = strings.NewReplacer(
	"BIGINT PRIMARY KEY", "INTEGER PRIMARY KEY",
	"BYTEA", "BLOB",
	` COLLATE "C"`, "",
	"/* WITHOUT ROWID */", "WITHOUT ROWID",
)

type sqlite struct {
	readers *sql.DB
	writer  *sql.DB
	commits *committer
}

func openSQLite(folder string) (*sqlite, error) {
	_, _ = modernc.Fdatasync(true) // As durable as fsync, which stays where there is no fdatasync.
	writer, err := sqlitePool(folder, 1, url.Values{
		"_txlock": {"immediate"},
		"_pragma": {
			"journal_mode(WAL)", "synchronous(FULL)", "fullfsync(1)", "foreign_keys(1)", "temp_store(MEMORY)", "cache_size(-8192)",
			"wal_autocheckpoint(8000)",      // Busy pages reach the database file less often.
			"journal_size_limit(134217728)", // Or the log would keep the size that it reached beside a long backup.
		},
	})
	if err != nil {
		return nil, err
	}
	// More readers than processors, since those of a large store wait for the disk.
	readers, err := sqlitePool(folder, max(8, 2*runtime.GOMAXPROCS(0)), url.Values{"_pragma": {"query_only(1)"}})
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	return &sqlite{readers: readers, writer: writer, commits: startCommitter(writer)}, nil
}

func sqlitePool(folder string, size int, options url.Values) (*sql.DB, error) {
	options.Add("_pragma", "busy_timeout(10000)")
	path := url.URL{Path: filepath.ToSlash(filepath.Join(folder, SQLiteFile))}
	connector, err := modernc.NewConnector("file:" + path.EscapedPath() + "?" + options.Encode())
	if err != nil {
		return nil, err
	}
	pool := sql.OpenDB(preparingConnector{connector})
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
	return pool, nil
}

func (s *sqlite) pools() (readers, writers *sql.DB) { return s.readers, s.writer }

func (s *sqlite) migrate(ctx context.Context) error {
	return migrate(ctx, s.writer, goose.DialectSQLite3, sqliteSpelling)
}

func (s *sqlite) write(ctx context.Context, body Tx) error { return s.commits.submit(ctx, body) }

func (s *sqlite) close() error {
	s.commits.stop()
	return errors.Join(s.readers.Close(), s.writer.Close())
}
