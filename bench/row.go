package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"syscall"
	"time"
)

// A format is a protocol: the servers that speak it and the rows they are given.
type format struct {
	name string
	// subject is the Larder to measure, if not the default one.
	subject *peer
	// repository is Larder's default one for the format, and path its address.
	repository, path string
	peers            []host
	rows             []row
}

// A host is a peer and the path of its repository for one format.
type host struct {
	peer *peer
	path string
}

// given returns the peer as an entry of a row.
func (h host) given(prepare preparer) reference {
	return reference{name: h.peer.name, host: h, prepare: prepare}
}

// A row is one kind of work, given alike to Larder and to the format's peers.
type row struct {
	name    string
	prepare preparer
	// target is Larder's throughput as a multiple of the fastest peer's, if any.
	target float64
	// downloads is what one operation adds to Larder's downloads_count.
	downloads int64
	// bytes, when set, is what one operation moves; throughput is then in MB/s.
	bytes int64
	// warmUp, if set, is longer than the usual second.
	warmUp     time.Duration
	references []reference
	// peers, if set, take the place of the format's.
	peers []reference
}

// uncheckedDownloads is for a client that may fetch a file twice, or not.
const uncheckedDownloads = -1

// A reference is a further yardstick for a row, perhaps with a target of its own.
type reference struct {
	name    string
	host    host
	prepare preparer
	target  float64
}

// A preparer stores what a row needs at a site, and returns the row's workload.
type preparer func(context.Context, site) (workload, error)

// A workload readies one pass that is to last at most the given time.
type workload func(context.Context, time.Duration) (load, error)

// A contender is one line of a row's result.
type contender struct {
	name   string
	peer   bool    // rather than Larder or a reference
	target float64 // of a reference
	work   workload
	passes []sample

	server     *server
	operations int64 // of all passes
	spent      cost
	memory     int64 // after the last pass
}

// A result holds a row's contenders, Larder first.
type result struct {
	name       string
	row        row
	contenders []*contender
}

func (f format) rowName(r row) string { return f.name + "/" + r.name }

// measure runs one row. Contenders take turns within each pass, so that the
// machine's changes of pace touch all alike.
func (l *lab) measure(ctx context.Context, f format, r row) (result, error) {
	contenders, err := l.contenders(ctx, f, r)
	if err != nil {
		return result{}, err
	}
	admin := contenders[0].server.admin
	before, err := admin.Counters(ctx, f.repository)
	if err != nil {
		return result{}, err
	}
	for pass := range 1 + l.passes {
		duration := l.duration
		if pass == 0 {
			duration = cmp.Or(r.warmUp, min(duration, time.Second))
		}
		for _, c := range contenders {
			profiled := func() error { return nil }
			if l.profiles != "" && c == contenders[0] && pass == l.passes {
				profiled = l.profile(ctx, c.server, f.rowName(r))
			}
			sample, err := c.pass(ctx, duration)
			if err = errors.Join(err, profiled()); err != nil {
				return result{}, fmt.Errorf("%s: %w", c.name, err)
			}
			if pass > 0 {
				c.passes = append(c.passes, sample)
				log.Printf("%s, pass %d: %s %.2f/s", f.rowName(r), pass, c.name, sample.rate)
			}
		}
	}
	if r.downloads != uncheckedDownloads {
		err = admin.CheckDownloads(ctx, f.repository, before.Downloads+contenders[0].operations*r.downloads)
	}
	return result{f.rowName(r), r, contenders}, err
}

// contenders prepares the row on Larder and on each other server that is there.
func (l *lab) contenders(ctx context.Context, f format, r row) ([]*contender, error) {
	subject := cmp.Or(f.subject, larder)
	entries := []reference{{name: subject.name, host: host{subject, f.path}, prepare: r.prepare}}
	if entries = append(entries, r.peers...); r.peers == nil {
		for _, h := range f.peers {
			entries = append(entries, h.given(r.prepare))
		}
	}
	var contenders []*contender
	for i, entry := range slices.Concat(entries, r.references) {
		if l.alone && entry.host.peer != subject {
			continue
		}
		server, err := l.server(ctx, entry.host.peer)
		if errors.Is(err, errAbsent) {
			log.Printf("%s runs without %s: %v", f.rowName(r), entry.name, err)
			continue
		} else if err != nil {
			return nil, fmt.Errorf("start %s: %w", entry.name, err)
		}
		work, err := entry.prepare(ctx, site{server, entry.host.path})
		if err != nil {
			return nil, fmt.Errorf("prepare %s: %w", entry.name, err)
		}
		contenders = append(contenders, &contender{
			name: entry.name, peer: i > 0 && i < len(entries), target: entry.target, work: work, server: server,
		})
	}
	return contenders, nil
}

func (c *contender) pass(ctx context.Context, duration time.Duration) (sample, error) {
	load, err := c.work(ctx, duration)
	if err != nil {
		return sample{}, err
	}
	syscall.Sync() // or this server would pay for what the last one left unsynced
	before, beforeErr := c.server.cost(ctx)
	taken, err := load.run(ctx, duration)
	after, afterErr := c.server.cost(ctx)
	c.operations += int64(taken.operations)
	c.spent.add(before, after)
	c.memory = after.memory
	return taken, errors.Join(beforeErr, err, afterErr)
}

// median returns the pass of median throughput.
func (c *contender) median() sample {
	return slices.SortedFunc(slices.Values(c.passes), func(a, b sample) int {
		return cmp.Compare(a.rate, b.rate)
	})[len(c.passes)/2]
}
