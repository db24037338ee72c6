package durable

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const writeBehind = 4 << 20

// eagerly sends a large file on to the disk while more of it arrives, which
// leaves the final sync little to wait for.
func eagerly(file *os.File) io.Writer { return &eagerFile{file: file} }

type eagerFile struct {
	file          *os.File
	written, sent int64
}

func (f *eagerFile) Write(p []byte) (int, error) {
	n, err := f.file.Write(p)
	if f.written += int64(n); f.written-f.sent >= writeBehind {
		// Only a hint: the sync at the end is what reports a failure.
		_ = unix.SyncFileRange(int(f.file.Fd()), f.sent, f.written-f.sent, unix.SYNC_FILE_RANGE_WRITE)
		f.sent = f.written
	}
	return n, err
}
