package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/larder-registry/larder/internal/rig"
)

// collectionRow selects all the measurements of this file.
const collectionRow = "collection"

// The targets.
const (
	maxCollection = time.Minute
	maxP99Growth  = 2.0
)

const blobsPerPackage = 100

// collectionLab is a node that collects only when it is told to.
type collectionLab struct {
	options
	node *rig.Larder
	site site
}

// measureCollection fills a repository, deletes it, and collects it while
// clients download from another. It prints its table to w.
func measureCollection(ctx context.Context, w io.Writer, opts options) (err error) {
	dir, err := os.MkdirTemp("", "larder-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	node, err := rig.NewLarder(filepath.Join(dir, "data"), "--gc-interval=0")
	if err != nil {
		return err
	}
	if err := node.Start(ctx); err != nil {
		return err
	}
	defer func() { node.Kill() }()
	token := "Bearer " + node.Token
	l := collectionLab{opts, node, site{&server{addr: node.Addr.String(), readAuth: token, writeAuth: token}, ""}}

	small, err := l.idleSweep(ctx)
	if err != nil {
		return err
	}
	if err := l.fill(ctx); err != nil {
		return err
	}
	large, err := l.idleSweep(ctx)
	if err != nil {
		return err
	}
	node.Kill()
	node.Flags = append(node.Flags, "--trash-retention=0s", "--gc-grace=0s")
	if err := node.Start(ctx); err != nil {
		return err
	}
	graceless, err := l.idleSweep(ctx)
	if err != nil {
		return err
	}
	took, quiet, busy, err := l.collectUnderLoad(ctx)
	if err != nil {
		return err
	}
	growth := float64(busy) / float64(quiet)
	fmt.Fprintf(w, "\n| Collection | Measured | Target |\n|---|---|---|\n")
	fmt.Fprintf(w, "| Purging and collecting %d blobs, under download load | %s | under %s for 100,000 |\n", l.blobs, took.Round(time.Millisecond), maxCollection)
	fmt.Fprintf(w, "| Download p99 meanwhile | %s against %s, %.2f× | under %.0f× |\n", busy, quiet, growth, maxP99Growth)
	fmt.Fprintf(w, "| A sweep with nothing to do | %s with no blobs, %s with %d | no growth |\n", small, large, l.blobs)
	fmt.Fprintf(w, "| The same without a grace, which lists the folder of the hour that made them all | %s | |\n", graceless)
	return nil
}

func (l collectionLab) fill(ctx context.Context) error {
	fill := load{to: l.site.server, clients: connections, limit: l.blobs, operation: func(c *conn, i int) error {
		path := fmt.Sprintf("/main/maven/maven/bench/a%d/%d/a%[1]d-%[2]d.jar", i/blobsPerPackage, i%blobsPerPackage)
		return c.do(l.site.request(http.MethodPut, path, []byte(path)), http.StatusCreated, nil)
	}}
	return fill.finish(ctx)
}

func (l collectionLab) collect(ctx context.Context) (blobs int, took time.Duration, _ error) {
	var report struct{ Blobs int }
	began := time.Now()
	err := l.node.API(ctx, http.MethodPost, "/admin/gc", nil, &report)
	return report.Blobs, time.Since(began), err
}

// idleSweep returns the median of the sweeps after the one that has seen all there is.
func (l collectionLab) idleSweep(ctx context.Context) (time.Duration, error) {
	time.Sleep(2 * time.Second) // A sweep passes a key once its second is over.
	times := make([]time.Duration, 2+2*l.passes)
	for i := range times {
		var err error
		if _, times[i], err = l.collect(ctx); err != nil {
			return 0, err
		}
	}
	return slices.Sorted(slices.Values(times[1:]))[l.passes].Round(10 * time.Microsecond), nil
}

// collectUnderLoad returns the median p99 of one-second passes, before and during the collection.
func (l collectionLab) collectUnderLoad(ctx context.Context) (took, quiet, busy time.Duration, _ error) {
	work, err := npmTarball(20_000, connections)(ctx, site{l.site.server, npmPath})
	if err != nil {
		return 0, 0, 0, err
	}
	downloads, err := work(ctx, time.Second)
	if err != nil {
		return 0, 0, 0, err
	}
	p99Until := func(ctx, until context.Context) (time.Duration, error) {
		var p99s []time.Duration
		for len(p99s) == 0 || until.Err() == nil {
			sample, err := downloads.run(ctx, time.Second)
			if err != nil {
				return 0, err
			}
			p99s = append(p99s, sample.p99)
		}
		return slices.Sorted(slices.Values(p99s))[len(p99s)/2].Round(time.Microsecond), nil
	}
	if err := l.node.API(ctx, http.MethodDelete, "/namespaces/main/repositories/maven", nil, nil); err != nil {
		return 0, 0, 0, err
	}
	syscall.Sync()
	before, cancel := context.WithTimeout(ctx, l.duration)
	defer cancel()
	if quiet, err = p99Until(ctx, before); err != nil {
		return 0, 0, 0, err
	}

	during, finish := context.WithCancel(ctx)
	outcome := make(chan error, 1)
	go func() {
		defer finish()
		blobs, elapsed, err := l.collect(ctx)
		if took = elapsed; err == nil && blobs != l.blobs {
			err = fmt.Errorf("%d blobs of %d were collected", blobs, l.blobs)
		}
		outcome <- err
	}()
	busy, err = p99Until(ctx, during)
	err = errors.Join(err, <-outcome)
	return took, quiet, busy, err
}
