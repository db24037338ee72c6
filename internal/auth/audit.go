package auth

import (
	"context"
	"fmt"
	"strings"

	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/store/db"
)

// Actor returns the caller as the audit log names them.
func (p *Principal) Actor() audit.Actor { return audit.Actor{Name: p.Name, TokenID: p.tokenID} }

// Acting returns a caller who has no role, and only a name for the audit log.
func Acting(by audit.Actor) *Principal { return &Principal{Name: by.Name, tokenID: by.TokenID} }

func (s *Service) record(ctx context.Context, q *db.Queries, by audit.Actor, action audit.Action, at Place, target, detail string) error {
	return audit.Record(ctx, s.store, q, audit.Event{
		By: by, Action: action, NamespaceID: at.NamespaceID, RepositoryID: at.RepositoryID, Target: target, Detail: detail,
	})
}

// recordOnUser is record for a user of whom only the id is at hand.
func (s *Service) recordOnUser(ctx context.Context, q *db.Queries, by audit.Actor, action audit.Action, at Place, userID int64, detail string) error {
	user, err := q.UserByID(ctx, userID)
	if err != nil {
		return err
	}
	if by.Name == "" {
		by.Name = user.Name
	}
	return s.record(ctx, q, by, action, at, user.Name, detail)
}

// revoke deletes a token. An actor without a name is its owner.
func (s *Service) revoke(ctx context.Context, q *db.Queries, by audit.Actor, token db.Token) error {
	if err := s.recordOnUser(ctx, q, by, audit.TokenRevoke, scopeOf(token).place, token.UserID, describeToken(token.ID, token.Name)); err != nil {
		return err
	}
	return q.DeleteToken(ctx, token.ID)
}

func describeToken(id int64, name string) string { return fmt.Sprintf("token %d, %q", id, name) }

// describe leaves the password out.
func (change UserChange) describe() string {
	var changes []string
	if change.Password != nil {
		changes = append(changes, "a new password")
	}
	if change.Administrator != nil {
		changes = append(changes, fmt.Sprint("administrator: ", *change.Administrator))
	}
	if change.Disabled != nil {
		changes = append(changes, fmt.Sprint("disabled: ", *change.Disabled))
	}
	return strings.Join(changes, ", ")
}

// Reload forgets what is cached about callers, after something else has deleted grants or tokens.
func (s *Service) Reload() { s.epoch.Advance() }
