package maven

import (
	"context"
	"errors"
	"net/http"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/registry"
)

// put makes every refusal that it can before it reads the body, which a client
// that sent Expect: 100-continue then never transmits.
func (req *request) put(path []string) error {
	writer, err := req.repo.Writer()
	if err != nil {
		return err
	}
	defer writer.Close(req.r.Context())
	at, err := locate(path)
	if err != nil {
		return err
	}

	limit, accept := req.reg.Limits.File, req.putFile
	switch {
	case at.checksum != nil:
		limit, accept = checksumLimit, req.putChecksum
	case at.metadata:
		limit, accept = req.reg.Limits.Manifest, req.putMetadata
	}
	if err := limit.Check(req.r.ContentLength); err != nil {
		return err
	}
	if req.r.Header.Get("Content-Range") != "" {
		return fault.Invalid.Errorf("a file is uploaded whole, without Content-Range")
	}
	return accept(writer, at)
}

func (req *request) putFile(writer *registry.Writer, at location) error {
	if err := writer.Expect(req.r.Context(), req.r.ContentLength, ""); err != nil {
		return err
	}
	content, err := writer.Stage(req.r.Context(), req.r.Body, req.reg.Limits.File, registry.AllHashes...)
	if err != nil {
		return err
	}
	for _, a := range algorithms {
		if claimed := req.r.Header.Get(a.header); claimed != "" {
			if err := a.verify(claimed, at.file, content.Digests); err != nil {
				return err
			}
		}
	}

	file := at.newFile(content)
	var created bool
	err = writer.Change(req.r.Context(), at.pkg, func(ctx context.Context, c *registry.Change) (err error) {
		if at.overwritten() {
			created, err = c.Replace(ctx, file)
		} else {
			created, err = c.Put(ctx, file)
		}
		return err
	})
	if err == nil && created {
		req.w.WriteHeader(http.StatusCreated)
	}
	return err
}

// putChecksum stores nothing: checksums are served from the file's own digests.
func (req *request) putChecksum(writer *registry.Writer, at location) error {
	claimed, err := at.checksum.read(req.r.Body)
	if err != nil || at.metadata { // That one is of the client's copy, which is not kept.
		return err
	}
	var file *registry.File
	pkg, err := writer.Package(req.r.Context(), at.pkg)
	if err == nil {
		file, err = pkg.File(req.r.Context(), at.file)
	}
	if errors.Is(err, fault.NotFound) {
		return fault.NotFound.Errorf("there is no %s to check; upload a file before its checksum", repositoryPath(at.pkg, at.file))
	}
	if err != nil {
		return err
	}
	return at.checksum.verify(claimed, at.file, file.Digests)
}

func (req *request) putMetadata(writer *registry.Writer, at location) error {
	plugins, err := readPlugins(req.reg.Limits.Manifest.Reader(req.r.Body))
	if err != nil || len(plugins) == 0 || at.series != "" {
		return err
	}
	return writer.Change(req.r.Context(), at.pkg, func(ctx context.Context, c *registry.Change) error {
		return c.SetAttributes(ctx, plugins)
	})
}
