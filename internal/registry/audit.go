package registry

import (
	"context"

	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/store/db"
)

// Audit lists what changed in a repository or a namespace, to its managers, or
// everywhere, to an instance administrator.
func (reg *Registry) Audit(ctx context.Context, by *auth.Principal, namespace, repository string, filter audit.Filter) (paging.Page[audit.Entry], error) {
	at, err := reg.Place(ctx, by, namespace, repository)
	switch {
	case err != nil:
	case at == auth.Place{}:
		err = by.NeedAdministrator("read the whole audit log; a manager may read that of a namespace or a repository")
	case by.Role(at) < auth.Manager:
		err = by.Refuse("reading the audit log takes the manager role there")
	}
	if err != nil {
		return paging.Page[audit.Entry]{}, err
	}
	return audit.List(ctx, reg.store, at.NamespaceID, at.RepositoryID, filter)
}

func (reg *Registry) record(ctx context.Context, q *db.Queries, by *auth.Principal, action audit.Action, at auth.Place, target, detail string) error {
	return audit.Record(ctx, reg.store, q, audit.Event{
		By: by.Actor(), Action: action, NamespaceID: at.NamespaceID, RepositoryID: at.RepositoryID, Target: target, Detail: detail,
	})
}

// deed is an entry that the audit log gets if the change commits.
type deed struct {
	action          audit.Action
	version, detail string
}

// log notes what the change did to a version or, without one, to the package.
// What a cache takes in is nobody's doing.
func (c *Change) log(action audit.Action, version, detail string) {
	last := len(c.deeds) - 1
	switch {
	case c.writer.repo.kind != Hosted && action != audit.VersionEvict:
	case action == audit.TagSet && last >= 0 && c.deeds[last] == (deed{audit.VersionPublish, version, ""}):
		c.deeds[last].detail = "tag " + detail // The usual publish costs one entry.
	default:
		c.deeds = append(c.deeds, deed{action, version, detail})
	}
}

func (c *Change) recordDeeds(ctx context.Context) error {
	for _, d := range c.deeds {
		target := c.key.name
		if d.version != "" {
			target += "@" + d.version
		}
		if err := c.writer.reg.record(ctx, c.q, c.writer.caller, d.action, c.writer.repo.place(), target, d.detail); err != nil {
			return err
		}
	}
	return nil
}
