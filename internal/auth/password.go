package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"net/http"
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/bcrypt"
	"golang.org/x/time/rate"

	"github.com/larder-registry/larder/internal/cache"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/names"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

const (
	minPasswordLength = 8
	maxPasswordLength = 72 // All that bcrypt reads.

	// Wrong passwords allowed at once, and then in each minute.
	guessesPerAddress = 10
	guessesPerUser    = 60

	// Guesses under ever new names pass those allowances, and must not pile up.
	maxWaitingForHash = 64

	allowanceCacheBytes = 32 << 20
)

var errThrottled = fault.Throttled.Errorf("too many wrong passwords for this user; wait a minute, or use a token")

// decoyHash makes an unknown user take as long to refuse as a known one.
var decoyHash = sync.OnceValue(func() string {
	hash, _ := bcrypt.GenerateFromPassword([]byte(rand.Text()), bcrypt.DefaultCost) // Fails only for a long password.
	return string(hash)
})

func hashPassword(password string) (string, error) {
	switch {
	case len(password) < minPasswordLength, len(password) > maxPasswordLength:
		return "", fault.Invalid.Errorf("a password must have %d to %d bytes", minPasswordLength, maxPasswordLength)
	case looksLikeToken(password):
		return "", fault.Invalid.Errorf("a password must not begin with %q, which marks tokens", TokenPrefix)
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	return string(hash), err
}

// guesser is who tries passwords for a user. The zero address stands for everyone.
type guesser struct {
	user    string
	address netip.Addr
}

// attempt includes the address so that a remembered password answers quickly
// only where the throttle for that address already applies.
type attempt struct {
	guesser
	digest [sha256.Size]byte
}

// passwordChecker hashes a right password once, and slows down wrong ones.
type passwordChecker struct {
	salt       string
	principals *cache.Cache[attempt, *Principal]
	verified   *cache.Cache[verifiedKey, struct{}]
	allowances *cache.Cache[guesser, *rate.Limiter]
	// hashers leaves half of the processors to callers with tokens.
	hashers chan struct{}
	waiting atomic.Int32
}

// verifiedKey holds the stored hash, so that it lasts until the password changes.
type verifiedKey struct {
	attempt
	hash string
}

func newPasswordChecker() *passwordChecker {
	return &passwordChecker{
		salt:       rand.Text(),
		principals: cache.New(principalCacheBytes, func(_ attempt, p *Principal) int { return 300 + 24*len(p.grants) }),
		verified:   cache.New(principalCacheBytes, func(verifiedKey, struct{}) int { return 200 }),
		allowances: cache.New(allowanceCacheBytes, func(guesser, *rate.Limiter) int { return 64 }),
		hashers:    make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2)),
	}
}

func (s *Service) signInWithPassword(r *http.Request, userName, password string) (*Principal, error) {
	name, err := names.User.Parse(userName)
	if err != nil {
		return nil, errBadCredentials
	}
	c := s.passwords
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // Without one, all callers share a throttle.
	try := attempt{guesser{name, peer.Addr()}, sha256.Sum256([]byte(c.salt + password))}
	if c.exhausted(try.guesser) {
		return nil, errThrottled
	}
	return c.principals.Get(r.Context(), try, s.epoch.Stamp(), func(ctx context.Context) (*Principal, error) {
		user, err := s.store.Read.UserByName(ctx, name)
		if err != nil && !store.IsMissing(err) {
			return nil, err
		}
		_, err = c.verified.Get(ctx, verifiedKey{try, user.PasswordHash}, 0, func(ctx context.Context) (struct{}, error) {
			return struct{}{}, c.compare(ctx, try.guesser, user.PasswordHash, password)
		})
		if err != nil {
			return nil, err
		}
		return loadPrincipal(ctx, s.store.Read, user, db.Token{})
	})
}

func (c *passwordChecker) compare(ctx context.Context, who guesser, hash, password string) error {
	defer c.waiting.Add(-1)
	if c.waiting.Add(1) > maxWaitingForHash {
		return fault.Throttled.Errorf("too many passwords are being checked; wait a minute, or use a token")
	}
	select {
	case c.hashers <- struct{}{}:
		defer func() { <-c.hashers }()
	case <-ctx.Done():
		return ctx.Err()
	}
	everyone := guesser{user: who.user}
	if c.exhausted(who) || c.exhausted(everyone) {
		return errThrottled
	}
	if hash == "" {
		hash = decoyHash()
	}
	if len(password) <= maxPasswordLength && bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) == nil {
		return nil
	}
	c.spend(ctx, who, guessesPerAddress)
	c.spend(ctx, everyone, guessesPerUser)
	return errBadCredentials
}

func (c *passwordChecker) exhausted(who guesser) bool {
	allowance, ok := c.allowances.Peek(who, 0)
	return ok && allowance.Tokens() < 1
}

func (c *passwordChecker) spend(ctx context.Context, who guesser, perMinute int) {
	// The load cannot fail, and a caller who hangs up must still pay.
	allowance, _ := c.allowances.Get(context.WithoutCancel(ctx), who, 0, func(context.Context) (*rate.Limiter, error) {
		return rate.NewLimiter(rate.Every(time.Minute/time.Duration(perMinute)), perMinute), nil
	})
	allowance.Allow()
}
