package registry

import (
	"context"
	"time"

	"github.com/larder-registry/larder/internal/store/db"
)

// Parts chooses what to load of a package.
type Parts uint8

// The parts of a package.
const (
	WithVersions Parts = 1 << iota
	WithTags
	WithAttributes
)

// Contents is a package at one instant, without what is in the trash.
type Contents struct {
	Name                 string
	Revision             int64
	CreatedAt, UpdatedAt time.Time
	Versions             []Version // In the order of publication.
	Tags                 []Tag     // By name.
	Attributes           map[string]string
	Attached             []Version // To the subject that a [View] names, in the order of publication.
}

// Tag is a movable name for a version.
type Tag struct{ Name, Version string }

// gather fails with a missing row when there is no such package.
func gather(ctx context.Context, q *db.Queries, key packageKey, parts Parts) (*Contents, error) {
	pkg, err := q.PackageByName(ctx, db.PackageByNameParams{RepositoryID: key.repositoryID, Name: key.name})
	if err != nil {
		return nil, err
	}
	contents := &Contents{Name: pkg.Name, Revision: pkg.Revision, CreatedAt: pkg.CreatedAt.Time(), UpdatedAt: pkg.UpdatedAt.Time()}
	if parts&WithVersions != 0 {
		rows, err := q.LiveVersions(ctx, pkg.ID)
		if err != nil {
			return nil, err
		}
		contents.Versions = make([]Version, len(rows))
		for i, row := range rows {
			contents.Versions[i] = versionOf(db.Version{
				Name: row.Name, Series: row.Series, Publisher: row.Publisher, CreatedAt: row.CreatedAt, Metadata: row.Metadata,
				Deprecation: row.Deprecation, ListedRevision: row.ListedRevision, ChangedRevision: row.ChangedRevision,
			})
		}
	}
	if parts&WithTags != 0 {
		rows, err := q.LiveTags(ctx, pkg.ID)
		if err != nil {
			return nil, err
		}
		contents.Tags = make([]Tag, len(rows))
		for i, row := range rows {
			contents.Tags[i] = Tag(row)
		}
	}
	if parts&WithAttributes != 0 {
		if contents.Attributes, err = attributesOf(ctx, q, pkg.ID); err != nil {
			return nil, err
		}
	}
	return contents, nil
}
