// Package progress shows how far a long command has got.
package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"
)

const width = 30

// Unit spells an amount of work.
type Unit func(amount int64) string

// Bytes and Count are the units.
var (
	Bytes Unit = func(amount int64) string { return humanize.IBytes(uint64(amount)) }
	Count Unit = humanize.Comma
)

// Bar is one step of a command. A terminal gets a bar that is redrawn, and a
// log a line every ten seconds. It is safe for concurrent use.
type Bar struct {
	out      io.Writer
	terminal bool
	label    string
	unit     Unit

	mu          sync.Mutex
	done, total int64
	shown       time.Time
}

// Start begins a step. Follow it with [Bar.Finish].
func Start(out io.Writer, label string, total int64, unit Unit) *Bar {
	file, isFile := out.(*os.File)
	return &Bar{out: out, terminal: isFile && term.IsTerminal(int(file.Fd())), label: label, unit: unit, total: total, shown: time.Now()}
}

// Add notes more work done.
func (b *Bar) Add(amount int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.done += amount
	if pause := time.Since(b.shown); pause > 10*time.Second || b.terminal && pause > 100*time.Millisecond {
		b.show()
	}
}

// Write counts bytes as work done, for use with [io.TeeReader].
func (b *Bar) Write(p []byte) (int, error) {
	b.Add(int64(len(p)))
	return len(p), nil
}

// Finish shows where the step ended.
func (b *Bar) Finish() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.show(); b.terminal {
		fmt.Fprintln(b.out)
	}
}

func (b *Bar) show() {
	b.shown = time.Now()
	share := 1.0
	if b.done < b.total {
		share = float64(b.done) / float64(b.total)
	}
	figures := fmt.Sprintf("%3d%%  %s of %s", int(100*share), b.unit(b.done), b.unit(b.total))
	if b.terminal {
		fmt.Fprintf(b.out, "\r%s [%-*s] %s\x1b[K", b.label, width, strings.Repeat("=", int(width*share)), figures)
	} else {
		fmt.Fprintf(b.out, "%s %s\n", b.label, figures)
	}
}
