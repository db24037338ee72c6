package oci

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/registry"
)

const maxTagsPerPush = 100

func (req *request) putManifest(writer *registry.Writer) error {
	ctx, limit := req.r.Context(), req.reg.Limits.Manifest
	d, tags, err := req.pushedAs()
	if err != nil {
		return err
	}
	if err := limit.Check(req.r.ContentLength); err != nil {
		return err
	}
	body, err := io.ReadAll(limit.Reader(req.r.Body))
	if err != nil {
		return err
	}
	m, err := parseManifest(body, req.r.Header.Get("Content-Type"))
	if err != nil {
		return err
	}
	if d == "" {
		d = digest.FromBytes(body)
	}
	content, err := writer.Stage(ctx, bytes.NewReader(body), limit, hashesFor(d)...)
	if err != nil {
		return err
	}
	if err := verify(content, d); err != nil {
		return err
	}
	if err := req.mountSkipped(writer, m); err != nil {
		return err
	}
	if err := req.publish(writer, m, d, content, tags); err != nil {
		return manifestBlobUnknown.when(registry.ErrUnmet, err)
	}

	if m.Subject != nil {
		req.w.Header().Set("OCI-Subject", string(m.Subject.Digest))
	}
	if len(tags) > 0 {
		req.w.Header().Set("OCI-Tag", strings.Join(tags, ", "))
	}
	return req.created(manifestPath(d), d, nil)
}

// pushedAs returns the digest, if any, and the tags under which a manifest is pushed.
func (req *request) pushedAs() (d digest.Digest, tags []string, err error) {
	tags = req.r.URL.Query()["tag"]
	if !isDigest(req.ref) {
		tags = append(tags, req.ref)
	} else if d, err = parseDigest(req.ref); err != nil {
		return "", nil, err
	}
	if len(tags) > maxTagsPerPush {
		return "", nil, fault.Invalid.Errorf("one push sets at most %d tags", maxTagsPerPush)
	}
	for _, tag := range tags {
		if err := checkTag(tag); err != nil {
			return "", nil, err
		}
	}
	return d, tags, nil
}

func (req *request) publish(writer *registry.Writer, m *manifest, d digest.Digest, content *registry.Staged, tags []string) error {
	file, err := m.file(d, content, tags)
	if err != nil {
		return err
	}
	version, needs, subject := file.Version.Name, m.needs(), m.subject(tags)
	return writer.Change(req.r.Context(), req.image.name, func(ctx context.Context, c *registry.Change) error {
		if _, err := c.Put(ctx, file); err != nil {
			return err
		}
		if err := c.Need(ctx, version, needs); err != nil {
			return err
		}
		if subject != "" {
			if err := c.Attach(ctx, version, subject); err != nil {
				return err
			}
		}
		for _, tag := range tags {
			if err := c.SetTag(ctx, tag, version); err != nil {
				return err
			}
		}
		return nil
	})
}

// created answers a push, unless there is an error.
func (req *request) created(path string, d digest.Digest, err error) error {
	if err == nil {
		req.w.Header().Set("Location", req.location(path))
		req.w.Header().Set(digestHeader, string(d))
	}
	return req.done(http.StatusCreated, err)
}

func (req *request) deleteManifest() error {
	if !isDigest(req.ref) {
		return req.remove((*registry.Change).DeleteTag, req.ref)
	}
	d, err := parseDigest(req.ref)
	if err != nil {
		return err
	}
	return req.remove((*registry.Change).Trash, string(d))
}

func (req *request) deleteBlob() error {
	d, err := parseDigest(req.ref)
	if err != nil {
		return err
	}
	return req.remove((*registry.Change).TrashPart, blobPath(d))
}

func (req *request) remove(how func(*registry.Change, context.Context, string) error, what string) error {
	return req.done(http.StatusAccepted, req.repo.Edit(req.r.Context(), req.image.name, func(ctx context.Context, c *registry.Change) error {
		return how(c, ctx, what)
	}))
}
