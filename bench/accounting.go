package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/larder-registry/larder/internal/accounting"
	"github.com/larder-registry/larder/internal/rig"
)

// accountingRow selects all the measurements of this file.
const accountingRow = "accounting"

// The targets.
const (
	maxEmit         = 200 * time.Nanosecond
	maxCountingCost = 0.03
	maxDrain        = 10 * time.Second
	minOverBaseline = 10
)

const (
	dirtyVersions     = 100_000
	dirtyRepositories = 1_000
	// slice is short, so that the ways of counting see the same machine.
	slice = 100 * time.Millisecond
)

// Version i is in repository i % 1000 + 1, whose one package has the same id.
var seedRows = fmt.Sprintf(`
INSERT INTO namespaces (id, name, created_at) VALUES (1, 'main', 1);
INSERT INTO repositories (id, namespace_id, name, format, kind, settings, created_at)
SELECT i, 1, i, 'npm', 'hosted', '{}', 1 FROM generate_series(1, %[1]d) i;
INSERT INTO packages (id, repository_id, name, revision, search_text, created_at, updated_at)
SELECT i, i, 'p', 1, '', 1, 1 FROM generate_series(1, %[1]d) i;
INSERT INTO versions (id, package_id, name, series, listed_revision, changed_revision, publisher, created_at)
SELECT i, i %% %[1]d + 1, i, '', 1, 1, '', 1 FROM generate_series(1, %[2]d) i;
ANALYZE`, dirtyRepositories, dirtyVersions)

func downloadOf(version int64) accounting.Download {
	return accounting.Download{NamespaceID: 1, RepositoryID: version%dirtyRepositories + 1, VersionID: version}
}

// countingLab is a PostgreSQL that syncs, a Redis, and a node that moves only when told to.
type countingLab struct {
	options
	*countingNode
	databaseURL string
	redis       *rig.Redis
}

// measureAccounting prints its table to w.
func measureAccounting(ctx context.Context, w io.Writer, opts options) (err error) {
	postgres, err := rig.StartPostgres(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, postgres.Close()) }()
	l := countingLab{options: opts}
	if l.redis, err = rig.StartRedis(ctx, "redis-server"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.redis.Close()) }()
	if l.databaseURL, err = postgres.CreateDatabase(ctx, "bench"); err != nil {
		return err
	}
	if l.countingNode, err = openCountingNode(ctx, l.databaseURL, l.redis.URL()); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.ledger.Close(), l.store.Close()) }()
	if _, err := l.store.DB().ExecContext(ctx, seedRows); err != nil {
		return err
	}

	heading(w, "Accounting", "Measured", "Ratio", "Target")
	if err := errors.Join(l.drain(ctx, w), l.throughput(ctx, w)); err != nil {
		return err
	}
	l.emit(w)
	return nil
}

func (l countingLab) emit(w io.Writer) {
	for _, c := range []struct {
		name  string
		emits int64
		run   func()
	}{
		{"An emit for a known key", 1, func() { l.ledger.Touch(1) }},
		{"Booking a download, which is two emits", 2, func() { l.site.Book(downloadOf(1)) }},
	} {
		const runs = 3_000_000
		before := processorTime()
		allocations := testing.AllocsPerRun(runs, c.run)
		took, limit := (processorTime()-before)/runs, time.Duration(c.emits)*maxEmit
		line(w, c.name, fmt.Sprintf("%s, %g allocations", took, allocations), "", verdict(limit.String()+" and none", took < limit && allocations == 0))
	}
}

// processorTime, unlike the clock, leaves out what other programs do meanwhile.
func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for a bad argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// drain times dirty keys from a node's memory, through Redis, into their rows.
func (l countingLab) drain(ctx context.Context, w io.Writer) error {
	for version := range int64(dirtyVersions) {
		l.site.Book(downloadOf(version + 1))
	}
	running, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	began := time.Now()
	go func() {
		defer close(stopped)
		l.run(running)
	}()
	err := l.awaitDownloads(ctx, "TRUE", dirtyVersions)
	took := time.Since(began)
	stop()
	<-stopped
	line(w, humanize.Comma(dirtyVersions)+" dirty keys through Redis and River, with the wait for a 1 s tick", took.Round(time.Millisecond).String(), "",
		verdict(maxDrain.String(), took < maxDrain))
	return err
}

