package registry

import (
	"context"
	"database/sql"
	"strings"

	"github.com/larder-registry/larder/internal/accounting"
	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/names"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
	"github.com/larder-registry/larder/internal/usage"
)

const (
	maxDescription = 1000
	maxSearchText  = 2000
	maxDeprecation = 4000
)

// Change is the transaction in which one locked package is edited.
type Change struct {
	writer *Writer
	q      *db.Queries
	key    packageKey
	row    db.LockPackageRow
	now    db.Time
	// versions remembers lookups, with nil for "absent".
	versions map[string]*db.Version

	changed    bool
	prepared   bool // Rows were written that publish nothing.
	listed     int  // Bytes that listings gain, at most.
	growth     accounting.Growth
	events     []usage.Event
	deeds      []deed
	limited    bool // The namespace has a quota.
	adoptions  []*Staged
	duplicates []duplicate
}

func (c *Change) finish(ctx context.Context) error {
	if !c.changed && !c.prepared {
		return errUnchanged
	}
	if err := c.recordDeeds(ctx); err != nil {
		return err
	}
	if err := c.checkQuota(ctx); err != nil {
		return err
	}
	if !c.changed {
		return c.writer.reg.ledger.Record(ctx, c.q, c.growth)
	}
	if err := c.checkListingSize(ctx); err != nil {
		return err
	}
	err := c.q.UpdatePackage(ctx, db.UpdatePackageParams{
		ID: c.row.ID, VersionsCount: c.row.VersionsCount, Description: c.row.Description, SearchText: c.row.SearchText, UpdatedAt: c.now, Held: c.row.Held,
		ListedBytes: c.row.ListedBytes,
	})
	if err != nil {
		return err
	}
	if c.writer.repo.kind == Hosted {
		c.growth.UpdatedAt = c.now
	}
	return c.writer.reg.ledger.Record(ctx, c.q, c.growth)
}

// Contents loads the package as the change has left it so far.
func (c *Change) Contents(ctx context.Context, parts Parts) (*Contents, error) {
	return gather(ctx, c.q, c.key, Selection{Parts: parts})
}

// Describe sets the words by which a search finds the package. It takes effect
// along with another edit.
func (c *Change) Describe(description string, keywords []string) {
	c.row.Description = names.Excerpt(description, maxDescription)
	words := append([]string{c.key.name, c.row.Description}, keywords...)
	c.row.SearchText = names.Excerpt(strings.ToLower(strings.Join(words, " ")), maxSearchText)
}

// findVersion returns a version, live or trashed, or nil.
func (c *Change) findVersion(ctx context.Context, name string) (*db.Version, error) {
	if version, known := c.versions[name]; known || !names.Storable(name) {
		return version, nil
	}
	row, err := c.q.VersionByName(ctx, db.VersionByNameParams{PackageID: c.row.ID, Name: name})
	if store.IsMissing(err) {
		c.versions[name] = nil
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	c.versions[name] = &row
	return &row, nil
}

// liveVersion fails with [fault.NotFound].
func (c *Change) liveVersion(ctx context.Context, name string) (*db.Version, error) {
	version, err := c.findVersion(ctx, name)
	if err == nil && (version == nil || version.DeletedAt != 0) {
		err = fault.NotFound.Errorf("%s has no version %.200s in %s", c.key.name, name, c.writer.repo.address)
	}
	return version, err
}

// SetTag points a tag at a live version. Moving an immutable one fails with [fault.Conflict].
func (c *Change) SetTag(ctx context.Context, tag, versionName string) error {
	version, err := c.liveVersion(ctx, versionName)
	if err != nil {
		return err
	}
	if err := c.checkMovable(ctx, tag, versionName); err != nil {
		return err
	}
	moved, err := c.q.SetTag(ctx, db.SetTagParams{PackageID: c.row.ID, Name: tag, VersionID: version.ID, UpdatedAt: c.now})
	if moved > 0 {
		c.changed = true
		c.listed += listedOverhead + len(tag)
		c.log(audit.TagSet, versionName, tag)
	}
	return err
}

// DeleteTag removes a tag. It takes a manager where the tag is a version's name.
// It fails with [fault.NotFound], or with [fault.Conflict] for an immutable one.
func (c *Change) DeleteTag(ctx context.Context, tag string) error {
	if err := c.writer.need(auth.Manager, "delete a tag"); err != nil && c.writer.repo.format.TagsNameVersions {
		return err
	}
	if err := c.checkMovable(ctx, tag, ""); err != nil {
		return err
	}
	deleted, err := c.q.DeleteTag(ctx, db.DeleteTagParams{PackageID: c.row.ID, Name: tag})
	if err == nil && deleted == 0 {
		return fault.NotFound.Errorf("%s has no tag %s in %s", c.key.name, tag, c.writer.repo.address)
	}
	c.changed = true
	c.log(audit.TagDelete, "", tag)
	return err
}

// Deprecate attaches a warning to a live version. An empty message takes it away.
func (c *Change) Deprecate(ctx context.Context, versionName, message string) error {
	if len(message) > maxDeprecation || !names.Storable(message) {
		return fault.Invalid.Errorf("a deprecation message must be text of at most %d bytes", maxDeprecation)
	}
	version, err := c.liveVersion(ctx, versionName)
	if err != nil {
		return err
	}
	c.changed = true
	c.listed += len(message)
	c.log(audit.VersionDeprecate, versionName, message)
	return c.q.DeprecateVersion(ctx, db.DeprecateVersionParams{
		ID: version.ID, Revision: c.row.Revision, Deprecation: sql.NullString{String: message, Valid: true},
	})
}

// Restore takes a version out of the trash, with its tags, all that it needs,
// and what went along for being attached to it. It takes a manager.
func (c *Change) Restore(ctx context.Context, versionName string) error {
	if err := c.writer.need(auth.Manager, "restore a version"); err != nil {
		return err
	}
	version, err := c.findVersion(ctx, versionName)
	if err != nil {
		return err
	}
	if version == nil || version.DeletedAt == 0 {
		return fault.NotFound.Errorf("the trash of %s holds no version %.200s of %s", c.writer.repo.address, versionName, c.key.name)
	}
	return c.restoreWhole(ctx, version)
}

func (c *Change) restore(ctx context.Context, version *db.Version) error {
	if err := c.reclaimName(ctx, version); err != nil {
		return err
	}
	version.DeletedAt, c.row.Held, c.changed = 0, true, true
	c.growth.Artifacts++
	c.note(usage.Pushed, version.Name)
	c.log(audit.VersionRestore, version.Name, "")
	return c.q.RestoreVersion(ctx, db.RestoreVersionParams{ID: version.ID, RestoredAt: c.now, Revision: c.row.Revision})
}
