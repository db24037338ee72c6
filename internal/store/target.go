package store

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// Target is a PostgreSQL database that is to receive a [Source].
type Target struct{ postgres *postgres }

// OpenTarget connects and migrates the schema.
func OpenTarget(ctx context.Context, url string) (*Target, error) {
	p, err := openPostgres(url)
	if err == nil {
		if err = p.migrate(ctx); err != nil {
			err = errors.Join(err, p.close())
		}
	}
	if err != nil {
		return nil, fmt.Errorf("open database: %w", err)
	}
	return &Target{p}, nil
}

// Close closes the database.
func (t *Target) Close() error { return t.postgres.close() }

// Every start of a server leaves the user admin.
const heldInstallation = "SELECT CASE WHEN EXISTS (SELECT FROM users) THEN installation_id ELSE 0 END FROM instance"

// Installation returns the id of the one that the database holds, or zero.
func (t *Target) Installation(ctx context.Context) (id int64, err error) {
	err = t.postgres.pool.QueryRowContext(ctx, heldInstallation).Scan(&id)
	return id, err
}

// Fill copies all rows into a database that holds no installation, and reads
// each table back, in one transaction. It calls onRow for each row.
func (t *Target) Fill(ctx context.Context, from *Source, onRow func()) error {
	names := make([]string, len(from.tables))
	for i, table := range from.tables {
		names[i] = table.quoted()
	}
	all := strings.Join(names, ", ")
	return t.transact(ctx, func(tx pgx.Tx) error {
		var held int64
		if _, err := tx.Exec(ctx, "LOCK "+all); err != nil {
			return err
		}
		if err := tx.QueryRow(ctx, heldInstallation).Scan(&held); err != nil {
			return err
		}
		if held != 0 {
			return errors.New("a server has started on the database meanwhile")
		}
		if _, err := tx.Exec(ctx, "TRUNCATE "+all); err != nil { // The rows that migrations put there.
			return err
		}
		err := compareTables(ctx, tx, from, onRow, func(rows *cursor) error {
			_, err := tx.CopyFrom(ctx, pgx.Identifier{rows.table.name}, rows.table.columns, rows)
			return err
		})
		if err == nil {
			_, err = tx.Exec(ctx, "ANALYZE "+all)
		}
		return err
	})
}

// ErrDiffers means that a table of a [Target] is not as in the [Source].
var ErrDiffers = errors.New("its rows differ from the source's")

// Compare fails with [ErrDiffers] unless the database holds exactly the source's rows.
func (t *Target) Compare(ctx context.Context, from *Source, onRow func()) error {
	return t.transact(ctx, func(tx pgx.Tx) error {
		return compareTables(ctx, tx, from, onRow, func(rows *cursor) error {
			for rows.Next() {
				if _, err := rows.Values(); err != nil {
					return err
				}
			}
			return rows.Err()
		})
	})
}

func (t *Target) transact(ctx context.Context, body func(pgx.Tx) error) error {
	conn, err := t.postgres.pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Raw(func(driverConn any) error {
		return pgx.BeginFunc(ctx, driverConn.(*stdlib.Conn).Conn(), func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, "SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL statement_timeout = 0"); err != nil {
				return err
			}
			return body(tx)
		})
	})
}

// compareTables has consume read each table of the source, and then checks it against the target's.
func compareTables(ctx context.Context, tx pgx.Tx, from *Source, onRow func(), consume func(*cursor) error) error {
	for _, table := range from.tables {
		rows, err := from.read(ctx, table, onRow)
		if err == nil {
			err = errors.Join(consume(rows), rows.Close())
		}
		if err == nil {
			err = matches(ctx, tx, table, rows.sum)
		}
		if err != nil {
			return fmt.Errorf("table %s: %w", table.name, err)
		}
	}
	return nil
}

func matches(ctx context.Context, tx pgx.Tx, t table, want checksum) error {
	rows, err := tx.Query(ctx, t.selectAll())
	if err != nil {
		return err
	}
	defer rows.Close()
	var got checksum
	for rows.Next() {
		values, err := rows.Values()
		if err != nil {
			return err
		}
		got.add(values)
	}
	if rows.Err() == nil && got != want {
		return ErrDiffers
	}
	return rows.Err()
}

// checksum sums the hashes of rows, so their order does not matter.
type checksum struct{ rows, sum uint64 }

func (c *checksum) add(row []any) {
	hash := sha256.New()
	for _, value := range row {
		if bytes, ok := value.([]byte); ok {
			fmt.Fprintf(hash, "%d bytes:%s,", len(bytes), bytes)
		} else {
			fmt.Fprintf(hash, "%#v,", value)
		}
	}
	c.rows++
	c.sum += binary.BigEndian.Uint64(hash.Sum(nil))
}
