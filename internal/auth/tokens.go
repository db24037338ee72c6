package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/names"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
	"github.com/larder-registry/larder/internal/units"
)

const (
	// TokenPrefix lets secret scanners, and sign-in, recognise a token.
	TokenPrefix = "lrd_"
	// maxTokenDepth keeps a revocation's cascade within what the engines allow.
	maxTokenDepth   = 32
	maxTokenNameLen = 200
)

func newSecret() string { return TokenPrefix + strings.ToLower(rand.Text()) }

func looksLikeToken(secret string) bool { return strings.HasPrefix(CleanSecret(secret), TokenPrefix) }

// Narrowing limits what a token may do, within what its user may.
type Narrowing struct {
	Namespace   string `json:"namespace,omitempty" doc:"The only namespace that the token reaches."`
	Repository  string `json:"repository,omitempty" doc:"The only repository of that namespace that it reaches."`
	Role        Role   `json:"role,omitzero" required:"false" doc:"The highest role that it has."`
	MetricsOnly bool   `json:"metrics_only,omitempty" doc:"The token reads /metrics and nothing else."`
}

// NewToken asks for a token.
type NewToken struct {
	Name      string         `json:"name" doc:"What the token is for."`
	User      string         `json:"user,omitempty" doc:"Its owner, by default the caller."`
	ExpiresIn units.Duration `json:"expires_in,omitzero" required:"false" doc:"Such as 12h or 90d. By default it lasts as long as the caller's own credential."`
	Narrowing
}

// Token describes a token. Only its hash is stored.
type Token struct {
	ID     ID     `json:"id"`
	Secret string `json:"token,omitempty" doc:"Shown once, at creation."`
	Name   string `json:"name"`
	User   string `json:"user"`
	Narrowing
	CreatedAt time.Time  `json:"created_at"`
	ExpiresAt *time.Time `json:"expires_at"`
}

func tokenOf(user string, row db.DescribeTokensRow) Token {
	t := row.Token
	return Token{
		ID: ID(t.ID), Name: t.Name, User: user, CreatedAt: t.CreatedAt.Time(), ExpiresAt: t.ExpiresAt.OrNil(),
		Narrowing: Narrowing{row.Namespace, row.Repository, storedRole(t.Role), t.MetricsOnly},
	}
}

// CreateToken makes a token, narrowed to the place that spec names. One made
// with another token inherits that token's limits, and is revoked with it.
func (s *Service) CreateToken(ctx context.Context, by *Principal, at Place, spec NewToken) (Token, error) {
	if err := by.NeedCredential(); err != nil {
		return Token{}, err
	}
	user, err := s.accountFor(ctx, by, spec.User, "make tokens for other users")
	if err != nil {
		return Token{}, err
	}
	name, err := names.Line("the token's name", spec.Name, maxTokenNameLen)
	if err != nil {
		return Token{}, err
	}
	reach, err := by.scope.narrowTo(scope{at, spec.Role, spec.MetricsOnly})
	switch {
	case err != nil:
		return Token{}, err
	case name == "":
		return Token{}, fault.Invalid.Errorf("a token needs a name that says what it is for")
	case reach.metricsOnly && !user.Administrator:
		return Token{}, fault.Forbidden.Errorf("only an instance administrator may hold a metrics token")
	case by.tokenDepth >= maxTokenDepth:
		return Token{}, fault.Forbidden.Errorf("this token is the last of a chain of %d, and cannot make another", maxTokenDepth)
	}

	secret := newSecret()
	row := db.InsertTokenParams{
		ID: s.store.NewID(), UserID: user.ID, ParentID: db.Optional(by.tokenID), Depth: by.tokenDepth + 1,
		Name: name, Hash: hashOf(secret), CreatedAt: db.Now(), ExpiresAt: db.At(by.expiryWithin(time.Duration(spec.ExpiresIn))),
		NamespaceID: db.Optional(reach.place.NamespaceID), RepositoryID: db.Optional(reach.place.RepositoryID),
		Role: reach.ceiling.String(), MetricsOnly: reach.metricsOnly,
	}
	var token Token
	err = s.store.Write(ctx, func(ctx context.Context, q *db.Queries) error {
		if err := q.InsertToken(ctx, row); err != nil {
			return err
		}
		if err := s.record(ctx, q, by.Actor(), audit.TokenCreate, reach.place, user.Name, describeToken(row.ID, name)); err != nil {
			return err
		}
		rows, err := q.DescribeTokens(ctx, db.DescribeTokensParams{UserID: user.ID, After: row.ID - 1, PageSize: 1})
		if err == nil {
			token = tokenOf(user.Name, rows[0])
		}
		return err
	})
	token.Secret = secret
	return token, err
}

