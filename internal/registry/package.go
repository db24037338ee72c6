package registry

import (
	"context"
	"database/sql"
	"time"

	"github.com/larder-registry/larder/internal/cache"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// Package reads one package for the length of one request. Whatever is absent
// or in the trash fails with [fault.NotFound].
type Package struct {
	*Reader
	key   packageKey
	stamp cache.Stamp
}

// entryKey names a file or a tag.
type entryKey struct {
	packageKey
	entry string
}

func (k entryKey) weight() int { return len(k.name) + len(k.entry) }

// Package returns a handle on the named package.
func (rd *Reader) Package(ctx context.Context, name string) (*Package, error) {
	p := &Package{Reader: rd, key: packageKey{rd.repo.id, name}}
	var err error
	if p.stamp, err = rd.reg.stamps.read(ctx, p.key); err != nil {
		return nil, p.orMissing(err, "", "")
	}
	return p, nil
}

// Name returns the package's name.
func (p *Package) Name() string { return p.key.name }

// orMissing words a missing row as the named part of the package, or all of it.
func (p *Package) orMissing(err error, part, name string) error {
	switch {
	case !store.IsMissing(err):
		return err
	case part == "":
		return fault.NotFound.Errorf("there is no package %s in %s", p.key.name, p.repo.address)
	default:
		return fault.NotFound.Errorf("%s has no %s %s in %s", p.key.name, part, name, p.repo.address)
	}
}

// Version is one version of a package.
type Version struct {
	Name string
	// Series groups versions that succeed each other under one name, as snapshot builds do.
	Series      string
	Publisher   string
	PublishedAt time.Time
	// Metadata is the format's own description, as it was published.
	Metadata []byte
	// Readme is loaded only with a single version.
	Readme []byte
	// Deprecation, where it is set, overrides the metadata. Empty text undoes one.
	Deprecation *string
	// ListedRevision and ChangedRevision are the package's revision when the
	// version last came into the listing, and when it last changed at all.
	ListedRevision, ChangedRevision int64
	// Files are loaded only for a [View] of one series.
	Files []FileEntry
}

func versionOf(row db.Version) Version {
	v := Version{
		Name: row.Name, Series: row.Series, Publisher: row.Publisher, PublishedAt: row.CreatedAt.Time(),
		Metadata: row.Metadata, Readme: row.Readme, ListedRevision: row.ListedRevision, ChangedRevision: row.ChangedRevision,
	}
	if row.Deprecation.Valid {
		v.Deprecation = &row.Deprecation.String
	}
	return v
}

// Version loads one version. It is not cached, so call it from a [View].
func (p *Package) Version(ctx context.Context, name string) (Version, error) {
	row, err := p.reg.store.Read.LiveVersion(ctx, db.LiveVersionParams{RepositoryID: p.repo.id, Package: p.key.name, Name: name})
	return versionOf(row), p.orMissing(err, "version", name)
}

// Newest returns the name of the version that was published last.
func (p *Package) Newest(ctx context.Context) (string, error) {
	name, err := p.reg.store.Read.NewestVersion(ctx, db.NewestVersionParams{RepositoryID: p.repo.id, Package: p.key.name})
	return name, p.orMissing(err, "", "")
}

// Tagged returns the name of the version that a tag points at.
func (p *Package) Tagged(ctx context.Context, tag string) (string, error) {
	version, err := p.reg.tags.Get(ctx, entryKey{p.key, tag}, p.stamp, func(ctx context.Context) (string, error) {
		return p.reg.store.Read.TaggedVersion(ctx, db.TaggedVersionParams{RepositoryID: p.repo.id, Package: p.key.name, Tag: tag})
	})
	return version, p.orMissing(err, "tag", tag)
}

// File finds a file by its path in the package. Finding it counts as no use.
func (p *Package) File(ctx context.Context, path string) (*File, error) {
	file, err := p.reg.files.Get(ctx, entryKey{p.key, path}, p.stamp, func(ctx context.Context) (*File, error) {
		row, err := p.reg.store.Read.FileByPath(ctx, db.FileByPathParams{RepositoryID: p.repo.id, Package: p.key.name, Path: path})
		if err != nil {
			return nil, err
		}
		if row.Trashed {
			return nil, sql.ErrNoRows
		}
		return newFile(p.repo.id, row), nil
	})
	return file, p.orMissing(err, "file", path)
}