// awaitDownloads fails unless both families come to exactly want in the chosen repositories.
func (l countingLab) awaitDownloads(ctx context.Context, which string, want int64) error {
	query := `SELECT (SELECT SUM(downloads_count) FROM repositories WHERE ` + which + `),
		(SELECT COALESCE(SUM(d.downloads_count), 0) FROM version_downloads d WHERE repository_id IN (SELECT id FROM repositories WHERE ` + which + `))`
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		var repositories, versions int64
		if err := l.store.DB().QueryRowContext(ctx, query).Scan(&repositories, &versions); err != nil || repositories == want && versions == want {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%d downloads were counted as %d and %d", want, repositories, versions)
		}
	}
}

// throughput compares the ways of counting on the download server.
func (l countingLab) throughput(ctx context.Context, w io.Writer) (err error) {
	hung, err := rig.StartRedis(ctx, "redis-server")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, hung.Close()) }()
	self, selfErr := os.Executable()
	addr, addrErr := rig.FreeAddr()
	if err := errors.Join(selfErr, addrErr, hung.Signal(syscall.SIGSTOP)); err != nil {
		return err
	}
	command := rig.Command{Path: self, Args: []string{downloadServerCommand, addr.String(), l.databaseURL, l.redis.URL(), hung.URL()}}
	process, err := command.Serve(ctx, rig.Answers("http://"+addr.String()+uncounted))
	if err != nil {
		return err
	}
	defer process.Kill()

	s := site{server: &server{addr: addr.String()}}
	ways := []string{uncounted, pipelined, redisHung, updateEach}
	rates, delivered := map[string][]float64{}, map[string]int64{}
	for round := range max(1, l.passes*int(l.duration/slice)) {
		for i := range ways {
			way := ways[(round+i*(1+2*(round/len(ways)%2)))%len(ways)] // No way always follows the same one.
			c := contender{server: s.server, work: s.repeat(connections, s.request(http.MethodGet, way, nil), downloadBody)}
			sample, err := c.pass(ctx, slice)
			if err != nil {
				return err
			}
			rates[way], delivered[way] = append(rates[way], sample.rate), delivered[way]+int64(sample.operations)
		}
	}
	reportWays(w, rates)
	// Each way has a repository of its own, which the drain has given its share already.
	const share = dirtyVersions / dirtyRepositories
	for _, way := range []string{pipelined, redisHung} {
		err = errors.Join(err, l.awaitDownloads(ctx, fmt.Sprint("id = ", hotDownloads[way].RepositoryID), share+delivered[way]))
	}
	return err
}

func reportWays(w io.Writer, rates map[string][]float64) {
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	rate := func(way string) string { return humanize.Comma(int64(median(rates[way]))) + "/s" }
	ratio := func(way, base string) float64 {
		ratios := slices.Clone(rates[way])
		for round := range ratios {
			ratios[round] /= rates[base][round]
		}
		return median(ratios)
	}
	line(w, "20 KB downloads from a bare handler, uncounted", rate(uncounted), "", "")
	for _, c := range [][2]string{{pipelined, "… counted"}, {redisHung, "… counted, with Redis hung"}} {
		cost := 1 - ratio(c[0], uncounted)
		line(w, c[1], rate(c[0]), fmt.Sprintf("costs %.1f%%", 100*cost), verdict(fmt.Sprintf("%g%%", 100*maxCountingCost), cost < maxCountingCost))
	}
	gain := ratio(pipelined, updateEach)
	line(w, "… with one UPDATE each, on one repository", rate(updateEach), fmt.Sprintf("the pipeline is %.1f×", gain),
		verdict(fmt.Sprintf("%d×", minOverBaseline), gain >= minOverBaseline))
}
