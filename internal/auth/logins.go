package auth

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/store/db"
)

// A client logs in through the browser in three steps: it gets a secret and a
// request, a user answers the request, and the client collects with the secret.
// The request is the secret's hash, and both end in their deadline, so nothing
// is stored until somebody who is signed in answers.

const loginPatience = 10 * time.Minute

// The paths, below the server's address, of the pages that take a secret or a request.
const (
	LinkPath  = "/ui/welcome"
	LoginPath = "/ui/approve"
)

var errLoginOver = fault.Forbidden.Errorf("this login has expired; start it again")

// LinkURL returns the page at which a sign-in link is used.
func LinkURL(server string, link Pass) string { return server + LinkPath + "?code=" + link.Secret }

// BeginLogin returns the secret that a client keeps, and the request that its user takes to [LoginPath].
func BeginLogin() (secret, request string) {
	deadline := time.Now().Add(loginPatience).Unix()
	secret = fmt.Sprintf("%s.%d", newSecret(), deadline)
	return secret, fmt.Sprintf("%x.%d", hashOf(secret), deadline)
}

func cutDeadline(text string) (rest string, deadline time.Time, _ error) {
	rest, digits, _ := strings.Cut(text, ".")
	seconds, err := strconv.ParseInt(digits, 10, 64)
	deadline = time.Unix(seconds, 0)
	// Twice the patience allows for another node's clock.
	if left := time.Until(deadline); err != nil || left <= 0 || left > 2*loginPatience {
		return "", time.Time{}, errLoginOver
	}
	return rest, deadline, nil
}

func parseLogin(request string) (hash []byte, deadline time.Time, _ error) {
	digits, deadline, err := cutDeadline(request)
	if err != nil {
		return nil, deadline, err
	}
	if hash, err = hex.DecodeString(digits); err != nil || len(hash) != sha256.Size {
		return nil, deadline, fault.Invalid.Errorf("this is not the whole address that the client printed")
	}
	return hash, deadline, nil
}

// CheckLogin fails for a request that can no longer be answered.
func CheckLogin(request string) error {
	_, _, err := parseLogin(request)
	return err
}

// AnswerLogin lets the client behind a request act as the caller at a place, or turns it away.
func (s *Service) AnswerLogin(ctx context.Context, by *Principal, request string, at Place, approved bool) error {
	if !by.inSession {
		return ErrSignIn
	}
	hash, deadline, err := parseLogin(request)
	if err != nil {
		return err
	}
	row := by.pass(hash, refusalPass, by.expiryWithin(time.Until(deadline)))
	if approved {
		if _, err := by.scope.narrowTo(scope{place: at}); err != nil {
			return err
		}
		row.Purpose, row.NamespaceID, row.RepositoryID = string(approvalPass), at.NamespaceID, at.RepositoryID
	}
	return s.store.Write(ctx, func(ctx context.Context, q *db.Queries) error { return keepPass(ctx, q, row) })
}

// CollectLogin makes the token of an approved login, once. It returns one
// without a secret while nobody has answered, and fails with [fault.Forbidden]
// after a refusal or the deadline.
func (s *Service) CollectLogin(ctx context.Context, secret string, spec NewToken) (Token, error) {
	if _, _, err := cutDeadline(secret); err != nil {
		return Token{}, err
	}
	pass, err := s.findPass(ctx, secret)
	if purpose(pass.Purpose) == refusalPass {
		return Token{}, fault.Forbidden.Errorf("the login was refused in the browser")
	}
	if err != nil || purpose(pass.Purpose) != approvalPass {
		return Token{}, err
	}
	by, err := s.holderOf(ctx, pass)
	if err != nil {
		return Token{}, err
	}
	if spent, err := s.spendPass(ctx, pass.Hash); err != nil || !spent {
		return Token{}, err
	}
	return s.CreateToken(ctx, by, Place{pass.NamespaceID, pass.RepositoryID}, spec)
}
