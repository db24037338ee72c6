package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/larder-registry/larder/internal/durable"
)

// machine stands for no server at all: its rows do a write's unavoidable work in this process.
var machine = &peer{name: "the machine", extra: true, configure: func(context.Context, *server) error { return nil }}

func (s site) writeSynced(content []byte) error {
	return durable.Create(filepath.Join(s.dir, rand.Text()), bytes.NewReader(content))
}

// syncedFiles is the reference of only creating the files of a write, each synced with its folder.
func syncedFiles(count, size int) reference {
	prepare := func(_ context.Context, s site) (workload, error) {
		content := noise("synced", size)
		return load{clients: connections, limit: math.MaxInt, operation: func(*conn, int) (err error) {
			for range count {
				err = errors.Join(err, s.writeSynced(content))
			}
			return err
		}}.always, nil
	}
	return reference{name: fmt.Sprintf("%d synced file(s), no server", count), host: host{peer: machine}, prepare: prepare}
}

// slowerStep times whichever takes longer for a large blob: hashing it, or
// writing and syncing it. That bounds any registry that does both.
func slowerStep(_ context.Context, s site) (workload, error) {
	content := largeContent()
	hash := func(*conn, int) error { return digest.FromBytes(content).Validate() }
	write := func(*conn, int) error { return s.writeSynced(content) }
	return func(ctx context.Context, duration time.Duration) (load, error) {
		hashing, writing := load{clients: 1, limit: 1, operation: hash}, load{clients: 1, limit: 1, operation: write}
		hashed, hashErr := hashing.run(ctx, duration)
		written, writeErr := writing.run(ctx, duration)
		if hashed.rate < written.rate {
			return hashing, errors.Join(hashErr, writeErr)
		}
		return writing, errors.Join(hashErr, writeErr)
	}, nil
}
