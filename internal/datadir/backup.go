package datadir

import (
	"fmt"

	"github.com/gofrs/flock"
)

const (
	// BackupNote marks a folder as a backup, which the next one may replace.
	BackupNote Entry = "backup"
	backupLock Entry = "backup-lock"
)

// Root may make the file, and the server must still be able to open it.
func (d Dir) backupFile() *flock.Flock {
	return flock.New(d.Path(backupLock), flock.SetPermissions(0o644))
}

// HoldObjects keeps collection from deleting objects, until release is called
// or the process ends.
func (d Dir) HoldObjects() (release func() error, _ error) {
	file := d.backupFile()
	if err := file.RLock(); err != nil {
		return nil, fmt.Errorf("hold back collection: %w", err)
	}
	return file.Unlock, nil
}

// ObjectsHeld reports whether any process has called [Dir.HoldObjects].
func (d Dir) ObjectsHeld() (bool, error) {
	file := d.backupFile()
	free, err := file.TryLock()
	if err != nil || !free {
		return err == nil, err
	}
	return false, file.Unlock()
}
