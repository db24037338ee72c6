package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// tracedCalls are all the ways in which the program could make, fill or sync a file, or answer a client.
var tracedCalls = map[string]effect{
	"openat": makes, "mkdirat": makes, "renameat": renames, "renameat2": renames,
	"write": writes, "writev": writes, "pwrite64": writes, "sendfile": writes,
	"fsync": syncs, "fdatasync": syncs,
}

type effect int

const (
	makes effect = iota
	renames
	writes
	syncs
)

// A call is a system call that succeeded. Its times are line numbers of the trace.
type call struct {
	effect
	path, text   string
	began, ended int
}

// A trace tells what would have been on the disk had the power failed at any moment.
type trace []call

var (
	tracedLine = regexp.MustCompile(`^(\d+) +(?:<\.\.\. \w+ resumed>)?(.*)$`)
	// Descriptors come with their paths, as in 7</data/file>.
	descriptorPath = regexp.MustCompile(`^\w+\(\d+<([^>]+)>`)
	quotedPath     = regexp.MustCompile(`"(/[^"]*)"`)
	succeeded      = regexp.MustCompile(`\) += \d+(<[^>]*>)?$`)
)

// parseTrace reads the output of strace -f -y. A file goes by its last name.
func parseTrace(output string) (tr trace) {
	unfinished := map[string]call{}
	for now, line := range strings.Split(output, "\n") {
		match := tracedLine.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		thread, c := match[1], call{text: match[2], began: now, ended: now}
		if start, resumed := unfinished[thread]; resumed {
			c.text, c.began = start.text+c.text, start.began
			delete(unfinished, thread)
		}
		var cut bool
		if c.text, cut = strings.CutSuffix(c.text, " <unfinished ...>"); cut {
			unfinished[thread] = c
		} else if succeeded.MatchString(c.text[max(0, len(c.text)-500):]) {
			tr.add(c)
		}
	}
	return tr
}

func (tr *trace) add(c call) {
	name, _, _ := strings.Cut(c.text, "(")
	switch c.effect = tracedCalls[name]; c.effect {
	case writes, syncs:
		c.path = descriptorPath.FindStringSubmatch(c.text)[1]
	case renames:
		paths := quotedPath.FindAllStringSubmatch(c.text, 2)
		c.effect, c.path = makes, paths[1][1]
		for i, earlier := range *tr {
			if earlier.path == paths[0][1] && earlier.effect != makes {
				(*tr)[i].path = c.path
			}
		}
	case makes:
		if name == "openat" && !strings.Contains(c.text, "O_CREAT") {
			return
		}
		c.path = quotedPath.FindStringSubmatch(c.text)[1]
	}
	*tr = append(*tr, c)
}

// first returns the first call with an effect on a path, or below a prefix, that holds all the phrases.
func (tr trace) first(what effect, prefix string, phrases ...string) (call, bool) {
	for _, c := range tr {
		lacks := func(phrase string) bool { return !strings.Contains(c.text, phrase) }
		if c.effect == what && strings.HasPrefix(c.path, prefix) && !slices.ContainsFunc(phrases, lacks) {
			return c, true
		}
	}
	return call{}, false
}

// syncedBetween requires a whole sync: one that began too early may have missed the change.
func (tr trace) syncedBetween(path string, change call, moment int) error {
	if !slices.ContainsFunc(tr, func(c call) bool {
		return c.effect == syncs && c.path == path && c.began > change.ended && c.ended < moment
	}) {
		return fmt.Errorf("%s is not synced between line %d and line %d, after %.150s", path, change.ended+1, moment+1, change.text)
	}
	return nil
}

// reachable fails unless the entries of a path and of all folders above it are durable at a moment.
func (tr trace) reachable(path string, moment int) error {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if i := slices.IndexFunc(tr, func(c call) bool { return c.effect == makes && c.path == path }); i >= 0 {
			if err := tr.syncedBetween(filepath.Dir(path), tr[i], moment); err != nil {
				return err
			}
		}
	}
	return nil
}

// whole fails unless a file is reachable at a moment, with all the bytes that it ever gets.
func (tr trace) whole(path string, moment int) error {
	for _, c := range slices.Backward(tr) {
		if c.effect == writes && c.path == path {
			if err := tr.syncedBetween(path, c, moment); err != nil {
				return err
			}
			return tr.reachable(path, moment)
		}
	}
	return fmt.Errorf("the trace shows no write to %s", path)
}
