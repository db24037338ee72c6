// Package datadir knows the data folder: its lock, and the small files beside
// the database.
package datadir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/larder-registry/larder/internal/durable"
	"github.com/larder-registry/larder/internal/textfile"
)

// Default is the folder that is used when none is named.
const Default = "./larder-data"

const lockPatience = 500 * time.Millisecond

// Entry is the name of something in the folder.
type Entry string

// The folder's entries.
const (
	AdminToken Entry = "admin-token"
	SecretKey  Entry = "secret-key"
	// ServerURL holds where the server listens, for commands on the same machine.
	ServerURL Entry = "server-url"
	// PublicURL holds where others reach it.
	PublicURL Entry = "public-url"
	Blobs     Entry = "blobs"
	// Elsewhere marks a folder whose server keeps its database or blobs outside it,
	// so that what a migration left behind is not taken for current.
	Elsewhere Entry = "stored-elsewhere"
	// Spool holds files while they are on their way to storage that is not local.
	Spool Entry = "spool"
	lock  Entry = "lock"
)

// Dir is the path of a data folder.
type Dir string

// Path returns where an entry is.
func (d Dir) Path(entry Entry) string { return filepath.Join(string(d), string(entry)) }

// Lock creates the folder and keeps other servers out of it, until unlock is
// called or the process ends.
func (d Dir) Lock() (unlock func() error, _ error) {
	if err := durable.MakeFolder(filepath.Clean(string(d))); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	file := flock.New(d.Path(lock))
	// A command that looks for a running server holds the lock for an instant.
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	locked, err := file.TryLockContext(ctx, lockPatience/50)
	if err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("the data folder %s is in use by another larder; stop that one, or choose another folder with --data", d)
	}
	if err := d.Remove(ServerURL); err != nil { // It is the last server's.
		return nil, errors.Join(err, file.Unlock())
	}
	return file.Unlock, nil
}

// RunningServer returns the address of the server that holds the folder, or ""
// if none does. Any program may since have taken the port of one that stopped.
func (d Dir) RunningServer() (string, error) {
	file := flock.New(d.Path(lock), flock.SetFlag(os.O_RDONLY))
	switch free, err := file.TryRLock(); {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil:
		return "", fmt.Errorf("look into the data folder: %w", err)
	case free:
		return "", file.Unlock()
	}
	return d.Read(ServerURL)
}

// Read returns an entry's one line of text, or "" if there is no such entry.
func (d Dir) Read(entry Entry) (string, error) {
	text, err := textfile.Read(d.Path(entry))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(text), err
}

// Write durably sets an entry to one line of text, which only its owner can read.
func (d Dir) Write(entry Entry, line string) error { return durable.Replace(d.Path(entry), line+"\n") }

// Remove deletes an entry if it is there.
func (d Dir) Remove(entry Entry) error { return os.RemoveAll(d.Path(entry)) }
