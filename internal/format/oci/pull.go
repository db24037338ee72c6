package oci

import (
	"errors"
	"net/http"

	"github.com/opencontainers/go-digest"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/registry"
)

const digestHeader = "Docker-Content-Digest"

// getManifest ignores Accept, since converting a manifest would change its digest.
func (req *request) getManifest() error {
	if isDigest(req.ref) {
		return req.getByDigest(manifestPath)
	}
	pkg, err := req.pkg()
	if err != nil {
		return err
	}
	file, err := pkg.TaggedFile(req.r.Context(), req.ref)
	if err != nil {
		return err
	}
	return req.send(pkg, file, digest.Digest(file.Version))
}

func (req *request) getBlob() error { return req.getByDigest(blobPath) }

func (req *request) getByDigest(pathOf func(digest.Digest) string) error {
	d, err := parseDigest(req.ref)
	if err != nil {
		return err
	}
	pkg, err := req.pkg()
	if err != nil {
		return err
	}
	file, err := pkg.FileToServe(req.r.Context(), pathOf(d))
	if err != nil {
		return err
	}
	return req.send(pkg, file, d)
}

func (req *request) send(pkg *registry.Package, file *registry.File, d digest.Digest) error {
	req.w.Header()[digestHeader] = []string{string(d)}
	err := pkg.Serve(req.w, req.r, file)
	// A push asks with HEAD what it may leave out, and sending the bytes repairs them.
	if req.r.Method == http.MethodHead && errors.Is(err, registry.ErrDamaged) {
		return fault.NotFound.Because(err, "%s must be pushed again", file.Path)
	}
	return err
}
