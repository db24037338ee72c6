package auth

import (
	"context"
	"time"

	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// Grant gives a user a role in a namespace or in one of its repositories.
type Grant struct {
	ID         ID        `json:"id" readOnly:"true" required:"false"`
	User       string    `json:"user"`
	Role       Role      `json:"role" doc:"viewer, contributor, manager or admin."`
	Repository string    `json:"repository,omitempty" doc:"Absent for the whole namespace."`
	CreatedAt  time.Time `json:"created_at" readOnly:"true" required:"false"`
}

// mayGrant holds for giving a role and for taking it away alike.
func (p *Principal) mayGrant(role Role, at Place) error {
	if need := max(role, Manager); p.Role(at) < need {
		return p.Refuse("granting or removing the %s role takes the %s role there", role, need)
	}
	return nil
}

// Grant gives a role at a place, beside any that the user has. Repeating it changes nothing.
func (s *Service) Grant(ctx context.Context, by *Principal, at Place, g Grant) (Grant, error) {
	if g.Role == NoRole {
		return g, fault.Invalid.Errorf("a grant needs a role: viewer, contributor, manager or admin")
	}
	if at.NamespaceID == 0 {
		return g, fault.Invalid.Errorf("a grant needs a namespace")
	}
	if err := by.mayGrant(g.Role, at); err != nil {
		return g, err
	}
	err := s.change(ctx, func(ctx context.Context, q *db.Queries) error {
		user, err := findUser(ctx, q, g.User)
		if err != nil {
			return err
		}
		row, err := q.InsertGrant(ctx, db.InsertGrantParams{
			ID: s.store.NewID(), UserID: user.ID, NamespaceID: at.NamespaceID, RepositoryID: db.Optional(at.RepositoryID),
			Role: g.Role.String(), CreatedAt: db.Now(),
		})
		g.ID, g.User, g.CreatedAt = ID(row.ID), user.Name, row.CreatedAt.Time()
		if err != nil {
			return err
		}
		return s.record(ctx, q, by.Actor(), audit.GrantCreate, at, user.Name, g.Role.String())
	})
	return g, err
}

// Grants lists, to a manager of a place, the grants inside it.
func (s *Service) Grants(ctx context.Context, by *Principal, at Place, page paging.Request) (paging.Page[Grant], error) {
	if by.Role(at) < Manager {
		return paging.Page[Grant]{}, by.Refuse("listing grants takes the manager role there")
	}
	return paging.List(page,
		func(after int64, size int32) ([]db.ListGrantsRow, error) {
			return s.store.Read.ListGrants(ctx, db.ListGrantsParams{
				NamespaceID: at.NamespaceID, RepositoryID: at.RepositoryID, After: after, PageSize: size,
			})
		},
		func(row db.ListGrantsRow) (int64, Grant, bool) {
			return row.ID, Grant{ID(row.ID), row.UserName, storedRole(row.Role), row.Repository, row.CreatedAt.Time()}, true
		})
}

// DeleteGrant removes one grant from a namespace.
func (s *Service) DeleteGrant(ctx context.Context, by *Principal, namespaceID int64, id ID) error {
	return s.change(ctx, func(ctx context.Context, q *db.Queries) error {
		row, err := q.GrantByID(ctx, db.GrantByIDParams{ID: int64(id), NamespaceID: namespaceID})
		if store.IsMissing(err) {
			return by.Hide("there is no grant %d in this namespace", id)
		}
		if err != nil {
			return err
		}
		at := Place{row.NamespaceID, row.RepositoryID.Int64}
		if err := by.mayGrant(storedRole(row.Role), at); err != nil {
			return err
		}
		if err := s.recordOnUser(ctx, q, by.Actor(), audit.GrantDelete, at, row.UserID, row.Role); err != nil {
			return err
		}
		return q.DeleteGrant(ctx, row.ID)
	})
}
