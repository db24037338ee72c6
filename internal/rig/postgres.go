package rig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/jackc/pgx/v5"
)

// Postgres is a PostgreSQL server with a temporary data folder.
type Postgres struct {
	*Process

	Addr    *net.TCPAddr
	command Command
}

// StartPostgres starts a new server. Each setting is a "name=value".
func StartPostgres(ctx context.Context, settings ...string) (*Postgres, error) {
	server, err := Tool("postgres")
	if err != nil {
		return nil, err
	}
	if server, err = filepath.EvalSymlinks(server); err != nil {
		return nil, err
	}
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	dir, err := UnprivilegedDir("larder-postgres-")
	if err != nil {
		return nil, err
	}

	// Databases in the field sort by language rules, not by bytes. So does this
	// one, to expose a query that relies on byte order without asking for it.
	initdb := Command{
		Path: filepath.Join(filepath.Dir(server), "initdb"),
		Args: []string{
			"--pgdata", dir, "--username=larder", "--auth=trust", "--no-sync",
			"--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US",
		},
		Dir:          dir,
		Unprivileged: true,
	}
	pg := &Postgres{Addr: addr, command: Command{
		Path:         server,
		Args:         []string{"-D", dir, "-h", addr.IP.String(), "-p", strconv.Itoa(addr.Port), "--unix_socket_directories="},
		Dir:          dir,
		Unprivileged: true,
		KillSignal:   syscall.SIGQUIT,
	}}
	for _, setting := range settings {
		pg.command.Args = append(pg.command.Args, "-c", setting)
	}
	if _, err = initdb.Run(ctx); err == nil {
		err = pg.Start(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return pg, nil
}

// Start brings a killed server back, with its data and on its address.
func (pg *Postgres) Start(ctx context.Context) error {
	process, err := pg.command.Serve(ctx, func(ctx context.Context) error { return pg.exec(ctx, "SELECT 1") })
	if err == nil {
		pg.Process = process
	}
	return err
}

// Close ends the server and removes its data.
func (pg *Postgres) Close() error {
	pg.Kill()
	return os.RemoveAll(pg.command.Dir)
}

// CreateDatabase makes an empty database and returns its URL.
func (pg *Postgres) CreateDatabase(ctx context.Context, name string) (string, error) {
	return pg.url(name), pg.exec(ctx, "CREATE DATABASE "+pgx.Identifier{name}.Sanitize())
}

// DropDatabase removes a database, even one that is in use.
func (pg *Postgres) DropDatabase(ctx context.Context, name string) error {
	return pg.exec(ctx, "DROP DATABASE "+pgx.Identifier{name}.Sanitize()+" WITH (FORCE)")
}

func (pg *Postgres) url(database string) string {
	return fmt.Sprintf("postgres://larder@%s/%s?sslmode=disable", pg.Addr, database)
}

func (pg *Postgres) exec(ctx context.Context, statement string) error {
	conn, err := pgx.Connect(ctx, pg.url("postgres"))
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, statement)
	return errors.Join(err, conn.Close(ctx))
}
