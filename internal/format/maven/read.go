package maven

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/registry"
)

func (req *request) read(at location) error {
	pkg, err := req.repo.Package(req.r.Context(), at.pkg)
	if err != nil {
		return err
	}
	if at.metadata {
		return req.readMetadata(pkg, at)
	}
	file, err := req.find(pkg, at)
	if err != nil {
		return err
	}
	if at.checksum != nil {
		return req.sendChecksum(at.checksum, file.Digests)
	}

	header := req.w.Header()
	announce(header, file.Digests)
	if at.overwritten() {
		// Ivy needs the date to notice a new snapshot, but it is too coarse to earn a 304.
		header.Set("Last-Modified", file.CreatedAt.UTC().Format(http.TimeFormat))
		file = file.ByTag()
	}
	if err = pkg.Serve(req.w, req.r, file); err != nil {
		for _, a := range algorithms {
			header.Del(a.header)
		}
	}
	return err
}

// find lets a name with -SNAPSHOT stand for the newest build that has such a file.
func (req *request) find(pkg *registry.Package, at location) (*registry.File, error) {
	ctx, file := req.r.Context(), pkg.FileToServe
	if at.checksum != nil {
		file = pkg.File // Its digests are known only once it has arrived.
	}
	if isSnapshot(at.version) {
		newest, err := pkg.Listing(ctx, newestView(at))
		if err == nil {
			return file(ctx, string(newest.Body))
		}
		if !errors.Is(err, fault.NotFound) {
			return nil, err
		}
	}
	return file(ctx, at.file)
}

// readMetadata takes the document and its checksums from one rendering, so they agree.
func (req *request) readMetadata(pkg *registry.Package, at location) error {
	listing, err := pkg.Listing(req.r.Context(), metadataView(at))
	if err != nil {
		return err
	}
	if at.checksum != nil {
		return req.sendChecksum(at.checksum, listing.Digests())
	}
	announce(req.w.Header(), listing.Digests())
	listing.Serve(req.w, req.r)
	return nil
}

func (req *request) sendChecksum(a *algorithm, digests registry.Digests) error {
	digest := a.of(digests)
	if digest == "" {
		return fault.NotFound.Errorf("the %s of this file is not known", a.name)
	}
	req.w.Header().Set("Etag", `"`+digest+`"`)
	req.send(textType, digest)
	return nil
}

// send answers with a small text that the core does not hold.
func (req *request) send(mediaType, text string) {
	header := req.w.Header()
	header.Set("Content-Type", mediaType)
	header.Set("Cache-Control", "private, no-cache")
	header.Set("X-Content-Type-Options", "nosniff")
	http.ServeContent(req.w, req.r, "", time.Time{}, strings.NewReader(text))
}
