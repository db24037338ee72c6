package main

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/larder-registry/larder/internal/rig"
)

const (
	treeManifest = `{"name": "project", "dependencies":
	{"@babel/preset-env": "7.26.0", "eslint": "8.57.1", "express": "4.21.2", "jest": "29.7.0", "typescript": "5.6.3", "webpack": "5.97.1"}}`
	registryPlaceholder = "http://registry.invalid"
)

// developersEnv is from before the benchmark came to trust only its own certificate.
var developersEnv = os.Environ()

// A tree is what treeManifest installs, with a lock file that names registryPlaceholder.
type tree struct {
	packages []rig.NPMPackage
	lock     string
}

// realTree gets the packages from the registry that the developer's npm uses.
var realTree = sync.OnceValues(func() (t tree, _ error) {
	dir, err := os.MkdirTemp("", "larder-bench-")
	if err != nil {
		return t, err
	}
	defer os.RemoveAll(dir)
	if err := os.WriteFile(filepath.Join(dir, "package.json"), []byte(treeManifest), 0o644); err != nil {
		return t, err
	}
	install := exec.CommandContext(context.Background(), "npm", "install", "--ignore-scripts", "--no-audit", "--cache=cache")
	install.Dir, install.Env = dir, developersEnv
	if output, err := install.CombinedOutput(); err != nil {
		return t, fmt.Errorf("npm install: %w\n%s", err, output)
	}
	err = t.read(dir)
	log.Printf("the real tree has %d packages", len(t.packages))
	return t, err
})

func (t *tree) read(dir string) error {
	var lock struct {
		Version  int                                   `json:"lockfileVersion"`
		Packages map[string]map[string]json.RawMessage `json:"packages"`
	}
	text, err := os.ReadFile(filepath.Join(dir, "package-lock.json"))
	if err := cmp.Or(err, json.Unmarshal(text, &lock)); err != nil {
		return err
	}
	seen := map[string]bool{}
	for path, entry := range lock.Packages {
		field := func(name string) string { return strings.Trim(string(entry[name]), `"`) }
		if path == "" {
			continue
		}
		folder := path[strings.LastIndex(path, "node_modules/")+len("node_modules/"):]
		p := rig.NPMPackage{Name: cmp.Or(field("name"), folder), Version: field("version")}
		entry["resolved"] = fmt.Appendf(nil, "%q", registryPlaceholder+p.TarballPath())
		switch p.Archive, err = cachedTarball(dir, field("integrity")); {
		case errors.Is(err, fs.ErrNotExist) && entry["optional"] != nil: // It is for another system.
		case err != nil:
			return err
		case !seen[p.ID()]:
			seen[p.ID()], t.packages = true, append(t.packages, p)
		}
	}
	text, err = json.Marshal(lock)
	t.lock = string(text)
	return err
}

// cachedTarball reads npm's cache, which files content by its digest.
func cachedTarball(dir, integrity string) ([]byte, error) {
	algorithm, encoded, _ := strings.Cut(integrity, "-")
	sum, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(sum) < 3 {
		return nil, fmt.Errorf("the lock file has the integrity %q", integrity)
	}
	return os.ReadFile(fmt.Sprintf("%s/cache/_cacache/content-v2/%s/%x/%x/%x", dir, algorithm, sum[:1], sum[1:2], sum[2:]))
}
