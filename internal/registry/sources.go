package registry

import (
	"context"
	"errors"
	"slices"

	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/cache"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// source is one package in one hosted or remote repository.
type source struct {
	repo  *repository
	key   packageKey
	stamp cache.Stamp
}

// sources flattens a repository: a hosted or remote one is a list of one.
func (repo *repository) sources() []*repository {
	if repo.kind == Virtual {
		return repo.members
	}
	return repo.alone[:]
}

// Package returns a handle on the named package. It decides once, for listings
// and files alike, which sources may supply it.
func (rd *Reader) Package(ctx context.Context, name string) (*Package, error) {
	p := &Package{Reader: rd, name: name}
	p.sources = p.room[:0]
	for _, repo := range rd.repo.sources() {
		src := source{repo: repo, key: packageKey{repo.id, name}}
		var err error
		if src.stamp, err = rd.reg.stamps.read(ctx, repo, src.key); errors.Is(err, errReconfigured) {
			return rd.packageAfresh(ctx, name)
		} else if err != nil {
			return nil, err
		}
		p.sources = append(p.sources, src)
	}
	if len(p.sources) < 2 {
		return p, nil
	}
	if _, merged := rd.repo.settings.MergeUpstream.Match(name); merged {
		return p, nil
	}
	// A hosted name hides the public one, or anybody could publish a higher version of it.
	var err error
	if p.holder, err = p.findHolder(ctx); p.holder != nil {
		p.sources = slices.DeleteFunc(p.sources, func(src source) bool { return src.repo.kind == Remote })
	}
	return p, err
}

// packageAfresh passes the gate again, since another node has changed the settings.
func (rd *Reader) packageAfresh(ctx context.Context, name string) (*Package, error) {
	rd.reg.epoch.Advance()
	fresh, err := rd.reg.Open(ctx, rd.caller, rd.entrance().address)
	if err == nil && rd.unfiltered {
		fresh, err = fresh.Target()
	}
	if err != nil {
		return nil, err
	}
	*rd = *fresh
	return rd.Package(ctx, name)
}

// findHolder returns the hosted source that holds the package's name, or nil.
func (p *Package) findHolder(ctx context.Context) (*repository, error) {
	for _, src := range p.sources {
		if src.repo.kind != Hosted {
			continue
		}
		held, err := p.reg.holds.Get(ctx, src.key, src.stamp, func(ctx context.Context) (bool, error) {
			row, err := p.reg.store.Read.PackageByName(ctx, db.PackageByNameParams{RepositoryID: src.repo.id, Name: p.name})
			if store.IsMissing(err) {
				return false, nil
			}
			return row.Held, err
		})
		if err != nil || held {
			return src.repo, err
		}
	}
	return nil, nil
}

// Hosts reports whether the repository, or a hosted member of it, holds a name.
func (rd *Reader) Hosts(ctx context.Context, name string) (bool, error) {
	p, err := rd.Package(ctx, name)
	if err != nil {
		return false, err
	}
	holder, err := p.findHolder(ctx)
	return holder != nil, err
}

// Release gives up the hold on a name whose versions are all deleted, so that
// virtual repositories show the upstream's package again. It takes a manager.
func (c *Change) Release(ctx context.Context) error {
	if err := c.writer.need(auth.Manager, "release a name"); err != nil {
		return err
	}
	switch live, err := c.q.HasLiveVersion(ctx, c.row.ID); {
	case err != nil:
		return err
	case live:
		return fault.Conflict.Errorf("%s still has versions in %s; delete them first, or name it in merge_upstream", c.key.name, c.writer.repo.address)
	case !c.row.Held:
		return fault.NotFound.Errorf("%s does not hold the name %s", c.writer.repo.address, c.key.name)
	}
	c.row.Held, c.changed = false, true
	c.log(audit.PackageRelease, "", "")
	return nil
}
