package auth

import (
	"context"
	"time"

	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// A pass is a short-lived secret that stands for a user. Passes are kept apart
// from tokens, so no protocol or API route takes one, and are never cached, so
// one that ends has ended on every node.
type purpose string

const (
	sessionPass  purpose = "session"
	linkPass     purpose = "link"
	approvalPass purpose = "approval"
	refusalPass  purpose = "refusal"
)

const (
	sessionLifetime = 7 * 24 * time.Hour
	linkLifetime    = time.Hour
)

var errLinkSpent = fault.Forbidden.Errorf("this link has been used, or has expired")

// Pass is a secret that is shown once.
type Pass struct {
	Secret    string
	ExpiresAt time.Time
}

func (p *Principal) pass(hash []byte, use purpose, expiresAt time.Time) db.InsertPassParams {
	return db.InsertPassParams{
		Hash: hash, Purpose: string(use), UserID: p.userID, UserRevision: p.passesRevision, TokenID: db.Optional(p.tokenID), ExpiresAt: db.At(expiresAt),
	}
}

// keepPass fails with [fault.Conflict] if the hash has one already.
func keepPass(ctx context.Context, q *db.Queries, row db.InsertPassParams) error {
	if err := q.DeleteExpiredPasses(ctx, db.Now()); err != nil {
		return err
	}
	added, err := q.InsertPass(ctx, row)
	if err == nil && added == 0 {
		return fault.Conflict.Errorf("this request has been answered already")
	}
	return err
}

// findPass returns a row without a purpose if there is none that still holds.
func (s *Service) findPass(ctx context.Context, secret string) (db.Pass, error) {
	row, err := s.store.Read.PassByHash(ctx, db.PassByHashParams{Hash: hashOf(secret), Now: db.Now()})
	if store.IsMissing(err) {
		return db.Pass{}, nil
	}
	return row, err
}

// spendPass reports whether this call, of all on any node, was the one to use it up.
func (s *Service) spendPass(ctx context.Context, hash []byte) (bool, error) {
	var deleted int64
	err := s.store.Write(ctx, func(ctx context.Context, q *db.Queries) (err error) {
		deleted, err = q.DeletePass(ctx, hash)
		return err
	})
	return deleted == 1, err
}

func (s *Service) holderOf(ctx context.Context, pass db.Pass) (p *Principal, err error) {
	var token db.Token
	if pass.TokenID.Valid {
		if token, err = s.store.Read.TokenByID(ctx, pass.TokenID.Int64); err != nil {
			return nil, err
		}
	}
	if p, err = s.principalOf(ctx, pass.UserID, token); err == nil {
		p.passesRevision, p.inSession = pass.UserRevision, true
	}
	return p, err
}

// StartSession gives a browser a stand-in for the credential that p showed. It
// keeps a token's limits, and ends with it.
func (s *Service) StartSession(ctx context.Context, p *Principal) (Pass, error) {
	if p.IsAnonymous() {
		return Pass{}, ErrSignIn
	}
	if err := p.NeedCredential(); err != nil {
		return Pass{}, err
	}
	session := Pass{newSecret(), p.expiryWithin(sessionLifetime)}
	return session, s.store.Write(ctx, func(ctx context.Context, q *db.Queries) error {
		return keepPass(ctx, q, p.pass(hashOf(session.Secret), sessionPass, session.ExpiresAt))
	})
}

// Session returns whose session a secret is, or [Anonymous] if it has ended.
func (s *Service) Session(ctx context.Context, secret string) (*Principal, error) {
	pass, err := s.findPass(ctx, secret)
	if err != nil || purpose(pass.Purpose) != sessionPass {
		return Anonymous, err
	}
	p, err := s.holderOf(ctx, pass)
	if err != nil {
		if store.IsMissing(err) || fault.Of(err).Kind == fault.Unauthenticated {
			err = nil
		}
		return Anonymous, err
	}
	return p, nil
}

// EndSession ends a session, if it has not ended yet.
func (s *Service) EndSession(ctx context.Context, secret string) error {
	_, err := s.spendPass(ctx, hashOf(secret))
	return err
}

// NewLink returns a secret with which a user can sign in once, without a
// password. It takes an instance administrator, who could as well set one.
func (s *Service) NewLink(ctx context.Context, by *Principal, userName string) (Pass, error) {
	if err := by.NeedAdministrator("make sign-in links"); err != nil {
		return Pass{}, err
	}
	return s.newLink(ctx, by.Actor(), userName)
}

// FirstLink is [Service.NewLink] for the user admin, on the server's own authority.
func (s *Service) FirstLink(ctx context.Context) (Pass, error) {
	return s.newLink(ctx, audit.Server, adminName)
}

func (s *Service) newLink(ctx context.Context, by audit.Actor, userName string) (Pass, error) {
	link := Pass{newSecret(), time.Now().Add(linkLifetime)}
	return link, s.store.Write(ctx, func(ctx context.Context, q *db.Queries) error {
		user, err := findUser(ctx, q, userName)
		if err != nil {
			return err
		}
		if user.Disabled {
			return fault.Conflict.Errorf("the user %s is disabled", user.Name)
		}
		if err := s.record(ctx, q, by, audit.UserLink, Place{}, user.Name, ""); err != nil {
			return err
		}
		holder := Principal{userID: user.ID, passesRevision: user.PassesRevision}
		return keepPass(ctx, q, holder.pass(hashOf(link.Secret), linkPass, link.ExpiresAt))
	})
}

// LinkHolder returns whom a link is for, and does not use it up. It fails with [fault.Forbidden].
func (s *Service) LinkHolder(ctx context.Context, secret string) (string, error) {
	p, err := s.findLink(ctx, secret)
	if err != nil {
		return "", err
	}
	return p.Name, nil
}

func (s *Service) findLink(ctx context.Context, secret string) (*Principal, error) {
	pass, err := s.findPass(ctx, CleanSecret(secret))
	if err != nil {
		return nil, err
	}
	if purpose(pass.Purpose) != linkPass {
		return nil, errLinkSpent
	}
	return s.holderOf(ctx, pass)
}

// UseLink uses a link up, and returns whom it was for. It fails with [fault.Forbidden].
func (s *Service) UseLink(ctx context.Context, secret string) (*Principal, error) {
	p, err := s.findLink(ctx, secret)
	if err != nil {
		return nil, err
	}
	switch spent, err := s.spendPass(ctx, hashOf(CleanSecret(secret))); {
	case err != nil:
		return nil, err
	case !spent:
		return nil, errLinkSpent
	}
	return p, nil
}
