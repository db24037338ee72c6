package store

import (
	"cmp"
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
	// connectTimeout is also how long the database may be silent. The URL's
	// connect_timeout replaces it.
	connectTimeout   = 3 * time.Second
	deadlockAttempts = 5
	// migrationLock is "larder" in ASCII.
	migrationLock = 0x6c6172646572

	// A node that vanishes in a transaction must not keep its locks.
	limitIdleTransactions = `SELECT set_config('idle_in_transaction_session_timeout', '30s', false)
		WHERE current_setting('idle_in_transaction_session_timeout') = '0'`
)

type postgres struct {
	pool     *sql.DB
	lifeline *lifeline
}

func openPostgres(url string) (*postgres, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	lifeline := watch(&config.Config)
	config.DialFunc = lifeline.dial
	pool := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, limitIdleTransactions)
		return err
	}))
	pool.SetMaxOpenConns(postgresConnections)
	pool.SetMaxIdleConns(postgresConnections)
	return &postgres{pool, lifeline}, nil
}

func (p *postgres) pools() (readers, writers *sql.DB) { return p.pool, p.pool }

func (p *postgres) close() error {
	defer p.lifeline.stop()
	return p.pool.Close()
}

func (p *postgres) migrate(ctx context.Context) error {
	return p.withMigrationLock(ctx, func() error {
		return migrate(ctx, p.pool, goose.DialectPostgres, strings.NewReplacer())
	})
}

func (p *postgres) withMigrationLock(ctx context.Context, work func() error) error {
	lock, err := p.pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer lock.Rollback() //nolint:errcheck // It only releases the lock.
	// This transaction is idle for as long as the migration takes.
	const take = "SELECT set_config('idle_in_transaction_session_timeout', '0', true), pg_advisory_xact_lock($1)"
	if _, err := lock.ExecContext(ctx, take, migrationLock); err != nil {
		return err
	}
	return work()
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
