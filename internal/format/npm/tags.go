package npm

import (
	"context"
	"net/http"

	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/registry"
)

func tagsOf(contents *registry.Contents) object {
	tags := make(object, 0, len(contents.Tags))
	for _, tag := range contents.Tags {
		tags.add(tag.Name, quote(tag.Version))
	}
	return tags
}

func (req *request) tags() error {
	return req.show(req.name(), registry.View{Variant: "tags", Selection: everything},
		func(_ context.Context, _ *registry.Package, contents *registry.Contents, _ string) (object, error) {
			_, err := latestOf(contents) // A package without versions is absent.
			return tagsOf(contents), err
		})
}

func (req *request) setTag() error {
	writer, err := req.repo.Writer()
	if err != nil {
		return err
	}
	tag := req.args[1]
	if err := checkTag(tag); err != nil {
		return err
	}
	version, err := httpx.ReadJSON[string](req.r, req.reg.Limits.Request)
	if err != nil {
		return err
	}
	if version, err = cleanVersion(version); err != nil {
		return err
	}
	return req.done(http.StatusCreated, writer.Change(req.r.Context(), req.name(), func(ctx context.Context, c *registry.Change) error {
		return c.SetTag(ctx, tag, version)
	}))
}

func (req *request) deleteTag() error {
	return req.done(http.StatusOK, req.repo.Edit(req.r.Context(), req.name(), func(ctx context.Context, c *registry.Change) error {
		return c.DeleteTag(ctx, req.args[1])
	}))
}
