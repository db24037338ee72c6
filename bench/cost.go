package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// A cost is what a server has used, background work included.
type cost struct {
	processor           time.Duration
	memory              int64
	statements, s3Calls int64
}

func (c *cost) add(before, after cost) {
	c.processor += after.processor - before.processor
	c.statements += after.statements - before.statements
	c.s3Calls += after.s3Calls - before.s3Calls
}

// cost covers the server's workers too. Without /proc it has no time and no memory.
func (s *server) cost(ctx context.Context) (c cost, err error) {
	if s.spent != nil {
		c, err = s.spent(ctx)
	}
	pid := s.pid
	if s.process != nil {
		pid = s.process.PID()
	}
	processes, _ := procfs.AllProcs()
	for _, process := range processes {
		if stat, gone := process.Stat(); gone == nil && pid != 0 && (stat.PID == pid || stat.PPID == pid) {
			c.processor += time.Duration(stat.CPUTime() * float64(time.Second))
			c.memory += int64(stat.ResidentMemory())
		}
	}
	return c, err
}

// profile records a Larder for the length of a pass, and returns a wait for the file.
func (l *lab) profile(ctx context.Context, s *server, row string) (wait func() error) {
	written := make(chan error, 1)
	go func() {
		profile, err := s.admin.Get(ctx, fmt.Sprintf("/debug/pprof/profile?seconds=%.0f", l.duration.Seconds()+1))
		if err == nil {
			err = os.WriteFile(filepath.Join(l.profiles, strings.ReplaceAll(row, "/", "-")+".pprof"), profile, 0o644)
		}
		written <- err
	}()
	return func() error { return <-written }
}
