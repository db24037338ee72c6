package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	mathrand "math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/larder-registry/larder/internal/rig"
)

const npmPath = "/main/npm/npm"

var npm = format{
	name: "npm", repository: "npm", path: npmPath,
	peers: []host{npmVerdaccio},
	rows: []row{
		{name: "packument-5", prepare: npmPackument(5), target: 20, references: []reference{staticFile(3_000, connections, 0)}},
		{name: "packument-500-gzip", prepare: npmPackument(500, acceptGzip), target: 100},
		{
			name: "tarball-20KB", prepare: npmTarball(20_000, connections), target: 15, downloads: 1,
			references: []reference{staticFile(20_000, connections, 0.5)},
		},
		{
			name: "tarball-1000-connections", prepare: npmTarball(20_000, 1000), target: 2, downloads: 1,
			references: []reference{staticFile(20_000, 1000, 0)},
		},
		{name: "publish-4KB", prepare: npmPublish, target: 4, references: []reference{syncedFiles(1, 4_000)}},
		{name: "reads-with-10%-publishes", prepare: npmMixed, target: 2},
		{
			name: "publish-500th", prepare: npmPublishAfter(460), target: 3,
			peers:      []reference{npmVerdaccio.given(npmPublishAfter(460)), host{gitea, "/api/packages/bench/npm"}.given(npmPublishAfter(460))},
			references: []reference{{name: "Larder, the 5th", host: host{larder, npmPath}, prepare: npmPublishNth(5), target: 1}},
		},
	},
}

const acceptGzip = "Accept-Encoding: gzip"

var npmVerdaccio = host{verdaccio, ""}

var verdaccio = &peer{name: "Verdaccio", configure: configurePeer(rig.Verdaccio, "")}

func newPackageName() string { return "bench-" + strings.ToLower(rand.Text()) }

func npmVersion(name string, n int, size int64) rig.NPMPackage {
	return rig.NPMPackage{
		Name: name, Version: fmt.Sprintf("1.%d.0", n), Padding: size,
		Description:  "A package of ordinary shape, to measure registries with",
		Dependencies: map[string]string{"alpha": "^1.2.3", "beta": "~4.5.6", "@scope/gamma": "^7.0.0"},
	}
}

func npmPublishRequest(s site, p rig.NPMPackage) request {
	return s.request(http.MethodPut, p.Path(), p.Document(), "Content-Type: application/json")
}

// npmPublishRequests returns the publishes of n versions in a row, of 4 KB each.
func npmPublishRequests(s site, name string, n int) []request {
	requests := make([]request, n)
	for i := range requests {
		requests[i] = npmPublishRequest(s, npmVersion(name, i, 4_000))
	}
	return requests
}

// storeVersions publishes a new package outside any pass.
func (s site) storeVersions(ctx context.Context, versions int) (name string, _ error) {
	name = newPackageName()
	if s.peer != verdaccio || versions < longHistory {
		return name, s.create(1, npmPublishRequests(s, name, versions)).finish(ctx)
	}
	if _, err := s.call(npmPublishRequest(s, npmVersion(name, 0, 4_000)), http.StatusCreated); err != nil {
		return "", err
	}
	return name, lengthenHistory(filepath.Join(s.dir, "storage", name, "package.json"), versions)
}

// lengthenHistory repeats the one version in a package file of Verdaccio's, which
// rewrites that file for each publish and would need an hour for so many.
func lengthenHistory(path string, versions int) error {
	var document map[string]json.RawMessage
	text, err := os.ReadFile(path)
	if err := cmp.Or(err, json.Unmarshal(text, &document)); err != nil {
		return err
	}
	for _, field := range []string{"versions", "time", "_attachments"} {
		var members map[string]json.RawMessage
		if err := json.Unmarshal(document[field], &members); err != nil {
			return err
		}
		for key, value := range maps.Clone(members) {
			for n := range versions {
				renumber := strings.NewReplacer("1.0.0", fmt.Sprintf("1.%d.0", n)).Replace
				members[renumber(key)] = json.RawMessage(renumber(string(value)))
			}
		}
		document[field], _ = json.Marshal(members) // It was JSON a moment ago.
	}
	text, err = json.Marshal(document)
	return cmp.Or(err, os.WriteFile(path, text, 0o644))
}

