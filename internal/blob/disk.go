package blob

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/larder-registry/larder/internal/durable"
)

// Disk is a [Store] in a folder, which several nodes may share.
type Disk struct {
	root string

	mu    sync.Mutex
	ready *durable.Folder // The folder that new keys fall in, once its own entry is durable.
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
	path := d.Path(key)
	folder, err := d.prepare(filepath.Dir(path))
	if err != nil {
		return err
	}
	return folder.Create(filepath.Base(path), content)
}

func (d *Disk) prepare(hour string) (*durable.Folder, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ready == nil || d.ready.Path != hour {
		if err := errors.Join(durable.MakeFolder(filepath.Dir(hour)), durable.MakeFolder(hour)); err != nil {
			return nil, err
		}
		d.ready = &durable.Folder{Path: hour}
	}
	return d.ready, nil
}

// Open implements [Store]. The object is an [*os.File], so it can go out by sendfile.
func (d *Disk) Open(_ context.Context, key string) (io.ReadSeekCloser, int64, error) {
	file, err := os.Open(d.Path(key))
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

// Probe implements [Store].
func (d *Disk) Probe(ctx context.Context, key string) (io.ReadSeekCloser, int64, error) {
	return d.Open(ctx, key)
}

// Delete implements [Store].
func (d *Disk) Delete(_ context.Context, key string) error {
	if err := os.Remove(d.Path(key)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// List implements [Store]. It reads only the folders that can hold a match.
func (d *Disk) List(ctx context.Context, prefix, after string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		if err := d.walk(ctx, "", prefix, after, yield); err != nil && !errors.Is(err, fs.SkipAll) {
			yield(Object{}, err)
		}
	}
}

func (d *Disk) walk(ctx context.Context, folder, prefix, after string, yield func(Object, error) bool) error {
	entries, err := os.ReadDir(d.Path(folder))
	if errors.Is(err, fs.ErrPermission) && folder == "lost+found/" {
		return nil // The store has a volume to itself.
	}
	if err != nil {
		return err
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(keyPart(a), keyPart(b)) })
	for _, entry := range entries {
		key := folder + keyPart(entry)
		matches := strings.HasPrefix(key, prefix)
		switch {
		case entry.IsDir() && (matches || strings.HasPrefix(prefix, key)) && (key > after || strings.HasPrefix(after, key)):
			err = d.walk(ctx, key, prefix, after, yield)
		case !entry.IsDir() && matches && key > after:
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil && !yield(Object{Key: key, Size: info.Size(), Modified: info.ModTime()}, nil) {
				return fs.SkipAll
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = nil // Deleted meanwhile.
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// keyPart is what an entry adds to a key. A folder sorts with its slash.
func keyPart(entry fs.DirEntry) string {
	if entry.IsDir() {
		return entry.Name() + "/"
	}
	return entry.Name()
}

// AbortPuts implements [Store]. An unfinished file is listed like any other.
func (*Disk) AbortPuts(context.Context, time.Time) (int, error) { return 0, nil }

// Sign implements [Store].
func (*Disk) Sign(context.Context, string, string, time.Duration) (string, error) {
	return "", errors.ErrUnsupported
}

// Path returns the file of an object, which can be read while it is being put.
func (d *Disk) Path(key string) string { return filepath.Join(d.root, filepath.FromSlash(key)) }
