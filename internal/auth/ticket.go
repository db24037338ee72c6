package auth

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"strings"
	"time"

	"github.com/larder-registry/larder/internal/store/db"
)

const ticketPrefix = TokenPrefix + "t."

// ticketClaims only point at rows, so revoking the token or disabling the user
// ends the ticket too.
type ticketClaims struct {
	UserID    int64
	TokenID   int64
	ExpiresAt db.Time
}

// Ticket returns a signed, short-lived stand-in for the credential that p
// showed, for protocols that exchange one before use. It is stored nowhere,
// and never outlives that credential.
func (s *Service) Ticket(p *Principal, lifetime time.Duration) (ticket string, expiresAt time.Time) {
	expiresAt = p.expiryWithin(lifetime)
	claims, _ := binary.Append(nil, binary.BigEndian, ticketClaims{p.userID, p.tokenID, db.At(expiresAt)}) // Fixed-size fields cannot fail.
	return ticketPrefix + base64.RawURLEncoding.EncodeToString(append(claims, s.sign(claims)...)), expiresAt
}

func (s *Service) redeemTicket(ctx context.Context, ticket string) (*Principal, error) {
	var claims ticketClaims
	signed, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(ticket, ticketPrefix))
	if err != nil {
		return nil, errBadCredentials
	}
	n, err := binary.Decode(signed, binary.BigEndian, &claims)
	if err != nil || !hmac.Equal(signed[n:], s.sign(signed[:n])) {
		return nil, errBadCredentials
	}
	if claims.UserID == 0 {
		return Anonymous, nil
	}
	var token db.Token
	if claims.TokenID != 0 {
		if token, err = s.store.Read.TokenByID(ctx, claims.TokenID); err != nil {
			return nil, err
		}
	}
	token.ExpiresAt = claims.ExpiresAt
	p, err := s.principalOf(ctx, claims.UserID, token)
	if err == nil {
		p.ticket = true
	}
	return p, err
}

func (s *Service) sign(claims []byte) []byte {
	mac := hmac.New(sha256.New, s.ticketKey)
	mac.Write(claims)
	return mac.Sum(nil)
}
