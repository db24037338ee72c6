// Package durable writes files that survive a power cut.
package durable

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// Create is [Folder.Create] for a lone file.
func Create(path string, content io.WriterTo) error {
	return (&Folder{Path: filepath.Dir(path)}).Create(filepath.Base(path), content)
}

// Replace gives the file at path the content text, in one step.
func Replace(path, text string) error {
	draft := path + ".new"
	if err := os.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := Create(draft, strings.NewReader(text)); err != nil {
		return err
	}
	return Rename(draft, path)
}

// Rename moves a file, and syncs its new folder.
func Rename(draft, path string) error {
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

// MakeFolder creates path and its parents, and syncs each new entry. It syncs
// the last entry even if that exists, as its maker may not have got that far.
func MakeFolder(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(parent); errors.Is(err, fs.ErrNotExist) {
		if err := MakeFolder(parent); err != nil {
			return err
		}
	}
	err := os.Mkdir(path, 0o700)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	existed := err != nil
	if err = syncFolder(parent); existed && errors.Is(err, fs.ErrPermission) {
		return nil // An operator made it, inside a folder that is not ours to read.
	}
	return err
}

func syncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil // NTFS journals folder entries, and refuses to sync a folder.
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
