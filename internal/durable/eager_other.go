//go:build !linux

package durable

import (
	"io"
	"os"
)

// eagerly has nothing to add where a write cannot be started without waiting for it.
func eagerly(file *os.File) io.Writer { return file }
