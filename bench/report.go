package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Larder's targets for its footprint.
const (
	maxIdleRSS = 40 << 20
	maxPeakRSS = 150 << 20
	maxStart   = 100 * time.Millisecond
)

func report(w io.Writer, opts options, results []result, footprints []footprint) {
	fmt.Fprintf(w, "%s/%s, %d cores shared with the load generator, %s. Median of %d passes of %s.\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), opts.passes, opts.duration)
	if len(results) == 0 {
		return
	}

	heading(w, "Work", "Server", "Throughput", "p50", "p99", "CPU each", "Memory", "Larder's ratio", "Target")
	for _, result := range results {
		result.report(w)
	}

	reportCosts(w, results)

	heading(w, "Server", "Idle memory", "Peak memory", "Start on its store")
	for _, f := range footprints {
		idle, peak, start := mebibytes(f.idleRSS), mebibytes(f.peakRSS), milliseconds(f.start)
		if f.name == larder.name {
			idle += " (target " + verdict(mebibytes(maxIdleRSS), f.idleRSS <= maxIdleRSS) + ")"
			peak += " (target " + verdict(mebibytes(maxPeakRSS), f.peakRSS <= maxPeakRSS) + ")"
			start += " (target " + verdict(milliseconds(maxStart), f.start <= maxStart) + ")"
		}
		line(w, f.name, idle, peak, start)
	}
}

// report gives each contender a line. The row's target stands beside the
// fastest peer, and a reference's beside that reference.
func (r result) report(w io.Writer) {
	fastest := r.fastestPeer()
	line(w, slices.Concat([]string{r.name}, r.figures(r.contenders[0]), []string{"", ""})...)
	for _, c := range r.contenders[1:] {
		target, ratio, judged := c.target, r.ratioTo(c), ""
		if c == fastest {
			target = r.row.target
		}
		if target > 0 {
			judged = verdict(fmt.Sprintf("%.3g×", target), ratio >= target)
		}
		line(w, slices.Concat([]string{""}, r.figures(c), []string{fmt.Sprintf("%.2f×", ratio), judged})...)
	}
}

func (r result) fastestPeer() (fastest *contender) {
	for _, c := range r.contenders {
		if c.peer && (fastest == nil || c.median().rate > fastest.median().rate) {
			fastest = c
		}
	}
	return fastest
}

func (r result) ratioTo(c *contender) float64 { return r.contenders[0].median().rate / c.median().rate }

func (r result) figures(c *contender) []string {
	s, each := c.median(), ""
	if c.spent.processor > 0 {
		each = milliseconds(c.spent.processor / time.Duration(c.operations))
	}
	return []string{c.name, r.throughput(s), milliseconds(s.p50), milliseconds(s.p99), each, mebibytes(c.memory)}
}

func (r result) throughput(s sample) string {
	if r.row.bytes > 0 {
		return humanize.Comma(int64(s.rate*float64(r.row.bytes)/1e6)) + " MB/s"
	}
	if s.rate < 100 {
		return fmt.Sprintf("%.3g/s", s.rate)
	}
	return humanize.Comma(int64(s.rate)) + "/s"
}

func verdict(target string, met bool) string {
	if met {
		return target + ", met"
	}
	return target + ", **missed**"
}

func milliseconds(d time.Duration) string {
	if d >= 100*time.Millisecond {
		return humanize.Comma(d.Milliseconds()) + " ms"
	}
	return fmt.Sprintf("%.3g ms", d.Seconds()*1e3)
}

func mebibytes(n int64) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("%d MiB", n>>20)
}

func heading(w io.Writer, titles ...string) {
	fmt.Fprintln(w)
	line(w, titles...)
	fmt.Fprintln(w, strings.Repeat("|---", len(titles))+"|")
}

func line(w io.Writer, cells ...string) { fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | ")) }
