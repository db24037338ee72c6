package oci

import (
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/httpx"
)

const (
	tokenRoute     = "token"
	ticketLifetime = 15 * time.Minute
	versionHeader  = "Docker-Distribution-Api-Version"
	apiVersion     = "registry/2.0"
)

// challenge sends the client to the token route. Clients cache tickets by the
// scope, though what a ticket may do depends only on who its holder is.
func (req *request) challenge() {
	challenge := `Bearer realm=` + strconv.Quote(req.reg.BaseURL(req.r)+"/v2/"+tokenRoute) + `,service="larder"`
	if req.image.name != "" {
		actions := "pull,push"
		if httpx.IsRead(req.r) {
			actions = "pull"
		}
		challenge += ",scope=" + strconv.QuoteToASCII("repository:"+req.image.String()+":"+actions)
	}
	req.w.Header().Set("WWW-Authenticate", challenge)
	req.w.Header().Set(versionHeader, apiVersion)
}

// challenged returns a caller who has shown something, if only an anonymous
// ticket. A client that is not challenged never sends the login that it has.
func (req *request) challenged() (*auth.Principal, error) {
	if req.r.Header.Get("Authorization") == "" {
		return nil, auth.ErrSignIn
	}
	return req.users.Authenticate(req.r)
}

func (req *request) ping() error {
	if _, err := req.challenged(); err != nil {
		return err
	}
	req.w.Header().Set(versionHeader, apiVersion)
	httpx.JSON(req.w, http.StatusOK, struct{}{})
	return nil
}

func (req *request) getToken() error {
	caller, err := req.users.Authenticate(req.r)
	if err != nil {
		return err
	}
	req.grant(caller, req.r.URL.Query()["scope"])
	return nil
}

// postToken serves the OAuth 2 form, which containerd and Helm try first.
func (req *request) postToken() error {
	body, err := io.ReadAll(req.reg.Limits.Request.Reader(req.r.Body))
	if err != nil {
		return err
	}
	form, err := url.ParseQuery(string(body))
	var caller *auth.Principal
	switch grant := form.Get("grant_type"); {
	case err == nil && grant == "password":
		caller, err = req.users.SignIn(req.r, form.Get("username"), form.Get("password"))
	case err == nil && grant == "refresh_token":
		caller, err = req.users.SignIn(req.r, "", form.Get("refresh_token"))
	default:
		err = fault.Invalid.Errorf("the body must be a form whose grant_type is password or refresh_token")
	}
	if err == nil {
		req.grant(caller, form["scope"])
	}
	return err
}

func (req *request) grant(caller *auth.Principal, scopes []string) {
	now := time.Now()
	ticket, expiresAt := req.users.Ticket(caller, ticketLifetime)
	ticket += pushMarks(scopes)
	req.w.Header().Set("Cache-Control", "no-store")
	httpx.JSON(req.w, http.StatusOK, struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
		ExpiresIn   int64  `json:"expires_in"`
		IssuedAt    string `json:"issued_at"`
	}{ticket, ticket, int64(expiresAt.Sub(now).Seconds()), now.UTC().Format(time.RFC3339)})
}
