// Package auth knows who a caller is and what they may do: users, passwords,
// tokens and grants.
package auth

import (
	"context"
	"crypto/sha256"
	"net/http"
	"strings"
	"time"

	"github.com/larder-registry/larder/internal/cache"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

const principalCacheBytes = 8 << 20

var errBadCredentials = fault.Unauthenticated.Errorf("the token or password is wrong, or the token was revoked")

// Service authenticates callers and manages users, tokens and grants.
type Service struct {
	store     *store.Store
	ticketKey []byte
	epoch     *cache.Epoch
	// principals is keyed by the SHA-256 of a secret. Nil means "not a token".
	principals *cache.Cache[[sha256.Size]byte, *Principal]
	passwords  *passwordChecker
}

// New returns a service that signs tickets with ticketKey.
func New(st *store.Store, ticketKey []byte) *Service {
	return &Service{
		store:     st,
		ticketKey: ticketKey,
		epoch:     cache.NewEpoch(st.Shared()),
		principals: cache.New(principalCacheBytes, func(_ [sha256.Size]byte, p *Principal) int {
			if p == nil {
				return 0
			}
			return 200 + 24*len(p.grants)
		}),
		passwords: newPasswordChecker(),
	}
}

// Authenticate returns the caller of r, who is [Anonymous] without an
// Authorization header. Bad credentials fail with [fault.Unauthenticated], or
// with [fault.Throttled] after many wrong passwords.
func (s *Service) Authenticate(r *http.Request) (*Principal, error) {
	header := r.Header.Get("Authorization")
	if header == "" {
		return Anonymous, nil
	}
	if scheme, secret, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
		return s.SignIn(r, "", secret)
	}
	user, secret, ok := r.BasicAuth()
	switch {
	case !ok:
		return nil, fault.Unauthenticated.Errorf(`the Authorization header must be "Bearer TOKEN" or Basic`)
	case user == "" && secret == "":
		return Anonymous, nil // What container tools send when they have no login.
	}
	return s.SignIn(r, user, secret)
}

// SignIn checks a secret that arrived with r: a token, under any user name, or
// that user's password. It fails as [Service.Authenticate] does.
func (s *Service) SignIn(r *http.Request, user, secret string) (*Principal, error) {
	p, err := s.bearer(r.Context(), CleanSecret(secret))
	switch {
	case err != nil:
		return nil, err
	case p == nil && user != "" && !looksLikeToken(secret):
		return s.signInWithPassword(r, user, secret)
	case p == nil:
		return nil, errBadCredentials
	case !p.expiresAt.IsZero() && !time.Now().Before(p.expiresAt):
		return nil, fault.Unauthenticated.Errorf("the token expired at %s", p.expiresAt.Format(time.RFC3339))
	}
	return p, nil
}

// CleanSecret drops what pasting a token, or reading it from a file, adds to it.
func CleanSecret(secret string) string { return strings.Trim(secret, " \t\r\n\ufeff") }

// bearer returns whom a token or ticket stands for, or nil. Tokens are random,
// so one fast hash protects them as well as a slow one would.
func (s *Service) bearer(ctx context.Context, secret string) (*Principal, error) {
	hash := sha256.Sum256([]byte(secret))
	return s.principals.Get(ctx, hash, s.epoch.Stamp(), func(ctx context.Context) (p *Principal, err error) {
		if strings.HasPrefix(secret, ticketPrefix) {
			p, err = s.redeemTicket(ctx, secret)
		} else if token, findErr := s.store.Read.TokenByHash(ctx, hashOf(secret)); findErr != nil {
			err = findErr
		} else {
			p, err = s.principalOf(ctx, token.UserID, token)
		}
		if store.IsMissing(err) {
			return nil, nil
		}
		return p, err
	})
}

func (s *Service) principalOf(ctx context.Context, userID int64, token db.Token) (*Principal, error) {
	user, err := s.store.Read.UserByID(ctx, userID)
	if err != nil {
		return nil, err
	}
	return loadPrincipal(ctx, s.store.Read, user, token)
}

// change runs a write that alters what somebody may do.
func (s *Service) change(ctx context.Context, body store.Tx) error {
	defer s.epoch.Advance()
	return s.store.Write(ctx, body)
}

func hashOf(secret string) []byte {
	hash := sha256.Sum256([]byte(secret))
	return hash[:]
}
