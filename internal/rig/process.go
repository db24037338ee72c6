package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

const (
	// patience bounds each wait for a program to start or stop.
	patience = 90 * time.Second
	// nobody is the user and group of unprivileged programs under root.
	nobody = 65534
)

// Command describes a program to run.
type Command struct {
	Path string
	Args []string
	Dir  string
	// Env is added to a bare environment that holds little more than PATH.
	Env   []string
	Stdin io.Reader
	// Unprivileged runs the program as nobody when the caller is root. Give it
	// a folder from UnprivilegedDir.
	Unprivileged bool
	// KillSignal ends the program at once, by default SIGKILL. A server that
	// must reap workers names its own. It is also sent if the caller dies.
	KillSignal syscall.Signal
}

// Process is a program that has been started.
type Process struct {
	cmd        *exec.Cmd
	killSignal syscall.Signal
	output     *os.File
	exited     chan struct{}
	err        error // set before exited closes
}

// Start starts the program in a process group of its own.
func (c Command) Start() (*Process, error) {
	// A nameless file takes any amount of output at no cost to this process.
	output, err := os.CreateTemp("", "larder-output-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(output.Name()); err != nil {
		return nil, err
	}
	p := &Process{
		cmd:        exec.Command(c.Path, c.Args...), //nolint:noctx // It outlives the call; Stop or Kill ends it.
		killSignal: cmp.Or(c.KillSignal, syscall.SIGKILL),
		output:     output,
		exited:     make(chan struct{}),
	}
	p.cmd.Dir, p.cmd.Env = c.Dir, append(baseEnv(), c.Env...)
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = c.Stdin, output, output
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(p.cmd.SysProcAttr, p.killSignal)
	if c.Unprivileged && os.Geteuid() == 0 {
		p.cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}

	started := make(chan error)
	go func() {
		// To the kernel the parent is this thread, so it must outlast the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		started <- err
		if err == nil {
			p.err = p.cmd.Wait()
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, errors.Join(err, output.Close())
	}
	return p, nil
}

// Run runs the program to its end and returns what it printed.
func (c Command) Run(ctx context.Context) (string, error) {
	p, err := c.Start()
	if err != nil {
		return "", err
	}
	defer p.output.Close()
	defer context.AfterFunc(ctx, p.Kill)()
	<-p.exited
	return p.Output(), p.explain(p.err)
}

// Serve starts a server and polls ready until it returns nil.
func (c Command) Serve(ctx context.Context, ready func(context.Context) error) (*Process, error) {
	p, err := c.Start()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for began := time.Now(); ; {
		if err = ready(ctx); err == nil {
			return p, nil
		}
		select {
		case <-p.exited:
			return nil, p.explain(fmt.Errorf("ended before it was ready: %s", p.cmd.ProcessState))
		case <-ctx.Done():
			p.Kill()
			return nil, p.explain(fmt.Errorf("not ready in time: %w", err))
		case <-time.After(time.Millisecond + time.Since(began)/50): // times a start to within 2%
		}
	}
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends sig to the program.
func (p *Process) Signal(sig syscall.Signal) error { return p.cmd.Process.Signal(sig) }

// Wait waits for the program to end, and fails unless it exited with status 0.
func (p *Process) Wait() error {
	select {
	case <-p.exited:
		return p.explain(p.err)
	case <-time.After(patience):
		p.Kill()
		return p.explain(errors.New("did not end in time"))
	}
}

// Stop asks the program to finish with SIGTERM, and waits for a clean exit.
func (p *Process) Stop() error {
	if err := p.Signal(syscall.SIGTERM); err != nil {
		return p.explain(err)
	}
	return p.Wait()
}

// Kill ends the program and its group at once. It may be called again.
func (p *Process) Kill() {
	select {
	case <-p.exited:
	default:
		_ = syscall.Kill(-p.PID(), p.killSignal)
		_ = syscall.Kill(-p.PID(), syscall.SIGCONT) // a paused program handles no signal
		<-p.exited
	}
}

// Output returns all that the program has written to stdout and stderr.
func (p *Process) Output() string { return p.Tail(1 << 40) }

// Tail returns the last n bytes of Output.
func (p *Process) Tail(n int64) string {
	info, err := p.output.Stat()
	if err != nil {
		return err.Error()
	}
	text := make([]byte, min(n, info.Size()))
	if _, err := p.output.ReadAt(text, info.Size()-int64(len(text))); err != nil {
		return err.Error()
	}
	return string(text)
}

// explain adds the program's name and last words to an error, and keeps nil.
func (p *Process) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w\n%s", filepath.Base(p.cmd.Path), err, p.Tail(4<<10))
}

// UnprivilegedDir makes a temporary folder that an unprivileged program owns.
// The caller removes it.
func UnprivilegedDir(pattern string) (string, error) {
	dir, err := os.MkdirTemp("", pattern)
	if err != nil || os.Geteuid() != 0 {
		return dir, err
	}
	return dir, os.Chown(dir, nobody, nobody)
}
