package web

import (
	"cmp"

	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/names"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/registry"
)

func (v *visit) namespaces() error {
	list, err := v.Registry.Namespaces(v.ctx, v.caller, v.page())
	if err != nil {
		return err
	}
	return show(v, "namespaces", "Namespaces", list)
}

func (v *visit) createNamespace() error {
	spec := registry.Namespace{Name: v.text("name")}
	if err := v.parseSize("quota", "Quota", &spec.QuotaBytes); err != nil {
		return err
	}
	ns, err := v.Registry.CreateNamespace(v.ctx, v.caller, spec)
	return v.done(err, v.link("/namespaces/"+ns.Name), "Created the namespace %s.", ns.Name)
}

// grantList is the grants of a place, to one of its managers.
type grantList struct {
	paging.Page[auth.Grant]
	Roles []string
}

// place is the namespace or the repository in the path.
func (v *visit) place() (auth.Place, error) {
	return v.Registry.Place(v.ctx, v.caller, v.r.PathValue("namespace"), v.r.PathValue("repository"))
}

func (v *visit) grants(at auth.Place) (list grantList, err error) {
	for role := auth.Viewer; role <= v.caller.Role(at); role++ {
		list.Roles = append(list.Roles, role.String())
	}
	list.Page, err = v.Auth.Grants(v.ctx, v.caller, at, v.page())
	return list, err
}

type namespacePage struct {
	registry.Namespace
	Grants               grantList
	Deleted              []registry.Repository
	Manages, Administers bool
}

func (v *visit) namespace() (err error) {
	var p namespacePage
	if p.Namespace, err = v.Registry.Namespace(v.ctx, v.caller, v.r.PathValue("namespace")); err != nil {
		return err
	}
	role := v.caller.Role(p.Place())
	if p.Manages, p.Administers = role >= auth.Manager, role >= auth.Admin; p.Manages {
		if p.Grants, err = v.grants(p.Place()); err != nil {
			return err
		}
	}
	deleted, err := v.Registry.Repositories(v.ctx, v.caller, p.Name, true, paging.Request{})
	if err != nil {
		return err
	}
	p.Deleted = deleted.Items
	return show(v, "namespace", p.Name, p)
}

func (v *visit) setQuota() error {
	_, err := v.Registry.UpdateNamespace(v.ctx, v.caller, v.r.PathValue("namespace"), func(ns *registry.Namespace) error {
		return v.parseSize("quota", "Quota", &ns.QuotaBytes)
	})
	return v.done(err, v.here(), "Saved the quota.")
}

func (v *visit) repositoryAccess() error {
	list, err := v.grants(v.repo.Place())
	if err != nil {
		return err
	}
	return show(v, "access", "Access", struct{ Grants grantList }{list})
}

func (v *visit) grant() error {
	g := auth.Grant{User: v.text("user"), Repository: names.Fold(v.r.PathValue("repository"))}
	at, err := v.place()
	if err := cmp.Or(err, v.parse("role", "Role", &g.Role)); err != nil {
		return err
	}
	g, err = v.Auth.Grant(v.ctx, v.caller, at, g)
	return v.done(err, v.here(), "%s now has the %s role.", g.User, g.Role)
}

func (v *visit) deleteGrant() error {
	var id auth.ID
	at, err := v.place()
	if err := cmp.Or(err, v.parse("id", "Grant", &id)); err != nil {
		return err
	}
	return v.done(v.Auth.DeleteGrant(v.ctx, v.caller, at.NamespaceID, id), v.here("id", ""), "Took the role away.")
}

func (v *visit) audit() error {
	namespace := v.r.PathValue("namespace")
	filter := audit.Filter{Request: v.page(), Actor: v.text("actor"), Action: v.text("action")}
	list, err := v.Registry.Audit(v.ctx, v.caller, namespace, v.r.PathValue("repository"), filter)
	if err != nil {
		return err
	}
	return show(v, "audit", "Audit log", struct {
		paging.Page[audit.Entry]
		Namespace string
	}{list, names.Fold(namespace)})
}
