package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/larder-registry/larder/internal/rig"
)

// The rows of this file are those that a cache cannot flatter. Verdaccio needs
// minutes to take a tenth of the large store, so it gets no more.
const (
	versionsEach = 10

	largeStore, tenthStore = stock(100_000), stock(10_000)
	longHistory            = 10_000
	firstReads             = 1000
	// settling lets the system's cache take what it will of a store.
	settling = 15 * time.Second
)

var scale = format{
	name: "scale", subject: largeLarder, repository: npm.repository, path: npm.path, peers: npm.peers,
	rows: []row{
		atEachSize(row{name: "random-packument", warmUp: settling}, stock.randomPackuments),
		atEachSize(row{name: "random-tarball", warmUp: settling, downloads: 1}, stock.randomTarballs),
		atEachSize(row{name: "first-reads-after-restart", downloads: 1}, stock.readsAfterRestart),
		{name: "packument-10000-gzip", prepare: npmPackument(longHistory, acceptGzip), target: 2},
		{name: "publish-and-read-10000th", prepare: npmPublishAndRead(longHistory), target: 2},
		{
			name: "publish-10000th", prepare: npmPublishAfter(longHistory), target: 2,
			references: []reference{{name: "Larder, the 10th", host: host{largeLarder, npmPath}, prepare: npmPublishNth(10), target: 0.5}},
		},
	},
}

var (
	largeLarder    = stocked(*larder, largeStore)
	tenthLarder    = stocked(*larder, tenthStore)
	tenthVerdaccio = stocked(*verdaccio, tenthStore)
)

func atEachSize(r row, work func(stock, context.Context, site) (workload, error)) row {
	on := func(n stock, h host) reference {
		return h.given(func(ctx context.Context, s site) (workload, error) {
			if err := n.fill(ctx, s); err != nil {
				return nil, err
			}
			return work(n, ctx, s)
		})
	}
	tenth := on(tenthStore, host{tenthLarder, npmPath})
	tenth.target = 1 / 1.5
	r.prepare, r.target = on(largeStore, host{largeLarder, npmPath}).prepare, 2
	r.peers, r.references = []reference{on(tenthStore, host{tenthVerdaccio, ""})}, []reference{tenth}
	return r
}

// A stock is a number of packages, whose names and bytes follow from their numbers.
type stock int

func stocked(p peer, n stock) *peer {
	p.store, p.extra = fmt.Sprint(p.name, "-", n), true
	p.name += ", " + humanize.Comma(int64(n)) + " packages"
	return &p
}

// version returns one of the stock's n × versionsEach. Packages grow side by
// side, so the rows of one lie apart, as they would after years.
func (n stock) version(i int) rig.NPMPackage {
	return npmVersion(fmt.Sprint("package-", i%int(n)), i/int(n), 2_000)
}

func (n stock) fill(ctx context.Context, s site) error {
	total := int(n) * versionsEach
	if _, err := s.call(s.request(http.MethodHead, n.version(total-1).TarballPath(), nil), http.StatusOK); err == nil {
		return nil
	}
	log.Printf("publishing %d versions to %s", total, s.peer.name)
	return load{to: s.server, clients: 4 * connections, limit: total, operation: func(c *conn, i int) error {
		return c.do(npmPublishRequest(s, n.version(i)), http.StatusCreated, nil)
	}}.finish(ctx)
}

func (s site) readPackument(c *conn, p rig.NPMPackage) error {
	return c.find(s.request(http.MethodGet, p.Path(), nil, "Accept: application/json"), `"`+p.ID()+`"`)
}

func (s site) readTarball(c *conn, p rig.NPMPackage) error {
	return c.find(s.request(http.MethodGet, p.TarballPath(), nil), `"`+p.ID()+`"`)
}

func (n stock) random(s site, read func(*conn, rig.NPMPackage) error) workload {
	return load{to: s.server, clients: connections, limit: math.MaxInt, operation: func(c *conn, _ int) error {
		return read(c, n.version(rand.N(int(n)*versionsEach)))
	}}.always
}

func (n stock) randomPackuments(_ context.Context, s site) (workload, error) {
	return n.random(s, s.readPackument), nil
}

func (n stock) randomTarballs(_ context.Context, s site) (workload, error) {
	return n.random(s, s.readTarball), nil
}

// readsAfterRestart reads a packument and a tarball of some packages, each once.
func (n stock) readsAfterRestart(_ context.Context, s site) (workload, error) {
	return func(ctx context.Context, _ time.Duration) (load, error) {
		_, err := s.restart(ctx)
		packages := rand.Perm(int(n))[:firstReads]
		return load{to: s.server, clients: connections, limit: len(packages), operation: func(c *conn, i int) error {
			p := n.version(packages[i])
			if err := s.readPackument(c, p); err != nil {
				return err
			}
			return s.readTarball(c, p)
		}}, err
	}, nil
}

// npmPublishAndRead times what follows each release of a long-lived package: its packument is built again.
func npmPublishAndRead(existing int) preparer {
	return func(ctx context.Context, s site) (workload, error) {
		name, err := s.storeVersions(ctx, existing)
		next := existing
		return load{to: s.server, clients: 1, limit: publishesPerPass, operation: func(c *conn, _ int) error {
			p := npmVersion(name, next, 4_000)
			next++
			if err := c.do(npmPublishRequest(s, p), http.StatusCreated, nil); err != nil {
				return err
			}
			return s.readPackument(c, p)
		}}.always, err
	}
}
