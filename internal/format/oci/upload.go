package oci

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"strconv"

	"github.com/opencontainers/go-digest"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/registry"
)

// contentRange is the protocol's FIRST-LAST, or HTTP's own spelling of it.
var contentRange = regexp.MustCompile(`^(?:bytes[ =])?(\d{1,18})-(\d{1,18})(?:/(?:\d+|\*))?$`)

func (req *request) beginUpload(writer *registry.Writer) error {
	query := req.r.URL.Query()
	if query.Has("digest") {
		return req.uploadWhole(writer, query.Get("digest"))
	}
	if query.Has("mount") {
		// A source that is absent, unreadable, blocked or out of reach looks alike: the client uploads instead.
		if d, err := req.mount(writer, query.Get("mount"), query.Get("from")); err == nil || fault.Of(err).Kind == fault.Internal {
			return req.created(blobPath(d), d, err)
		}
	}
	upload, err := writer.BeginUpload(req.r.Context(), req.image.name)
	return req.progress(http.StatusAccepted, upload, err)
}

func (req *request) uploadWhole(writer *registry.Writer, claimed string) error {
	ctx, limit := req.r.Context(), req.reg.Limits.Blob
	d, err := parseDigest(claimed)
	if err := cmp.Or(err, limit.Check(req.r.ContentLength)); err != nil {
		return err
	}
	if err := writer.Expect(ctx, req.r.ContentLength, sha256Of(d)); err != nil {
		return err
	}
	content, err := writer.Stage(ctx, req.r.Body, limit, hashesFor(d)...)
	if err != nil {
		return err
	}
	if err := verify(content, d); err != nil {
		return err
	}
	return req.created(blobPath(d), d, writer.Change(ctx, req.image.name, func(ctx context.Context, c *registry.Change) error {
		return c.PutPart(ctx, blobPath(d), content)
	}))
}

// sha256Of is empty for a digest of another kind.
func sha256Of(d digest.Digest) string {
	if d.Algorithm() != digest.SHA256 {
		return ""
	}
	return d.Encoded()
}

func (req *request) mount(writer *registry.Writer, blob, from string) (digest.Digest, error) {
	d, err := parseDigest(blob)
	if err != nil {
		return "", err
	}
	source, err := req.mountSource(blobPath(d), from)
	if err != nil {
		return "", err
	}
	return d, writer.Mount(req.r.Context(), req.image.name, blobPath(d), source)
}

// mountSource opens the image named, or looks through the repository if none is.
func (req *request) mountSource(path, from string) (*registry.Package, error) {
	ctx := req.r.Context()
	if from == "" {
		return req.repo.PackageWith(ctx, path)
	}
	source, err := parseImage(httpx.Segments(from))
	if err != nil {
		return nil, err
	}
	repo, err := req.reg.Open(ctx, req.repo.Caller(), source.address)
	if err != nil {
		return nil, err
	}
	return repo.Package(ctx, source.name)
}

// uploading gives a handler the upload that the path names.
func uploading(handle func(*request, *registry.Upload) error) func(*request) error {
	return writing(func(req *request, writer *registry.Writer) error {
		upload, err := writer.ResumeUpload(req.r.Context(), req.image.name, req.ref)
		if err != nil {
			return err
		}
		return handle(req, upload)
	})
}

func (req *request) showUpload(upload *registry.Upload) error {
	return req.progress(http.StatusNoContent, upload, nil)
}

func (req *request) continueUpload(upload *registry.Upload) error {
	if err := req.checkChunk(upload); err != nil {
		return err
	}
	if err := upload.Expect(req.r.Context(), req.r.ContentLength, ""); err != nil {
		return err
	}
	return req.progress(http.StatusAccepted, upload, upload.Append(req.r.Context(), req.r.Body, req.reg.Limits.Blob))
}

func (req *request) finishUpload(upload *registry.Upload) error {
	ctx := req.r.Context()
	d, err := parseDigest(req.r.URL.Query().Get("digest"))
	if err := cmp.Or(err, req.checkChunk(upload)); err != nil {
		return err
	}
	if err := upload.Expect(ctx, req.r.ContentLength, sha256Of(d)); err != nil {
		return err
	}
	content, err := upload.Stage(ctx, req.r.Body, req.reg.Limits.Blob, hashesFor(d)...)
	if err != nil {
		return err
	}
	if err := verify(content, d); err != nil {
		return errors.Join(err, upload.Cancel(ctx))
	}
	return req.created(blobPath(d), d, upload.Finish(ctx, blobPath(d), content))
}

func (req *request) cancelUpload(upload *registry.Upload) error {
	return req.done(http.StatusNoContent, upload.Cancel(req.r.Context()))
}

// checkChunk refuses a body, before it is read, that cannot be the upload's next bytes.
func (req *request) checkChunk(upload *registry.Upload) error {
	length, limit := req.r.ContentLength, req.reg.Limits.Blob
	if err := cmp.Or(limit.Check(length), limit.Check(upload.Size+length)); err != nil {
		return err
	}
	header := req.r.Header.Get("Content-Range")
	if header == "" {
		return nil
	}
	if match := contentRange.FindStringSubmatch(header); match != nil {
		first, _ := strconv.ParseInt(match[1], 10, 64) // Eighteen digits fit.
		last, _ := strconv.ParseInt(match[2], 10, 64)
		if first == upload.Size && (length < 0 || last == first+length-1) {
			return nil
		}
	}
	req.locate(upload)
	return fault.OutOfRange.Errorf("the Content-Range %.60q must begin at %d, where the upload stands, and span the body", header, upload.Size)
}

// progress answers with where an upload stands, unless there is an error.
func (req *request) progress(status int, upload *registry.Upload, err error) error {
	if err == nil {
		req.locate(upload)
	}
	return req.done(status, err)
}

func (req *request) locate(upload *registry.Upload) {
	header := req.w.Header()
	header.Set("Location", req.location("blobs/uploads/"+upload.ID))
	header.Set("Docker-Upload-UUID", upload.ID)
	header.Set("Range", "0-"+strconv.FormatInt(max(upload.Size-1, 0), 10)) // Clients expect 0-0 of an empty one.
}