// npmPackument reads the full packument of a package with this many versions.
func npmPackument(versions int, headers ...string) preparer {
	return func(ctx context.Context, s site) (workload, error) {
		name, err := s.storeVersions(ctx, versions)
		if err != nil {
			return nil, err
		}
		read := s.request(http.MethodGet, "/"+name, nil, append(headers, "Accept: application/json")...)
		body, err := s.call(read, http.StatusOK)
		if err != nil {
			return nil, err
		}
		return s.repeat(connections, read, body), checkPackument(body, versions)
	}
}

func checkPackument(body []byte, versions int) error {
	var text io.Reader = bytes.NewReader(body)
	if unzipped, err := gzip.NewReader(bytes.NewReader(body)); err == nil { // a peer may ignore Accept-Encoding
		text = unzipped
	}
	var packument struct{ Versions map[string]json.RawMessage }
	if err := json.NewDecoder(text).Decode(&packument); err != nil {
		return fmt.Errorf("packument: %w", err)
	}
	if len(packument.Versions) != versions {
		return fmt.Errorf("the packument lists %d versions of %d", len(packument.Versions), versions)
	}
	return nil
}

func npmTarball(size int64, clients int) preparer {
	return func(_ context.Context, s site) (workload, error) {
		p := npmVersion(newPackageName(), 0, size)
		_, err := s.call(npmPublishRequest(s, p), http.StatusCreated)
		return s.repeat(clients, s.request(http.MethodGet, p.TarballPath(), nil), p.Tarball()), err
	}
}

// npmPublish publishes new packages. Their documents are made beforehand, and a
// server that uses them up ends its pass early.
func npmPublish(_ context.Context, s site) (workload, error) {
	return func(_ context.Context, duration time.Duration) (load, error) {
		var requests []request
		for range connections + int(2000*duration.Seconds()) {
			requests = append(requests, npmPublishRequests(s, newPackageName(), 1)...)
		}
		return s.create(connections, requests), nil
	}, nil
}

// publishesPerPass is few, so that a package stays near the size that its row names.
const publishesPerPass = 40

// npmPublishAfter times one client adding versions to a package that has some.
func npmPublishAfter(existing int) preparer {
	return func(ctx context.Context, s site) (workload, error) {
		name, err := s.storeVersions(ctx, existing)
		next := existing
		return func(context.Context, time.Duration) (load, error) {
			requests := make([]request, publishesPerPass)
			for i := range requests {
				requests[i] = npmPublishRequest(s, npmVersion(name, next+i, 4_000))
			}
			next += len(requests)
			return s.create(1, requests), nil
		}, err
	}
}

// npmPublishNth times one client adding the n'th version to several packages.
func npmPublishNth(n int) preparer {
	return func(_ context.Context, s site) (workload, error) {
		return func(ctx context.Context, _ time.Duration) (load, error) {
			requests := make([]request, publishesPerPass)
			for i := range requests {
				name, err := s.storeVersions(ctx, n-1)
				if err != nil {
					return load{}, err
				}
				requests[i] = npmPublishRequest(s, npmVersion(name, n-1, 4_000))
			}
			return s.create(1, requests), nil
		}, nil
	}
}

// npmMixed reads the packuments of 50 packages, and with every tenth request
// publishes into one of them. A read must list what was acknowledged before it.
func npmMixed(_ context.Context, s site) (workload, error) {
	const packages, operations = 50, 10_000
	return func(ctx context.Context, _ time.Duration) (_ load, err error) {
		var (
			names     [packages]string
			reads     [packages]request
			newest    [packages]atomic.Int64
			publishes [operations / 10]request
		)
		for p := range names {
			if names[p], err = s.storeVersions(ctx, 1); err != nil {
				return load{}, err
			}
			reads[p] = s.request(http.MethodGet, "/"+names[p], nil, "Accept: application/json")
		}
		for i := range publishes {
			publishes[i] = npmPublishRequest(s, npmVersion(names[i%packages], 1+i/packages, 4_000))
		}
		return load{to: s.server, clients: connections, limit: operations, operation: func(c *conn, i int) error {
			if n := i / 10; i%10 == 0 {
				defer newest[n%packages].Store(int64(1 + n/packages))
				return c.do(publishes[n], http.StatusCreated, nil)
			}
			p := mathrand.N(packages)
			return c.find(reads[p], fmt.Sprintf(`"1.%d.0"`, newest[p].Load()))
		}}, nil
	}, nil
}
