package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/larder-registry/larder/internal/rig"
)

const npmPath = "/main/npm/npm"

var npm = format{
	name: "npm", repository: "npm", path: npmPath,
	peers: []host{{verdaccio, ""}},
	rows: []row{
		{name: "packument-5", prepare: npmPackument(5), target: 20},
		{name: "packument-500-gzip", prepare: npmPackument(500, "Accept-Encoding: gzip"), target: 100},
		{
			name: "tarball-20KB", prepare: npmTarball(20_000), target: 15, downloads: 1,
			references: []reference{staticFile(20_000, connections, 0.5)},
		},
		{name: "publish-4KB", prepare: npmPublish, target: 4},
		{
			name: "publish-500th", prepare: npmPublishInto(1, 490, 20), target: 3,
			references: []reference{
				{name: "Larder, the 5th", host: host{larder, npmPath}, prepare: npmPublishInto(20, 4, 1), target: 1},
			},
		},
	},
}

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

// npmPackument reads the full packument of a package with this many versions.
func npmPackument(versions int, headers ...string) preparer {
	return func(ctx context.Context, s site) (workload, error) {
		name := newPackageName()
		if err := s.create(1, npmPublishRequests(s, name, versions)).finish(ctx); err != nil {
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

func npmTarball(size int64) preparer {
	return func(_ context.Context, s site) (workload, error) {
		p := npmVersion(newPackageName(), 0, size)
		_, err := s.call(npmPublishRequest(s, p), http.StatusCreated)
		return s.repeat(connections, s.request(http.MethodGet, p.TarballPath(), nil), p.Tarball()), err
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

// npmPublishInto times one client adding versions to packages that have some.
func npmPublishInto(packages, existing, added int) preparer {
	return func(_ context.Context, s site) (workload, error) {
		return func(ctx context.Context, _ time.Duration) (load, error) {
			var earlier, timed []request
			for range packages {
				requests := npmPublishRequests(s, newPackageName(), existing+added)
				earlier, timed = append(earlier, requests[:existing]...), append(timed, requests[existing:]...)
			}
			return s.create(1, timed), s.create(1, earlier).finish(ctx)
		}, nil
	}
}
