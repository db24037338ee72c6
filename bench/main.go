// Command bench measures Larder beside other registries, all on loopback, and
// prints the result as Markdown. Only ratios from one run mean anything.
//
// Larder runs with its defaults: it checks a token on every request, counts
// downloads and syncs writes. Each peer runs in its fastest configuration.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

var formats = append([]format{
	npm,
	oci,
	maven,
	scale,
	secured,
	clientsNPM,
	clientsMaven,
	clientsOCI,
	clusterNPM,
	clusterMaven,
}, remoteFormats...)

type options struct {
	rows            *regexp.Regexp
	duration        time.Duration
	passes          int
	alone           bool
	blobs           int
	keep            bool
	chart, profiles string
}

func main() {
	log.SetFlags(0)
	if args := os.Args[1:]; len(args) == 5 && args[0] == downloadServerCommand {
		log.Fatal(serveDownloads(context.Background(), args[1], args[2], args[3], args[4]))
	}
	opts := options{rows: regexp.MustCompile("")}
	flag.TextVar(opts.rows, "rows", opts.rows, "run the rows whose names match this `regexp`")
	flag.DurationVar(&opts.duration, "duration", 5*time.Second, "length of a pass")
	flag.IntVar(&opts.passes, "passes", 3, "passes of each row on each server; the median is reported")
	flag.BoolVar(&opts.alone, "alone", false, "measure Larder without its peers")
	flag.IntVar(&opts.blobs, "blobs", 100_000, "how many blobs the row collection collects")
	flag.BoolVar(&opts.keep, "keep", false, "leave the large stores in -dir, and use those that are there")
	flag.StringVar(&opts.chart, "chart", "", "draw the ratios to the fastest peers into this SVG `file`")
	flag.StringVar(&opts.profiles, "profiles", "", "write a CPU profile of Larder for each row into this `folder`")
	flag.StringVar(&otherRegistry.name, "oci-name", otherRegistry.name, "what to `call` that registry")
	dir := flag.String("dir", "/var/tmp", "`folder` for the servers' data; on a disk, or syncing costs nothing")
	flag.Parse()

	if err := errors.Join(opts.check(), os.Setenv("TMPDIR", *dir)); err != nil {
		log.Fatal(err)
	}
	if err := run(opts); err != nil {
		log.Fatal(err)
	}
}

func (o options) check() error {
	if o.passes < 1 || o.duration <= 0 {
		return errors.New("-passes and -duration must be above zero")
	}
	names := []string{accountingRow, collectionRow, pagesRow}
	for _, format := range formats {
		for _, row := range format.rows {
			names = append(names, format.rowName(row))
		}
	}
	if !slices.ContainsFunc(names, o.rows.MatchString) {
		return fmt.Errorf("-rows matches none of: %s", strings.Join(names, ", "))
	}
	return nil
}

func run(opts options) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	lab := &lab{options: opts}
	defer func() { err = errors.Join(err, lab.close()) }()

	if err := lab.certify(); err != nil {
		return err
	}

	var results []result
	for _, format := range formats {
		for _, row := range format.rows {
			if !opts.rows.MatchString(format.rowName(row)) {
				continue
			}
			result, err := lab.measure(ctx, format, row)
			if err != nil {
				return fmt.Errorf("%s: %w", format.rowName(row), err)
			}
			results = append(results, result)
		}
	}
	footprints, err := lab.footprints(ctx)
	if err != nil {
		return err
	}
	report(os.Stdout, opts, results, footprints)
	if opts.chart != "" {
		if err := os.WriteFile(opts.chart, chart(results), 0o644); err != nil {
			return err
		}
	}
	if opts.rows.MatchString(pagesRow) {
		if err := lab.measurePages(ctx, os.Stdout); err != nil {
			return fmt.Errorf("%s: %w", pagesRow, err)
		}
	}
	if opts.rows.MatchString(collectionRow) {
		if err := measureCollection(ctx, os.Stdout, opts); err != nil {
			return fmt.Errorf("%s: %w", collectionRow, err)
		}
	}
	if opts.rows.MatchString(accountingRow) {
		return measureAccounting(ctx, os.Stdout, opts)
	}
	return nil
}
