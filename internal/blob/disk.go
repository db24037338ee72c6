package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/larder-registry/larder/internal/durable"
)

// Disk is a [Store] in a folder, which several nodes may share.
type Disk struct {
	root string

	mu    sync.Mutex
	ready string // The folder that new keys fall in, once its own entry is durable.
}

// OpenDisk returns the store at root, creating the folder if need be.
func OpenDisk(root string) (*Disk, error) {
	if err := durable.MakeFolder(root); err != nil {
		return nil, fmt.Errorf("open blob folder: %w", err)
	}
	return &Disk{root: root}, nil
}

// Put implements [Store]. No row names a key until Put has returned, so the
// file is written in place, without a rename.
func (d *Disk) Put(_ context.Context, key string, content io.WriterTo) error {
	path := d.path(key)
	if err := d.prepare(filepath.Dir(path)); err != nil {
		return err
	}
	return durable.Create(path, content)
}

func (d *Disk) prepare(hour string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ready == hour {
		return nil
	}
	if err := errors.Join(durable.MakeFolder(filepath.Dir(hour)), durable.MakeFolder(hour)); err != nil {
		return err
	}
	d.ready = hour
	return nil
}

// Open implements [Store]. The object is an [*os.File], so it can go out by sendfile.
func (d *Disk) Open(_ context.Context, key string) (io.ReadSeekCloser, int64, error) {
	file, err := os.Open(d.path(key))
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

// Delete implements [Store].
func (d *Disk) Delete(_ context.Context, key string) error {
	if err := os.Remove(d.path(key)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (d *Disk) path(key string) string { return filepath.Join(d.root, filepath.FromSlash(key)) }
