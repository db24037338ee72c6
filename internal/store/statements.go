package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"strings"
)

// named begins each of sqlc's queries. They are few, and their rows are closed
// before they run again, so one prepared copy on each connection is enough.
const named = "-- name: "

// preparingConnector does for SQLite what pgx does by itself: a connection
// prepares a named query at its first use, and keeps it.
type preparingConnector struct{ driver.Connector }

// sqliteConn is all that the driver's connections do.
type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

type sqliteStatement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

type preparingConn struct {
	sqliteConn
	statements map[string]sqliteStatement
}

func (c preparingConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return preparingConn{conn.(sqliteConn), map[string]sqliteStatement{}}, nil
}

func (c preparingConn) statement(ctx context.Context, query string) (sqliteStatement, error) {
	if c.statements[query] == nil {
		prepared, err := c.PrepareContext(ctx, query)
		if err != nil {
			return nil, err
		}
		c.statements[query] = prepared.(sqliteStatement)
	}
	return c.statements[query], nil
}

func (c preparingConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if !strings.HasPrefix(query, named) {
		return c.sqliteConn.ExecContext(ctx, query, args)
	}
	statement, err := c.statement(ctx, query)
	if err != nil {
		return nil, err
	}
	return statement.ExecContext(ctx, args)
}

func (c preparingConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if !strings.HasPrefix(query, named) {
		return c.sqliteConn.QueryContext(ctx, query, args)
	}
	statement, err := c.statement(ctx, query)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(ctx, args)
}

func (c preparingConn) Close() (err error) {
	for _, statement := range c.statements {
		err = errors.Join(err, statement.Close())
	}
	return errors.Join(err, c.sqliteConn.Close())
}
