package registry

import (
	"context"
	"slices"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/store/db"
)

// neighbours is a namespace's repositories by name, without the deleted ones.
// Every change of one holds the namespace's lock and then checks them all, so
// no order of edits can reach a state that a single edit could not.
type neighbours map[string]*repository

func (reg *Registry) loadNeighbours(ctx context.Context, q *db.Queries, namespace string, namespaceID int64) (neighbours, error) {
	rows, err := q.LiveRepositories(ctx, namespaceID)
	if err != nil {
		return nil, err
	}
	all := make(neighbours, len(rows))
	for _, row := range rows {
		if all[row.Name], err = reg.parseRepository(namespace, row); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// checkMembership checks, after a write to the named repository, the rules
// between it and the others. before holds the members that it already had.
func (reg *Registry) checkMembership(ctx context.Context, q *db.Queries, by *auth.Principal, at Address, namespaceID int64, before []string) error {
	all, err := reg.loadNeighbours(ctx, q, at.Namespace, namespaceID)
	if err != nil {
		return err
	}
	if changed := all[at.Repository]; changed != nil && changed.kind == Virtual {
		return all.checkVirtual(by, changed, before)
	}
	for _, virtual := range all {
		if !slices.Contains(virtual.settings.Members, at.Repository) {
			continue
		}
		switch member := all[at.Repository]; {
		case member == nil:
			return fault.Conflict.Errorf("%s is a member of %s; take it out of there first", at, virtual.address)
		case exposes(virtual, member):
			return fault.Conflict.Errorf("%s cannot be private while the public repository %s has it as a member", at, virtual.address)
		}
	}
	return nil
}

func exposes(virtual, member *repository) bool {
	return virtual.settings.Visibility == Public && member.settings.Visibility != Public
}

func (all neighbours) checkVirtual(by *auth.Principal, virtual *repository, before []string) error {
	for _, name := range virtual.settings.Members {
		member, added := all[name], !slices.Contains(before, name)
		switch {
		case member == nil, added && member.roleOf(by) < auth.Viewer:
			return fault.Invalid.Errorf("the member %s does not exist in %s, or you may not read it", name, virtual.address.Namespace)
		case added && member.roleOf(by) < auth.Manager:
			return by.Refuse("it takes the manager role on %s to make it a member", member.address)
		case member.kind == Virtual:
			return fault.Invalid.Errorf("the member %s is virtual itself; list its members instead", name)
		case member.format != virtual.format:
			return fault.Invalid.Errorf("the member %s is a repository for %s, not for %s", name, member.address.Format, virtual.address.Format)
		case exposes(virtual, member):
			return fault.Invalid.Errorf("a public virtual repository cannot have the private member %s", name)
		case name == virtual.settings.PublishTo && member.kind != Hosted:
			return fault.Invalid.Errorf("publish_to must be a hosted repository, and %s is %s", name, member.kind)
		}
	}
	return nil
}
