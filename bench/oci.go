package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/larder-registry/larder/internal/rig"
)

const largeBlob = 256 << 20

var oci = format{
	name: "oci", repository: "images", path: "/v2/main/images",
	peers: []host{{distribution, "/v2"}, {otherRegistry, "/v2"}},
	rows: []row{
		{name: "manifest-by-tag", prepare: ociManifestByTag, target: 2, downloads: 1, references: []reference{staticFile(400, connections, 0)}},
		{name: "blob-head", prepare: ociBlob(http.MethodHead, 20_000, connections), target: 3},
		{name: "blob-20KB", prepare: ociBlob(http.MethodGet, 20_000, connections), target: 3, references: []reference{staticFile(20_000, connections, 0)}},
		{name: "push-small-image", prepare: ociPushImages, target: 3, references: []reference{syncedFiles(3, 2_000)}},
		{name: "tags-5000", prepare: ociTags(5000), target: 10},
		{
			name: "pull-256MiB", prepare: ociBlob(http.MethodGet, largeBlob, 1), bytes: largeBlob,
			references: []reference{staticFile(largeBlob, 1, 0.9)},
		},
		{ // Meeting either target is enough.
			name: "push-256MiB", prepare: ociPushLarge, target: 2, bytes: largeBlob,
			references: []reference{{name: "the slower of hashing and synced writing", host: host{peer: machine}, prepare: slowerStep, target: 0.8}},
		},
	},
}

var distribution = &peer{name: "distribution 2", configure: configurePeer(rig.Distribution, "")}

var (
	otherRegistryAddr = flag.String("oci", "", "`host:port` of a running OCI registry, without authentication, to measure as well")
	otherRegistryPID  = flag.Int("oci-pid", 0, "that registry's process `id`, to report its CPU time and memory")
)

var otherRegistry = &peer{
	name: "the -oci registry",
	configure: func(_ context.Context, s *server) error {
		if s.addr, s.pid = *otherRegistryAddr, *otherRegistryPID; s.addr == "" {
			return fmt.Errorf("%w: -oci names none", errAbsent)
		}
		return nil
	},
}

// newImage returns the site of an image that does not exist yet.
func (s site) newImage() site { return site{s.server, s.path + "/" + newPackageName()} }

// pushBlob uploads as oras and Helm do, with a POST and a PUT.
func (s site) pushBlob(c *conn, d digest.Digest, body []byte) error {
	if err := c.do(s.request(http.MethodPost, "/blobs/uploads/", nil), http.StatusAccepted, nil); err != nil {
		return err
	}
	upload, err := url.Parse(string(c.header("Location")))
	if err != nil {
		return err
	}
	query := upload.Query()
	query.Set("digest", d.String())
	put := site{s.server, upload.Path}.request(http.MethodPut, "?"+query.Encode(), body, "Content-Type: application/octet-stream")
	return c.do(put, http.StatusCreated, nil)
}

func (s site) tagRequest(tag string, image rig.OCIObject) request {
	return s.request(http.MethodPut, "/manifests/"+tag, image.Body, "Content-Type: "+image.MediaType)
}

// pushImage sends an image's config and layer, and its manifest as "latest".
func (s site) pushImage(c *conn, image rig.OCIObject) error {
	for _, blob := range image.Needs {
		if err := s.pushBlob(c, blob.Digest, blob.Body); err != nil {
			return err
		}
	}
	return c.do(s.tagRequest("latest", image), http.StatusCreated, nil)
}

// storeImage pushes a new image outside any pass.
func (s site) storeImage(layerSize int64) (site, rig.OCIObject, error) {
	c := newConn(s.server)
	defer c.close()
	at, image := s.newImage(), rig.OCIImage(rand.Text(), "amd64", layerSize)
	return at, image, at.pushImage(c, image)
}

func ociManifestByTag(_ context.Context, s site) (workload, error) {
	s, image, err := s.storeImage(1000)
	return s.repeat(connections, s.request(http.MethodGet, "/manifests/latest", nil, "Accept: "+v1.MediaTypeImageManifest), image.Body), err
}

func ociBlob(method string, size int64, clients int) preparer {
	return func(_ context.Context, s site) (workload, error) {
		s, image, err := s.storeImage(size)
		layer := image.Needs[1]
		if method == http.MethodHead {
			layer.Body = nil
		}
		return s.repeat(clients, s.request(method, layer.Path(), nil), layer.Body), err
	}
}

// ociPushImages pushes images of 4 KB, each under a new name. They are made
// beforehand, and a server that uses them up ends its pass early.
func ociPushImages(_ context.Context, s site) (workload, error) {
	return func(_ context.Context, duration time.Duration) (load, error) {
		images := make([]rig.OCIObject, connections+int(2000*duration.Seconds()))
		for i := range images {
			images[i] = rig.OCIImage(rand.Text(), "amd64", 4000)
		}
		return load{to: s.server, clients: connections, limit: len(images), operation: func(c *conn, i int) error {
			return s.newImage().pushImage(c, images[i])
		}}, nil
	}, nil
}

func ociTags(n int) preparer {
	return func(ctx context.Context, s site) (workload, error) {
		s, image, err := s.storeImage(1000)
		if err != nil {
			return nil, err
		}
		tags := make([]request, n-1)
		for i := range tags {
			tags[i] = s.tagRequest(fmt.Sprintf("1.%d.0", i), image)
		}
		if err := s.create(4, tags).finish(ctx); err != nil {
			return nil, err
		}
		read := s.request(http.MethodGet, "/tags/list", nil)
		body, err := s.call(read, http.StatusOK)
		if err != nil {
			return nil, err
		}
		var list struct{ Tags []string }
		if err := json.Unmarshal(body, &list); err != nil || len(list.Tags) != n {
			return nil, fmt.Errorf("the list holds %d tags of %d: %.100s", len(list.Tags), n, body)
		}
		// A peer may list them in any order, so only the first answer is checked whole.
		return load{to: s.server, clients: connections, limit: math.MaxInt, operation: func(c *conn, _ int) error {
			return c.do(read, http.StatusOK, nil)
		}}.always, nil
	}
}

var largeContent = sync.OnceValue(func() []byte { return noise("large", largeBlob) })

// ociPushLarge pushes one new blob in each pass, which keeps the disk from filling.
func ociPushLarge(_ context.Context, s site) (workload, error) {
	return func(context.Context, time.Duration) (load, error) {
		body := largeContent()
		copy(body, rand.Text())
		d := digest.FromBytes(body)
		return load{to: s.server, clients: 1, limit: 1, operation: func(c *conn, _ int) error { return s.newImage().pushBlob(c, d, body) }}, nil
	}, nil
}
