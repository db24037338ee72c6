package upstream

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/larder-registry/larder/internal/cache"
	"github.com/larder-registry/larder/internal/fault"
)

const (
	tokenCacheBytes = 4 << 20
	maxTokenAnswer  = 1 << 20
	// usualTokenLife applies when a token server names none, as its specification says.
	usualTokenLife = 60 * time.Second
)

// Credentials sign in to an upstream: a name and password, or a token.
type Credentials struct {
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`
	Token    string `json:"token,omitempty"`
}

func (c Credentials) header() string {
	if c.Token != "" {
		return "Bearer " + c.Token
	}
	return c.basic()
}

// basic is what a token server takes. It takes a personal token as the password.
func (c Credentials) basic() string {
	if c == (Credentials{}) {
		return ""
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(cmp.Or(c.Username, "token")+":"+cmp.Or(c.Password, c.Token)))
}

// signIn sends credentials up front, or trades them for tokens once an
// upstream has named its token server.
type signIn struct {
	client      *Client
	base        *url.URL
	credentials Credentials
	realm       atomic.Pointer[url.URL]
	tokens      *cache.Cache[string, token]
}

type token struct {
	header    string
	expiresAt time.Time
}

func newSignIn(client *Client, base *url.URL, credentials Credentials) *signIn {
	return &signIn{
		client: client, base: base, credentials: credentials,
		tokens: cache.New(tokenCacheBytes, func(scope string, t token) int { return len(scope) + len(t.header) }),
	}
}

func (s *signIn) exchange(ctx context.Context, call call, scope string) (*http.Response, error) {
	for challenged := false; ; challenged = true {
		var err error
		if call.authorization, err = s.authorization(ctx, scope); err != nil {
			return nil, err
		}
		response, err := s.client.exchange(ctx, call)
		if err != nil || challenged || !s.takeChallenge(response) {
			return response, err
		}
		dismiss(response)
		s.tokens.Forget(scope, func(t token) bool { return t.header == call.authorization })
	}
}

// takeChallenge notes the token server that a 401 names. Only the upstream
// itself may name one, not a host that it redirected to.
func (s *signIn) takeChallenge(response *http.Response) bool {
	if response.StatusCode != http.StatusUnauthorized || !sameOrigin(response.Request.URL, s.base) {
		return false
	}
	for _, parameters := range bearerChallenges(response.Header.Values("WWW-Authenticate")) {
		if realm, err := url.Parse(parameters["realm"]); err == nil && realm.Host != "" {
			s.realm.Store(withQuery(realm, "service", parameters["service"]))
			return true
		}
	}
	return false
}

func withQuery(address *url.URL, name, value string) *url.URL {
	changed, query := *address, address.Query()
	if value != "" {
		query.Set(name, value)
	}
	changed.RawQuery = query.Encode()
	return &changed
}

func (s *signIn) authorization(ctx context.Context, scope string) (string, error) {
	realm := s.realm.Load()
	if realm == nil {
		return s.credentials.header(), nil
	}
	s.tokens.Forget(scope, func(t token) bool { return time.Now().After(t.expiresAt) })
	t, err := s.tokens.Get(ctx, scope, 0, func(ctx context.Context) (token, error) {
		return s.fetchToken(ctx, withQuery(realm, "scope", scope))
	})
	return t.header, err
}

func (s *signIn) fetchToken(ctx context.Context, realm *url.URL) (token, error) {
	basic := s.credentials.basic()
	if basic != "" && realm.Scheme != "https" && !sameOrigin(realm, s.base) {
		return token{}, errors.New("it names a token server on another host without HTTPS, which is not given the credentials")
	}
	response, err := s.client.exchange(ctx, call{method: http.MethodGet, url: realm, header: http.Header{}, authorization: basic, trusted: realm})
	if err != nil {
		return token{}, fmt.Errorf("its token server: %w", err)
	}
	if basic == "" && realm.Query().Has("scope") && isDenial(response) {
		dismiss(response)
		return token{}, &refusal{kind: fault.NotFound, cause: ErrMaybeAbsent}
	}
	if r, refused := errors.AsType[*refusal](judge(response, Request{})); refused {
		if r.kind == fault.NotFound {
			r.kind = fault.BadGateway // It is the token that is missing, not the content.
		}
		r.reason = "its token server: " + r.reason
		return token{}, r
	}
	defer response.Body.Close()

	var answer struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
		ExpiresIn   int32  `json:"expires_in"`
	}
	err = json.UnmarshalRead(io.LimitReader(response.Body, maxTokenAnswer), &answer)
	secret := cmp.Or(answer.Token, answer.AccessToken)
	if err != nil || secret == "" {
		return token{}, errors.New("its token server sent no token")
	}
	life := cmp.Or(time.Duration(answer.ExpiresIn)*time.Second, usualTokenLife)
	return token{"Bearer " + secret, time.Now().Add(life * 9 / 10)}, nil
}

// isDenial tells a registry's own 403 from a firewall's. GitHub's token server
// answers so about a name that does not exist.
func isDenial(response *http.Response) bool {
	var answer struct {
		Errors []struct {
			Code string `json:"code"`
		} `json:"errors"`
	}
	return response.StatusCode == http.StatusForbidden && json.UnmarshalRead(io.LimitReader(response.Body, maxTokenAnswer), &answer) == nil &&
		len(answer.Errors) > 0 && answer.Errors[0].Code == "DENIED"
}
