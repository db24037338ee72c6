package store

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const probeInterval = time.Second

var errSilent = errors.New("the database does not answer")

// lifeline turns a database that has gone silent into one that refuses.
//
// A query cannot tell a dead network from slow work, and TCP takes a quarter of
// an hour to. So one connection does nothing but ping. When a ping times out,
// all connections are cut, and new ones fail at once until a ping gets through.
type lifeline struct {
	config *pgconn.Config
	// spell lasts as long as the database answers.
	spell atomic.Pointer[spell]
	stop  func()
}

type spell struct {
	context.Context
	end context.CancelFunc
}

// watch starts a lifeline, whose dial is to replace that of config.
func watch(config *pgconn.Config) *lifeline {
	ctx, cancel := context.WithCancel(context.Background())
	l := &lifeline{config: config.Copy(), stop: cancel}
	l.revive(ctx)
	go l.probe(ctx)
	return l
}

func (l *lifeline) revive(ctx context.Context) {
	if current := l.spell.Load(); current == nil || current.Err() != nil {
		ctx, end := context.WithCancel(ctx)
		l.spell.Store(&spell{ctx, end})
	}
}

func (l *lifeline) probe(ctx context.Context) {
	var conn *pgconn.PgConn
	for ticks := time.Tick(probeInterval); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-ticks:
		}
		var silent bool
		if conn, silent = l.ping(ctx, conn); silent {
			l.spell.Load().end()
		} else {
			l.revive(ctx)
		}
	}
	if conn != nil {
		_ = conn.Close(ctx) // Nobody is left to tell.
	}
}

// ping returns the connection to use next time. A refusal is not silence.
func (l *lifeline) ping(ctx context.Context, conn *pgconn.PgConn) (_ *pgconn.PgConn, silent bool) {
	var err error
	if conn == nil {
		// Connecting has its own timeout for each host, so a standby gets its turn.
		conn, err = pgconn.ConnectConfig(ctx, l.config)
		return conn, pgconn.Timeout(err)
	}
	ctx, cancel := context.WithTimeout(ctx, l.config.ConnectTimeout)
	defer cancel()
	if err = conn.Ping(ctx); err != nil {
		_ = conn.Close(ctx) // It is broken already.
		return nil, ctx.Err() != nil
	}
	return conn, false
}

func (l *lifeline) dial(ctx context.Context, network, address string) (net.Conn, error) {
	spell := l.spell.Load()
	if spell.Err() != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: errSilent}
	}
	conn, err := l.config.DialFunc(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return tiedConn{conn, context.AfterFunc(spell, func() { _ = conn.Close() })}, nil
}

// tiedConn is a connection that ends with a spell.
type tiedConn struct {
	net.Conn
	untie func() bool
}

func (c tiedConn) Close() error {
	c.untie()
	return c.Conn.Close()
}
