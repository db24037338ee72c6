package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/store/db"
)

const maxWritesPerCommit = 64

// committer runs SQLite's writes. Those that arrive together share one commit,
// and so one sync, while a savepoint lets each fail alone.
type committer struct {
	pool  *sql.DB
	queue chan *write
	quit  chan struct{}
	done  chan struct{}
}

type write struct {
	body Tx
	err  error
	done chan struct{}
}

// startCommitter uses a context that is never cancelled: interrupting one
// statement would roll back its neighbours' work too.
func startCommitter(pool *sql.DB) *committer {
	c := &committer{pool: pool, queue: make(chan *write), quit: make(chan struct{}), done: make(chan struct{})}
	go func() {
		defer close(c.done)
		for {
			select {
			case first := <-c.queue:
				c.commit(context.Background(), first)
			case <-c.quit:
				return
			}
		}
	}()
	return c
}

func (c *committer) stop() {
	close(c.quit)
	<-c.done
}

func (c *committer) submit(ctx context.Context, body Tx) error {
	w := &write{body: body, done: make(chan struct{})}
	select {
	case c.queue <- w:
		<-w.done
		return w.err
	case <-ctx.Done():
		return ctx.Err()
	case <-c.quit:
		return sql.ErrConnDone
	}
}

// commit answers nobody until the group is durable. Even a refusal may rest on
// what an earlier write in the group did.
func (c *committer) commit(ctx context.Context, first *write) {
	group, err := c.runGroup(ctx, first)
	for _, w := range group {
		if err != nil {
			w.err = err
		}
		close(w.done)
	}
}

func (c *committer) runGroup(ctx context.Context, first *write) ([]*write, error) {
	group := []*write{first}
	tx, err := c.pool.BeginTx(ctx, nil)
	if err != nil {
		return group, err
	}
	defer tx.Rollback() //nolint:errcheck // It fails only when the transaction is over anyway.
	queries := db.New(tx)
	for i := 0; i < len(group); i++ {
		if err := group[i].run(ctx, tx, queries); err != nil {
			return group, err
		}
		if len(group) < maxWritesPerCommit {
			select {
			case next := <-c.queue:
				group = append(group, next)
			default:
			}
		}
	}
	// Without room the commit's last frame is not in the log, so it surely did not happen.
	if err = tx.Commit(); err != nil && !fault.IsFull(err) {
		err = errors.Join(ErrUncertain, err)
	}
	return group, err
}

// run records the body's own error in w, and returns one only if the whole
// transaction is lost.
func (w *write) run(ctx context.Context, tx *sql.Tx, queries *db.Queries) error {
	if _, err := tx.ExecContext(ctx, named+"Begin\nSAVEPOINT one"); err != nil {
		return err
	}
	end := named + "Keep\nRELEASE one"
	if w.err = w.call(ctx, queries); w.err != nil {
		end = "ROLLBACK TO one; RELEASE one"
	}
	_, err := tx.ExecContext(ctx, end)
	// The disk's failure is every write's cause. Any other error would mislead the neighbours.
	if err != nil && (fault.IsFull(w.err) || fault.IsDisk(w.err)) {
		return errors.Join(w.err, err)
	}
	return err
}

// call keeps a panic with the caller whose body it was.
func (w *write) call(ctx context.Context, queries *db.Queries) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic in transaction: %v\n%s", cause, debug.Stack())
		}
	}()
	return w.body(ctx, queries)
}
