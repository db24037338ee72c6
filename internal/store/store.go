// Package store runs one set of SQL on SQLite or PostgreSQL.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/larder-registry/larder/internal/store/db"
)

// ErrUncertain marks a write whose commit was sent but not acknowledged. It may
// have happened. Any other error from [Store.Write] means that nothing changed.
var ErrUncertain = errors.New("the commit was not acknowledged")

// Tx is the body of a transaction. It must use the context that it is given.
type Tx func(ctx context.Context, q *db.Queries) error

// Store is an open database.
type Store struct {
	// Read runs single reads. Each sees every write acknowledged before it began.
	Read *db.Queries

	engine engine
	ids    idSource
}

// engine is what differs between SQLite and PostgreSQL.
type engine interface {
	pools() (readers, writers *sql.DB)
	migrate(ctx context.Context) error
	write(ctx context.Context, body Tx) error
	close() error
}

// Open connects to the PostgreSQL database at url or, when url is empty, opens
// SQLite in folder, which the caller must keep other processes out of. It
// migrates the schema.
func Open(ctx context.Context, url, folder string) (*Store, error) {
	var (
		s   Store
		err error
	)
	if url == "" {
		s.engine, err = openSQLite(folder)
	} else {
		s.engine, err = openPostgres(url)
	}
	if err != nil {
		return nil, fmt.Errorf("open database: %w", err)
	}
	readers, _ := s.engine.pools()
	s.Read = db.New(readers)
	if err = s.engine.migrate(ctx); err == nil {
		err = s.Write(ctx, func(ctx context.Context, q *db.Queries) (err error) {
			s.ids.node, err = q.CountBoot(ctx)
			return err
		})
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open database: %w", err), s.Close())
	}
	return &s, nil
}

// Shared reports whether other nodes may write to the database as well.
func (s *Store) Shared() bool {
	_, shared := s.engine.(*postgres)
	return shared
}

// Write runs body in a transaction, which is durable once Write returns nil.
// body may run more than once, and must not call Write or wait on a client.
func (s *Store) Write(ctx context.Context, body Tx) error { return s.engine.write(ctx, body) }

// Snapshot runs reads that all see the database at one instant.
func (s *Store) Snapshot(ctx context.Context, body Tx) error {
	readers, _ := s.engine.pools()
	tx, err := readers.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // Nothing was written.
	return body(ctx, db.New(tx))
}

// DB returns the pool that writes, for the job queue, which brings its own SQL.
func (s *Store) DB() *sql.DB {
	_, writers := s.engine.pools()
	return writers
}

// WithMigrationLock runs work while no other node migrates. Nodes that start
// together take turns, and all but the first find nothing to do.
func (s *Store) WithMigrationLock(ctx context.Context, work func() error) error {
	if shared, ok := s.engine.(*postgres); ok {
		return shared.withMigrationLock(ctx, work)
	}
	return work()
}

// Close waits for the writes under way and closes the database.
func (s *Store) Close() error { return s.engine.close() }

// IsMissing reports whether err is a query's answer that there is no such row.
func IsMissing(err error) bool { return errors.Is(err, sql.ErrNoRows) }
