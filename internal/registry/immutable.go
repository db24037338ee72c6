package registry

import (
	"context"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// checkMovable fails with [fault.Conflict] if an immutable tag would leave its
// version for the one named, or for none.
func (c *Change) checkMovable(ctx context.Context, tag, to string) error {
	repo := c.writer.repo
	rule, immutable := repo.settings.ImmutableTags.Match(tag)
	if !immutable {
		return nil
	}
	current, err := c.q.TaggedVersion(ctx, db.TaggedVersionParams{RepositoryID: repo.id, Package: c.key.name, Tag: tag})
	switch {
	case store.IsMissing(err), err == nil && current == to:
		return nil
	case err != nil:
		return err
	}
	return fault.Conflict.Errorf("the tag %s of %s is immutable and stays on %s: it matches %s in the immutable_tags of %s", tag, c.key.name, current, rule, repo.address)
}

// checkTagsMovable fails with [fault.Conflict] if a version has an immutable tag.
func (c *Change) checkTagsMovable(ctx context.Context, version *db.Version) error {
	if len(c.writer.repo.settings.ImmutableTags) == 0 {
		return nil
	}
	tags, err := c.q.TagsOfVersion(ctx, version.ID)
	if err != nil {
		return err
	}
	for _, tag := range tags {
		if err := c.checkMovable(ctx, tag, ""); err != nil {
			return err
		}
	}
	return nil
}
