package store

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/larder-registry/larder/internal/store/db"
)

const (
	postgresConnections = 16
	connectTimeout      = 5 * time.Second
	deadlockAttempts    = 5
	// migrationLock is "larder" in ASCII.
	migrationLock = 0x6c6172646572
)

type postgres struct{ pool *sql.DB }

func openPostgres(url string) (*postgres, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	pool := stdlib.OpenDB(*config)
	pool.SetMaxOpenConns(postgresConnections)
	pool.SetMaxIdleConns(postgresConnections)
	return &postgres{pool}, nil
}

func (p *postgres) pools() (readers, writers *sql.DB) { return p.pool, p.pool }

func (p *postgres) close() error { return p.pool.Close() }

func (p *postgres) migrate(ctx context.Context) (*db.Queries, error) {
	// Nodes that start together take turns, and all but the first find nothing to do.
	lock, err := p.pool.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer lock.Rollback() //nolint:errcheck // It only releases the lock.
	if _, err := lock.ExecContext(ctx, "SELECT pg_advisory_xact_lock($1)", migrationLock); err != nil {
		return nil, err
	}
	// pgx prepares and caches statements by itself.
	return db.New(p.pool), migrate(ctx, p.pool, goose.DialectPostgres, strings.NewReplacer())
}

func (p *postgres) write(ctx context.Context, body Tx) (err error) {
	for range deadlockAttempts {
		err = p.attempt(ctx, body)
		if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != "40P01" {
			break
		}
	}
	return err
}

func (p *postgres) attempt(ctx context.Context, body Tx) error {
	tx, err := p.pool.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails only when the transaction is over anyway.
	if err := body(ctx, db.New(tx)); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return errors.Join(ErrUncertain, err)
	}
	return nil
}
