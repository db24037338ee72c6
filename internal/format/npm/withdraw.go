package npm

import (
	"context"
	"errors"
	"net/http"
	"path"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/registry"
)

// Clients deprecate and unpublish by sending back an edited packument, which
// may be older than someone else's write. Its revision tells what the client
// could have seen, and nothing newer is touched.

func (req *request) deprecate(writer *registry.Writer, doc *document) error {
	return req.done(http.StatusOK, writer.Change(req.r.Context(), req.name(), func(ctx context.Context, c *registry.Change) error {
		contents, err := c.Contents(ctx, registry.WithVersions)
		if err != nil {
			return err
		}
		known := 0
		for _, version := range contents.Versions {
			message, listed := doc.deprecations[version.Name]
			if !listed {
				continue
			}
			known++
			if err := doc.deprecateOne(ctx, c, version, message); err != nil {
				return err
			}
		}
		// Without a revision, a version that is not here is a publish that lacks its tarball.
		if known == 0 || doc.revision == 0 && known < len(doc.deprecations) {
			return fault.Invalid.Errorf("the document lists a version of %s that is not published, and carries no tarball for it", req.name())
		}
		return nil
	}))
}

func (doc *document) deprecateOne(ctx context.Context, c *registry.Change, version registry.Version, message *string) error {
	seen := version.ChangedRevision <= doc.revision
	if message == nil {
		if !seen {
			return nil
		}
		message = new("") // The client took the message out.
	}
	current, err := deprecationOf(version)
	switch {
	case err != nil, current == *message:
		return err
	case !seen && doc.revision != 0:
		return fault.Conflict.Errorf("version %s changed since you read the package; run the command again", version.Name)
	}
	return c.Deprecate(ctx, version.Name, *message)
}

func deprecationOf(version registry.Version) (string, error) {
	if version.Deprecation != nil {
		return *version.Deprecation, nil
	}
	manifest, err := parseObject(version.Metadata)
	return manifest.text("deprecated"), err
}

// unpublishOmitted is the first step of unpublishing one version, and does all of it.
func (req *request) unpublishOmitted() error {
	return req.withDocument(req.unpublish)
}

func (req *request) unpublishAll() error {
	writer, err := req.repo.Writer()
	if err != nil {
		return err
	}
	return req.unpublish(writer, &document{})
}

// unpublish trashes the versions that the client saw and left out of kept.
func (req *request) unpublish(writer *registry.Writer, kept *document) error {
	revision := parseRevision(req.args[1])
	return req.done(http.StatusOK, writer.Change(req.r.Context(), req.name(), func(ctx context.Context, c *registry.Change) error {
		contents, err := c.Contents(ctx, registry.WithVersions|registry.WithTags)
		switch {
		case err != nil:
			return err
		case len(contents.Versions) == 0:
			return fault.NotFound.Errorf("there is no package %s in %s", req.name(), req.repo.Address())
		case revision <= 0, revision >= contents.Revision:
			return fault.Conflict.Errorf("%.40q is not a revision of %s; read the package again, and use its _rev", req.args[1], req.name())
		}
		trashed := map[string]bool{}
		for _, version := range contents.Versions {
			if _, stays := kept.deprecations[version.Name]; !stays && version.ListedRevision <= revision {
				if err := c.Trash(ctx, version.Name); err != nil {
					return err
				}
				trashed[version.Name] = true
			}
		}
		// The client names a successor for a tag that lost its version.
		for _, tag := range contents.Tags {
			if successor := kept.tags[tag.Name]; trashed[tag.Version] && successor != "" {
				if err := c.SetTag(ctx, tag.Name, successor); err != nil && !errors.Is(err, fault.NotFound) {
					return err
				}
			}
		}
		return nil
	}))
}

// unpublishTarball is the second step, which usually finds nothing left to do.
func (req *request) unpublishTarball() error {
	version := identify(req.name(), path.Base(req.args[1])).Version
	if version == "" {
		return fault.NotFound.Errorf("%s is not a tarball of %s", req.args[1], req.name())
	}
	return req.done(http.StatusOK, req.repo.Edit(req.r.Context(), req.name(), func(ctx context.Context, c *registry.Change) error {
		if err := c.Trash(ctx, version); !errors.Is(err, fault.NotFound) {
			return err
		}
		return nil
	}))
}
