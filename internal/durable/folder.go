package durable

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
)

// Folder creates files. Those that are written at the same time share one sync of the folder.
type Folder struct {
	Path string

	// Syncs are numbered as they begin, and run one at a time.
	begun     atomic.Int64
	syncing   sync.Mutex
	succeeded int64
}

// Create writes a new file that only its owner can read, then syncs it and its
// folder. On failure it leaves no file.
func (f *Folder) Create(name string, content io.WriterTo) error {
	path := filepath.Join(f.Path, name)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err = content.WriteTo(eagerly(file)); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = f.sync()
	}
	if err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// sync never counts on a sync that was already under way, which may have missed the caller's entry.
func (f *Folder) sync() error {
	tooEarly := f.begun.Load()
	f.syncing.Lock()
	defer f.syncing.Unlock()
	if f.succeeded > tooEarly {
		return nil
	}
	number := f.begun.Add(1)
	err := syncFolder(f.Path)
	if err == nil {
		f.succeeded = number
	}
	return err
}
