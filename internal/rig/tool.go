// Package rig runs real programs on loopback for the tests and the benchmark:
// PostgreSQL, Larder itself, its clients and its peers. It knows Larder only
// as its users do, by command line and HTTP.
package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Root returns the folder that holds go.mod, at or above the working directory.
func Root() (string, error) { return root() }

var root = sync.OnceValues(func() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("not inside a checkout of Larder: no go.mod at or above the working directory")
})

// Tool returns the path of a program. It looks in .tools/bin, on PATH, and
// where Debian keeps servers. Its error names the remedy.
func Tool(name string) (string, error) {
	for _, dir := range toolDirs() {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not installed: run `scripts/tools %[1]s`, or put it on PATH", name)
}

func toolDirs() []string {
	var dirs []string
	if root, err := Root(); err == nil {
		dirs = append(dirs, filepath.Join(root, ".tools", "bin"))
	}
	dirs = append(dirs, filepath.SplitList(os.Getenv("PATH"))...)
	postgres, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	slices.Reverse(postgres) // newest first
	return slices.Concat(dirs, postgres, []string{"/usr/sbin"})
}

// baseEnv is all that a program inherits, so that a developer's own registry,
// proxy and credentials never reach it.
func baseEnv() []string {
	env := []string{"PATH=" + strings.Join(toolDirs(), string(filepath.ListSeparator))}
	for _, name := range []string{"TMPDIR", "JAVA_HOME", "GOCOVERDIR"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}
