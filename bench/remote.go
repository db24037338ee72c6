package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/larder-registry/larder/internal/rig"
)

const (
	// npmOrigin and ociOrigin are the repositories that the proxies cache.
	npmOrigin, ociOrigin = npmPath, "/main/images"
	coldSize             = 64 << 20
)

// The caching rows have a Larder of their own, so that the other's footprint is that of hosting.
var remoteFormats = []format{
	{
		name: "virtual", subject: larderProxy, repository: "npm-all", path: "/main/npm/npm-all",
		rows: []row{
			againstHosted(row{name: "packument-5", prepare: npmPackument(5)}),
			againstHosted(row{name: "tarball-20KB", prepare: npmTarball(20_000, connections), downloads: 1}),
			{
				name: "cached-tarball-20KB", prepare: npmCachedTarball, downloads: 1,
				references: []reference{hostedReference(npmTarball(20_000, connections))},
			},
		},
	},
	{
		name: "remote-npm", subject: larderProxy, repository: "npm-remote", path: "/main/npm/npm-remote",
		peers: []host{{verdaccioProxy, ""}},
		rows: []row{
			{name: "packument-30MB-gzip", prepare: npmHugePackument(), target: 50},
			againstDirect(npmOrigin, row{name: "cold-20KB", prepare: npmCold(200, 20_000, connections), downloads: 1}),
			againstDirect(npmOrigin, row{name: "cold-64MiB", prepare: npmCold(1, coldSize, 1), downloads: 1, bytes: coldSize}),
		},
	},
	{
		name: "remote-oci", subject: larderProxy, repository: "oci-remote", path: "/v2/main/oci-remote" + ociOrigin,
		peers: []host{{distributionProxy, "/v2" + ociOrigin}},
		rows: []row{
			againstDirect("/v2"+ociOrigin, row{name: "cold-20KB", prepare: ociCold(200, 20_000, connections)}),
			againstDirect("/v2"+ociOrigin, row{name: "cold-64MiB", prepare: ociCold(1, coldSize, 1), bytes: coldSize}),
		},
	},
}

func hostedReference(prepare preparer) reference {
	return reference{name: "Larder, hosted", host: host{larderProxy, npmPath}, prepare: prepare, target: 0.8}
}

func againstHosted(r row) row {
	r.references = []reference{hostedReference(r.prepare)}
	return r
}

// againstDirect sets two targets, of which a cold fill is to meet either.
func againstDirect(path string, r row) row {
	r.target, r.references = 2, []reference{{name: "the upstream itself", host: host{origin, path}, prepare: r.prepare, target: 0.8}}
	return r
}

// origin is the upstream of every proxy. It is a Larder, since a slower one would hide their differences.
var origin = &peer{
	name: "the upstream", extra: true,
	configure: func(_ context.Context, s *server) error { return s.runLarder() },
	signIn: func(ctx context.Context, s *server) error {
		public := rig.Repository{Visibility: "public"}
		s.writeAuth = "Bearer " + s.admin.Token
		return errors.Join(s.admin.Configure(ctx, "npm", public), s.admin.Configure(ctx, "images", public))
	},
}

var larderProxy = &peer{
	name: larder.name, extra: true, upstream: origin,
	configure: func(_ context.Context, s *server) error { return s.runLarder(rig.AllowLoopback) },
	signIn: func(ctx context.Context, s *server) error {
		url := s.upstream.admin.URL
		return errors.Join(signInToLarder(ctx, s), s.admin.Mirror(ctx, "npm", "npm", url+npmOrigin), s.admin.Mirror(ctx, "oci", "images", url))
	},
}

var (
	verdaccioProxy    = &peer{name: verdaccio.name, extra: true, upstream: origin, configure: configurePeer(rig.Verdaccio, npmOrigin)}
	distributionProxy = &peer{name: distribution.name, extra: true, upstream: origin, configure: configurePeer(rig.Distribution, "")}
)

// source returns where to store what the site is to serve.
func (s site) source(path string) site {
	if s.upstream == nil {
		return s
	}
	return site{s.upstream, path}
}

func npmCachedTarball(ctx context.Context, s site) (workload, error) {
	p := npmVersion(newPackageName(), 0, 20_000)
	err := s.upstream.admin.PublishNPM(ctx, npmOrigin, p)
	return s.repeat(connections, s.request(http.MethodGet, p.TarballPath(), nil), p.Tarball()), err
}

// npmHugePackument reads 5,000 versions of 6 KB each, whose dependencies move on as real ones do.
func npmHugePackument() preparer {
	const versions, dependencies, clients = 5000, 170, 4
	var name string // Every contender reads the same package.
	return func(ctx context.Context, s site) (workload, error) {
		if name == "" {
			name = newPackageName()
			source, publishes := s.source(npmOrigin), make([]request, versions)
			for i := range publishes {
				p := npmVersion(name, i, 0)
				for d := range dependencies {
					p.Dependencies[fmt.Sprintf("@framework/part-%03d", d)] = fmt.Sprintf("^%d.%d.%d", d%9, i/(d+1), d%17)
				}
				publishes[i] = npmPublishRequest(source, p)
			}
			if err := source.create(connections, publishes).finish(ctx); err != nil {
				return nil, err
			}
		}
		read := s.request(http.MethodGet, "/"+name, nil, "Accept: application/json", "Accept-Encoding: gzip")
		body, err := s.call(read, http.StatusOK)
		if err != nil {
			return nil, err
		}
		return s.repeat(clients, read, body), checkPackument(body, versions)
	}
}

// A fetch is what a client asks for to get one file: anything that it reads first, and the file.
type fetch struct {
	first []request
	file  request
	body  []byte
}

// cold has each pass get n files that store has just put upstream, each once.
func cold(n, clients int, store func(context.Context, site) (fetch, error)) preparer {
	return func(_ context.Context, s site) (workload, error) {
		return func(ctx context.Context, _ time.Duration) (_ load, err error) {
			fetches := make([]fetch, n)
			for i := range fetches {
				if fetches[i], err = store(ctx, s); err != nil {
					return load{}, err
				}
			}
			return load{to: s.server, clients: clients, limit: n, operation: func(c *conn, i int) error {
				for _, r := range fetches[i].first {
					if err := c.do(r, http.StatusOK, nil); err != nil {
						return err
					}
				}
				return c.expect(fetches[i].file, http.StatusOK, fetches[i].body)
			}}, nil
		}, nil
	}
}

func npmCold(n int, size int64, clients int) preparer {
	return cold(n, clients, func(ctx context.Context, s site) (fetch, error) {
		p := npmVersion(newPackageName(), 0, size)
		packument, tarball := s.request(http.MethodGet, p.Path(), nil), s.request(http.MethodGet, p.TarballPath(), nil)
		return fetch{[]request{packument}, tarball, p.Tarball()}, s.source(npmOrigin).admin.PublishNPM(ctx, npmOrigin, p)
	})
}

func ociCold(n, size, clients int) preparer {
	return cold(n, clients, func(_ context.Context, s site) (fetch, error) {
		image, layer := "/"+newPackageName(), rig.OCIBlob("", noise(rand.Text(), size))
		source := s.source("/v2" + ociOrigin)
		_, err := source.call(source.request(http.MethodPost, image+"/blobs/uploads/?digest="+layer.Digest.String(), layer.Body), http.StatusCreated)
		return fetch{file: s.request(http.MethodGet, image+layer.Path(), nil), body: layer.Body}, err
	})
}
