package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/larder-registry/larder/internal/rig"
)

// errAbsent says that a peer is not installed or its address not given. Rows
// then run without it.
var errAbsent = errors.New("absent")

// A peer is a program to measure.
type peer struct {
	name string
	// configure writes the program's settings into s.dir and sets s.start. For a
	// server that is already running, it sets s.addr instead.
	configure func(ctx context.Context, s *server) error
	// signIn, if set, runs once the server is up, and sets its credentials.
	signIn func(ctx context.Context, s *server) error
	// upstream, if set, is the peer that this one caches.
	upstream *peer
	// extra leaves its footprint out of the report.
	extra bool
	// store, if set, names a data folder that -keep leaves for the next run.
	store string
}

// A server is a peer that runs.
type server struct {
	peer   *peer
	addr   string // a free one, to begin with
	secure bool   // It speaks TLS.
	dir    string // empty, and writable by an unprivileged program
	// readAuth and writeAuth are Authorization headers, or empty for none.
	readAuth, writeAuth string
	admin               rig.Client // of Larder
	upstream            *server

	start   func(context.Context) (*rig.Process, error)
	process *rig.Process
	pid     int // of a server that was already running, if it is known
	idleRSS int64

	// services stop what the server stands on, and spent tells what it has asked of them.
	services []func() error
	spent    func(context.Context) (cost, error)
}

// serve sets how to start the server: it runs the named tool, and is ready when
// a GET of readyPath succeeds.
func (s *server) serve(tool string, command rig.Command, readyPath string) (err error) {
	if command.Path, err = rig.Tool(tool); err != nil {
		return fmt.Errorf("%w: %w", errAbsent, err)
	}
	command.Dir, command.Env = s.dir, append(command.Env, "HOME="+s.dir)
	s.start = func(ctx context.Context) (*rig.Process, error) {
		return command.Serve(ctx, rig.Answers(s.url()+readyPath))
	}
	return nil
}

func (s *server) url() string {
	if s.secure {
		return "https://" + s.addr
	}
	return "http://" + s.addr
}

// restart returns how long the server took to be ready again.
func (s *server) restart(ctx context.Context) (took time.Duration, err error) {
	if err := s.process.Signal(syscall.SIGTERM); err != nil {
		return 0, err
	}
	_ = s.process.Wait() // not every peer exits with 0
	began := time.Now()
	s.process, err = s.start(ctx)
	return time.Since(began), err
}

func (s *server) writeFile(name string, content []byte) error {
	return os.WriteFile(filepath.Join(s.dir, name), content, 0o644)
}

// configurePeer runs another registry. If it has an upstream, it caches that path of it.
func configurePeer(p rig.Peer, upstreamPath string) func(context.Context, *server) error {
	return func(_ context.Context, s *server) error {
		if _, err := rig.Tool(p.Tool); err != nil {
			return fmt.Errorf("%w: %w", errAbsent, err)
		}
		upstream := ""
		if s.upstream != nil {
			upstream = s.upstream.admin.URL + upstreamPath
		}
		s.start = func(ctx context.Context) (*rig.Process, error) { return p.Start(ctx, s.dir, s.addr, upstream) }
		return nil
	}
}

var larder = &peer{
	name:      "Larder",
	configure: func(_ context.Context, s *server) error { return s.runLarder() },
	signIn:    signInToLarder,
}

// runLarder is serve for Larder itself.
func (s *server) runLarder(flags ...string) error {
	node, err := rig.NewLarder(filepath.Join(s.dir, "data"), flags...)
	if err != nil {
		return err
	}
	s.addr = node.Addr.String()
	node.URL = s.url()
	s.admin = node.Client
	s.start = func(ctx context.Context) (*rig.Process, error) {
		err := node.Start(ctx)
		return node.Process, err
	}
	return nil
}

// signInToLarder gets the kind of token that a build would carry, not the administrator's.
func signInToLarder(ctx context.Context, s *server) error {
	var created struct{ Token string }
	request := map[string]string{"name": "bench", "namespace": "main", "role": "contributor"}
	err := s.admin.API(ctx, http.MethodPost, "/tokens", request, &created)
	s.readAuth, s.writeAuth = "Bearer "+created.Token, "Bearer "+created.Token
	return err
}

// A lab starts each server when a row first needs it, and keeps it for the whole run.
type lab struct {
	options

	servers []*server
	dirs    []string
}

func (l *lab) server(ctx context.Context, p *peer) (*server, error) {
	if i := slices.IndexFunc(l.servers, func(s *server) bool { return s.peer == p }); i >= 0 {
		return l.servers[i], nil
	}
	addr, err := rig.FreeAddr()
	if err != nil {
		return nil, err
	}
	dir, err := l.folder(p)
	if err != nil {
		return nil, err
	}
	s := &server{peer: p, addr: addr.String(), dir: dir}
	if p.upstream != nil {
		if s.upstream, err = l.server(ctx, p.upstream); err != nil {
			return nil, err
		}
	}
	if err := p.configure(ctx, s); err != nil {
		return nil, errors.Join(err, s.close())
	}
	l.servers = append(l.servers, s)
	if s.start != nil {
		if s.process, err = s.start(ctx); err != nil {
			return nil, err
		}
		time.Sleep(time.Second)        // for the work of starting to end
		s.idleRSS, _ = s.process.RSS() // zero where it cannot be measured
	}
	if p.signIn != nil {
		err = p.signIn(ctx, s)
	}
	return s, err
}

func (l *lab) folder(p *peer) (string, error) {
	if l.keep && p.store != "" {
		dir := filepath.Join(os.TempDir(), "larder-bench-"+p.store)
		return dir, os.MkdirAll(dir, 0o755)
	}
	dir, err := rig.UnprivilegedDir("larder-bench-")
	l.dirs = append(l.dirs, dir)
	return dir, err
}

// A footprint is what a server costs apart from its speed.
type footprint struct {
	name             string
	idleRSS, peakRSS int64
	start            time.Duration
}

// footprints restarts each registry on the store that the rows have filled.
func (l *lab) footprints(ctx context.Context) ([]footprint, error) {
	var footprints []footprint
	for _, s := range l.servers {
		if s.process == nil || s.peer.extra {
			continue
		}
		peakRSS, _ := s.process.PeakRSS()
		starts := make([]time.Duration, l.passes)
		for i := range starts {
			var err error
			if starts[i], err = s.restart(ctx); err != nil {
				return nil, fmt.Errorf("restart %s: %w", s.peer.name, err)
			}
		}
		slices.Sort(starts)
		footprints = append(footprints, footprint{s.peer.name, s.idleRSS, peakRSS, starts[len(starts)/2]})
	}
	return footprints, nil
}

func (s *server) close() (err error) {
	if s.process != nil {
		s.process.Kill()
	}
	for _, stop := range slices.Backward(s.services) {
		err = errors.Join(err, stop())
	}
	return err
}

func (l *lab) close() (err error) {
	for _, s := range l.servers {
		err = errors.Join(err, s.close())
	}
	for _, dir := range l.dirs {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	return err
}
