package auth

import (
	"context"
	"slices"
	"time"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/store/db"
)

// Principal is a caller: a user, as far as the credential they showed reaches.
// It is immutable.
type Principal struct {
	// Name is the user's name, and empty for [Anonymous].
	Name string

	userID        int64
	administrator bool
	grants        []grant

	tokenID    int64 // Zero for a password.
	tokenDepth int64
	scope      scope
	expiresAt  time.Time // Zero for never.
	ticket     bool

	passesRevision int64
	inSession      bool
}

// Anonymous is a caller without credentials.
var Anonymous = &Principal{}

// ErrSignIn is the answer to an anonymous caller who must be known.
var ErrSignIn = fault.Unauthenticated.Errorf("credentials are needed: send a token as a Bearer token, or as the Basic password")

type grant struct {
	place Place
	role  Role
}

// scope narrows a token. The zero value narrows nothing.
type scope struct {
	place       Place
	ceiling     Role
	metricsOnly bool
}

func scopeOf(token db.Token) scope {
	return scope{Place{token.NamespaceID.Int64, token.RepositoryID.Int64}, storedRole(token.Role), token.MetricsOnly}
}

func (s scope) limit(role Role, at Place) Role {
	switch {
	case s.metricsOnly, !s.place.contains(at):
		return NoRole
	case s.ceiling == NoRole:
		return role
	default:
		return min(role, s.ceiling)
	}
}

// loadPrincipal fails with [fault.Unauthenticated] for a disabled user.
func loadPrincipal(ctx context.Context, q *db.Queries, user db.User, token db.Token) (*Principal, error) {
	if user.Disabled {
		return nil, fault.Unauthenticated.Errorf("the user %s is disabled", user.Name)
	}
	rows, err := q.GrantsOfUser(ctx, user.ID)
	if err != nil {
		return nil, err
	}
	p := &Principal{
		Name: user.Name, userID: user.ID, administrator: user.Administrator, passesRevision: user.PassesRevision,
		tokenID: token.ID, tokenDepth: token.Depth, scope: scopeOf(token), expiresAt: token.ExpiresAt.Time(),
	}
	for _, row := range rows {
		p.grants = append(p.grants, grant{Place{row.NamespaceID, row.RepositoryID.Int64}, storedRole(row.Role)})
	}
	return p, nil
}

// IsAnonymous reports whether the caller showed no credentials.
func (p *Principal) IsAnonymous() bool { return p.userID == 0 }

// Role returns the caller's role at a place.
func (p *Principal) Role(at Place) Role { return p.scope.limit(p.granted(at), at) }

// RoleThrough returns the caller's role at a place that they reach by way of
// another, so that a token narrowed to that entrance still works.
func (p *Principal) RoleThrough(entrance, at Place) Role {
	return max(p.Role(at), p.scope.limit(p.granted(at), entrance))
}

func (p *Principal) granted(at Place) Role {
	if p.administrator {
		return Admin
	}
	role := NoRole
	for _, g := range p.grants {
		if g.place.contains(at) {
			role = max(role, g.role)
		}
	}
	return role
}

// Knows reports whether the caller has a role anywhere in a namespace.
func (p *Principal) Knows(namespaceID int64) bool {
	within := func(at Place) bool { return at.NamespaceID == namespaceID && p.Role(at) > NoRole }
	return within(Place{NamespaceID: namespaceID}) || within(p.scope.place) ||
		slices.ContainsFunc(p.grants, func(g grant) bool { return within(g.place) })
}

// IsAdministrator reports whether the caller administers the whole instance.
// A narrowed token never does.
func (p *Principal) IsAdministrator() bool { return p.administrator && !p.isNarrowed() && !p.ticket }

func (p *Principal) isNarrowed() bool { return p.scope != scope{} }

// NeedAdministrator fails unless the caller is an instance administrator.
func (p *Principal) NeedAdministrator(action string) error {
	if p.IsAdministrator() {
		return nil
	}
	return p.Refuse("only an instance administrator, with a token that is not narrowed, may %s", action)
}

// NeedMetrics fails unless the caller may read the metrics.
func (p *Principal) NeedMetrics() error {
	if p.administrator && p.scope.metricsOnly {
		return nil
	}
	return p.NeedAdministrator("read metrics")
}

// NeedCredential fails for the holder of a ticket. Clients cache and log those
// freely, so one is good for content alone, and leads to nothing lasting.
func (p *Principal) NeedCredential() error {
	if p.ticket {
		return fault.Unauthenticated.Errorf("a registry ticket manages nothing; use the token or password that it was issued for")
	}
	return nil
}

// Refuse returns [fault.Forbidden], or [ErrSignIn] to an anonymous caller.
func (p *Principal) Refuse(format string, args ...any) error {
	return p.deny(fault.Forbidden, format, args...)
}

// Hide returns [fault.NotFound], or [ErrSignIn] to an anonymous caller. It is
// the answer both for what is absent and for what the caller may not read.
func (p *Principal) Hide(format string, args ...any) error {
	return p.deny(fault.NotFound, format, args...)
}

func (p *Principal) deny(kind fault.Kind, format string, args ...any) error {
	if p.IsAnonymous() {
		return ErrSignIn
	}
	return kind.Errorf(format, args...)
}

// HasRole reports whether the caller has at least a role somewhere.
func (p *Principal) HasRole(role Role) bool {
	return p.Role(p.scope.place) >= role || slices.ContainsFunc(p.grants, func(g grant) bool { return p.Role(g.place) >= role })
}

// MaySetFirstPassword reports whether a caller who has no password may choose
// one: an administrator may, and whoever came by a sign-in link, but no mere token.
func (p *Principal) MaySetFirstPassword() bool {
	return p.IsAdministrator() || p.inSession && p.tokenID == 0
}
