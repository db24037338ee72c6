package registry

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// Package reads one package for the length of one request. Whatever is absent
// or in the trash fails with [fault.NotFound], and what a policy withholds with
// [fault.Forbidden]. An upstream's failure is never a [fault.NotFound].
type Package struct {
	*Reader
	name    string
	sources []source
	// holder is the hosted member whose name hides the remote ones, if one does.
	holder *repository

	room [2]source // Spares most requests an allocation.
}

// entryKey names a file, a document or a view of a package.
type entryKey struct {
	packageKey
	entry string
}

func (k entryKey) weight() int { return len(k.name) + len(k.entry) }

// Name returns the package's name.
func (p *Package) Name() string { return p.name }

func orAbsent(err error) error {
	if store.IsMissing(err) {
		return errAbsent
	}
	return err
}

// orMissing words errAbsent for the client, about the named part of a package or all of it.
func (rd *Reader) orMissing(err error, pkg, part, name string) error {
	switch {
	case !errors.Is(orAbsent(err), errAbsent):
		return err
	case name == "":
		return fault.NotFound.Errorf("there is no package %s in %s", pkg, rd.repo.address)
	default:
		return fault.NotFound.Errorf("%s has no %s %s in %s", pkg, part, name, rd.repo.address)
	}
}

// TaggedFile returns the file of the version that a tag points at. If the tag
// has moved and its upstream cannot deliver, the tag stays where it was.
func (p *Package) TaggedFile(ctx context.Context, tag string) (*File, error) {
	pathOf := p.repo.format.VersionPath
	// No format's variant holds a NUL.
	listing, err := p.Listing(ctx, View{Variant: "\x00" + tag, Selection: Selection{Topic: Topic{Tag: tag}}, Render: tagHistory})
	if err != nil {
		return nil, err
	}
	current, earlier, _ := strings.Cut(string(listing.Body), " ")
	file, err := p.File(ctx, pathOf(current))
	if errors.Is(err, fault.NotFound) {
		// The tag may be newer than the stamps, under which its pusher found the version absent.
		for _, src := range p.sources {
			p.reg.files.Forget(entryKey{src.key, pathOf(current)}, func(f *File) bool { return f == nil })
		}
		file, err = p.File(ctx, pathOf(current))
	}
	if err == nil {
		return file.ByTag(), nil
	}
	if errors.Is(err, fault.NotFound) || errors.Is(err, fault.Forbidden) {
		return nil, err
	}
	for version := range strings.FieldsSeq(earlier) {
		for i, src := range p.sources {
			pol := p.policyAt(i)
			if file, absent := p.reg.storedFile(ctx, src, pathOf(version)); absent == nil && p.admitFile(ctx, src, &pol, file) == nil {
				return file.ByTag(), nil
			}
		}
	}
	return nil, err
}

// tagHistory lists a tag's version, and then the allowed ones that it has pointed at, newest first.
func tagHistory(_ context.Context, contents *Contents) ([]byte, error) {
	if len(contents.Tags) == 0 {
		return nil, errAbsent
	}
	history := []byte(contents.Tags[0].Version)
	for _, version := range slices.Backward(contents.Versions) {
		if version.Name != contents.Tags[0].Version {
			history = append(append(history, ' '), version.Name...)
		}
	}
	return history, nil
}

// Readme returns the README of a version that a [View] was given.
func (p *Package) Readme(ctx context.Context, v Version) ([]byte, error) {
	if v.Readme != nil || v.id == 0 {
		return v.Readme, nil
	}
	readme, err := p.reg.store.Read.VersionReadme(ctx, v.id)
	return readme, orAbsent(err)
}

// Admits reports whether no source would withhold a version that an upstream
// has named, without looking for it. One without a time counts as new.
func (p *Package) Admits(v Version) bool {
	v.PublishedAt = earliest(v.PublishedAt)
	for i := range p.sources {
		pol := p.policyAt(i)
		if _, refusal := pol.admit(v); refusal != nil {
			return false
		}
	}
	return true
}

// File finds a file by its path in the package, in the first source that has
// it, and waits for one that must be fetched. Finding it counts as no use.
func (p *Package) File(ctx context.Context, path string) (*File, error) {
	file, err := p.FileToServe(ctx, path)
	if err != nil {
		return nil, err
	}
	return file.stored(ctx)
}

// FileToServe is [Package.File], except that a large file may still be arriving
// from an upstream. It then has only the digests that the upstream gave, perhaps
// a Size of -1, and is good for [Package.Serve] alone.
func (p *Package) FileToServe(ctx context.Context, path string) (*File, error) {
	var outage error
	for i := range p.sources {
		pol := p.policyAt(i)
		if len(pol.blocked) > 0 {
			is := p.repo.format.Identify(p.name, path)
			err := pol.block(is.Version, is.Series)
			if err == nil && is.Version != "" {
				err = p.resolveBeforeServing(ctx, i, &pol, path)
			}
			if err != nil {
				return nil, err
			}
		}
		src, find := p.sources[i], p.reg.storedFile
		if src.repo.kind == Remote {
			find = p.reg.remoteFile
		}
		switch file, err := find(ctx, src, path); {
		case err == nil:
			p.reg.keepFileMisses(ctx, p.sources[:i+1], src, file)
			return file, p.admitFile(ctx, src, &pol, file)
		case errors.Is(err, errWasAbsent):
			outage = err
		case !errors.Is(err, errAbsent):
			return nil, err
		}
	}
	return nil, p.orMissing(cmp.Or(outage, errAbsent), p.name, "file", path)
}

func (p *Package) admitFile(ctx context.Context, src source, pol *policy, f *File) (err error) {
	var tags []string
	if p.repo.format.TagsNameVersions && f.Version != "" && len(pol.blocked)+len(pol.exempt) > 0 {
		tags, err = p.reg.aliases.Get(ctx, entryKey{src.key, f.Version}, src.stamp, func(ctx context.Context) ([]string, error) {
			return p.reg.store.Read.TagsSeenOn(ctx, db.TagsSeenOnParams{RepositoryID: src.repo.id, Package: p.name, Version: f.Version})
		})
		if err != nil {
			return err
		}
	}
	_, err = pol.admit(Version{Name: f.Version, Series: f.identity.Series, PublishedAt: f.CreatedAt}, tags...)
	return err
}

// storedFile fails with errAbsent. That is cached too, since every read from a
// lower member first misses in the higher ones.
func (reg *Registry) storedFile(ctx context.Context, src source, path string) (*File, error) {
	file, err := reg.files.Get(ctx, entryKey{src.key, path}, src.stamp, func(ctx context.Context) (*File, error) {
		file, err := reg.loadFile(ctx, src, path)
		if errors.Is(err, errAbsent) {
			return nil, nil
		}
		return file, err
	})
	if err == nil && file == nil {
		return nil, errAbsent
	}
	return file, err
}

func (reg *Registry) loadFile(ctx context.Context, src source, path string) (*File, error) {
	row, err := reg.store.Read.FileByPath(ctx, db.FileByPathParams{RepositoryID: src.repo.id, Package: src.key.name, Path: path})
	switch {
	case err != nil:
		return nil, orAbsent(err)
	case row.Trashed:
		return nil, errAbsent
	}
	return newFile(src, row), nil
}