// narrowTo fills in from s what asked leaves open, and refuses what goes beyond s.
func (s scope) narrowTo(asked scope) (scope, error) {
	if asked.metricsOnly && asked != (scope{metricsOnly: true}) {
		return s, fault.Invalid.Errorf("a metrics token takes no namespace, repository or role")
	}
	if asked.place.contains(s.place) {
		asked.place = s.place
	}
	asked.ceiling = cmp.Or(asked.ceiling, s.ceiling)
	if !s.place.contains(asked.place) || s.ceiling != NoRole && asked.ceiling > s.ceiling ||
		asked.metricsOnly && !s.metricsOnly && s != (scope{}) {
		return s, fault.Forbidden.Errorf("a token cannot make one that reaches further than itself")
	}
	if s.metricsOnly {
		return s, nil
	}
	return asked, nil
}

// expiryWithin returns the end of lifetime or of p's credential, whichever is
// first. Zero, for either, means never.
func (p *Principal) expiryWithin(lifetime time.Duration) time.Time {
	if end := time.Now().Add(lifetime); lifetime > 0 && (p.expiresAt.IsZero() || end.Before(p.expiresAt)) {
		return end
	}
	return p.expiresAt
}

// mayManage keeps a narrowed token away from its owner's other tokens.
func (p *Principal) mayManage(token db.Token) bool {
	return p.IsAdministrator() ||
		token.UserID == p.userID && (!p.isNarrowed() || token.ID == p.tokenID || token.ParentID.Int64 == p.tokenID)
}

// Tokens lists a user's tokens, by default the caller's, oldest first.
func (s *Service) Tokens(ctx context.Context, by *Principal, userName string, page paging.Request) (paging.Page[Token], error) {
	user, err := s.accountFor(ctx, by, userName, "list other users' tokens")
	if err != nil {
		return paging.Page[Token]{}, err
	}
	return paging.List(page,
		func(after int64, size int32) ([]db.DescribeTokensRow, error) {
			return s.store.Read.DescribeTokens(ctx, db.DescribeTokensParams{UserID: user.ID, After: after, PageSize: size})
		},
		func(row db.DescribeTokensRow) (int64, Token, bool) {
			return row.Token.ID, tokenOf(user.Name, row), by.mayManage(row.Token)
		})
}

// RevokeToken ends a token, and all that were made with it.
func (s *Service) RevokeToken(ctx context.Context, by *Principal, id ID) error {
	token, err := s.store.Read.TokenByID(ctx, int64(id))
	if store.IsMissing(err) || err == nil && !by.mayManage(token) {
		return by.Hide("there is no token %d", id)
	}
	if err != nil {
		return err
	}
	return s.change(ctx, func(ctx context.Context, q *db.Queries) error { return s.revoke(ctx, q, by.Actor(), token) })
}

// SignOut revokes the token whose secret the caller holds. It refuses the
// admin token, which would take along every token that was made with it.
func (s *Service) SignOut(ctx context.Context, secret string) error {
	token, err := s.store.Read.TokenByHash(ctx, hashOf(CleanSecret(secret)))
	if store.IsMissing(err) {
		return nil
	}
	if err != nil {
		return err
	}
	return s.change(ctx, func(ctx context.Context, q *db.Queries) error {
		instance, err := q.Instance(ctx)
		if err != nil {
			return err
		}
		if instance.AdminTokenID == token.ID {
			return fault.Conflict.Errorf("this is the server's admin token, which a logout does not revoke; remove it from the client's settings")
		}
		return s.revoke(ctx, q, audit.Actor{TokenID: token.ID}, token)
	})
}
