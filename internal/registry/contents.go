package registry

import (
	"context"
	"time"

	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// Parts chooses what to load of a package as a whole.
type Parts uint8

// The parts of a package.
const (
	WithVersions Parts = 1 << iota
	WithTags
	WithAttributes
)

// Selection chooses what to load of a package: some parts of it, one topic, or one version.
type Selection struct {
	Parts Parts
	Topic
	Version string
}

// Contents is a selection of a package at one instant, without what is in the
// trash. Those of several sources merge into one, which has no Revision.
type Contents struct {
	Name                 string
	Revision             int64
	CreatedAt, UpdatedAt time.Time
	Versions             []Version // In the order of publication, source by source.
	Tags                 []Tag     // By name.
	Attributes           map[string]string
}

// Tag is a movable name for a version. An upstream may list one without saying for which.
type Tag struct{ Name, Version string }

// Version is one version of a package.
type Version struct {
	Name string
	// Series groups versions that succeed each other under one name, as snapshot builds do.
	Series      string
	Publisher   string
	PublishedAt time.Time
	// Metadata is the format's own description, as it was published.
	Metadata []byte
	// Readme is left out of listings; [Package.Readme] loads it.
	Readme []byte
	// Deprecation, where it is set, overrides the metadata. Empty text undoes one.
	Deprecation *string
	// ListedRevision and ChangedRevision are the package's revision when the
	// version last came into the listing, and when it last changed at all.
	ListedRevision, ChangedRevision int64
	// Files are loaded only for a series.
	Files []FileEntry

	id int64
}

func versionOf(row db.Version) Version {
	v := Version{
		Name: row.Name, Series: row.Series, Publisher: row.Publisher, PublishedAt: row.CreatedAt.Time(),
		Metadata: row.Metadata, Readme: row.Readme, ListedRevision: row.ListedRevision, ChangedRevision: row.ChangedRevision, id: row.ID,
	}
	if row.Deprecation.Valid {
		v.Deprecation = &row.Deprecation.String
	}
	return v
}

// gather reads a selection from rows. It fails with a missing row when there is no such package.
func gather(ctx context.Context, q *db.Queries, key packageKey, sel Selection) (*Contents, error) {
	pkg, err := q.PackageByName(ctx, db.PackageByNameParams{RepositoryID: key.repositoryID, Name: key.name})
	if err != nil {
		return nil, err
	}
	c := &Contents{Name: pkg.Name, Revision: pkg.Revision, CreatedAt: pkg.CreatedAt.Time(), UpdatedAt: pkg.UpdatedAt.Time()}
	switch {
	case sel.Series != "":
		c.Versions, err = gatherSeries(ctx, q, key, sel.Series)
	case sel.Subject != "":
		c.Versions, err = attachedTo(ctx, q, key, sel.Subject)
	case sel.Tag != "":
		var version string
		if version, err = q.TaggedVersion(ctx, db.TaggedVersionParams{RepositoryID: key.repositoryID, Package: key.name, Tag: sel.Tag}); err == nil {
			c.Tags, c.Versions = []Tag{{sel.Tag, version}}, []Version{{Name: version}}
		}
	case sel.Version != "":
		var row db.Version
		if row, err = q.VersionByName(ctx, db.VersionByNameParams{PackageID: pkg.ID, Name: sel.Version}); err == nil && row.DeletedAt == 0 {
			c.Versions = []Version{versionOf(row)}
		}
	default:
		err = c.gatherParts(ctx, q, pkg.ID, sel.Parts)
	}
	if err != nil && !store.IsMissing(err) {
		return nil, err
	}
	return c, nil
}

func (c *Contents) gatherParts(ctx context.Context, q *db.Queries, packageID int64, parts Parts) (err error) {
	if parts&WithVersions != 0 {
		rows, err := q.LiveVersions(ctx, packageID)
		if err != nil {
			return err
		}
		c.Versions = make([]Version, len(rows))
		for i, row := range rows {
			c.Versions[i] = versionOf(db.Version{
				ID: row.ID, Name: row.Name, Series: row.Series, Publisher: row.Publisher, CreatedAt: row.CreatedAt, Metadata: row.Metadata,
				Deprecation: row.Deprecation, ListedRevision: row.ListedRevision, ChangedRevision: row.ChangedRevision,
			})
		}
	}
	if parts&WithTags != 0 {
		rows, err := q.LiveTags(ctx, packageID)
		if err != nil {
			return err
		}
		c.Tags = make([]Tag, len(rows))
		for i, row := range rows {
			c.Tags[i] = Tag(row)
		}
	}
	if parts&WithAttributes != 0 {
		c.Attributes, err = attributesOf(ctx, q, packageID)
	}
	return err
}

// weight approximates the memory that parsed contents keep.
func (c *Contents) weight() int {
	total := 64 * (len(c.Tags) + 2*len(c.Attributes))
	for _, version := range c.Versions {
		total += 300 + len(version.Metadata) + len(version.Readme) + 150*len(version.Files)
	}
	return total
}
