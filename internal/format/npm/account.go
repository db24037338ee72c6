package npm

import (
	"net/http"
	"net/url"
	"time"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/units"
)

var loginToken = auth.NewToken{Name: "npm login", ExpiresIn: units.Duration(90 * 24 * time.Hour)}

func (req *request) whoami() error {
	caller := req.repo.Caller()
	if caller.IsAnonymous() {
		return auth.ErrSignIn
	}
	httpx.JSON(req.w, http.StatusOK, map[string]string{"username": caller.Name})
	return nil
}

// browserLogin says nothing of the repository, which the caller may not know yet.
func (req *request) browserLogin() error {
	secret, request := auth.BeginLogin()
	server, at := req.reg.BaseURL(req.r), req.address
	question := url.Values{"namespace": {at.Namespace}, "repository": {at.Repository}, "request": {request}}
	httpx.JSON(req.w, http.StatusOK, map[string]string{
		"loginUrl": server + auth.LoginPath + "?" + question.Encode(),
		"doneUrl":  server + "/" + url.PathEscape(at.Namespace) + "/npm/" + url.PathEscape(at.Repository) + "/-/v1/done/" + secret,
	})
	return nil
}

// awaitLogin answers the client that polls while its user is in the browser.
func (req *request) awaitLogin() error {
	token, err := req.users.CollectLogin(req.r.Context(), req.args[0], loginToken)
	if err != nil {
		return err
	}
	req.w.Header().Set("Cache-Control", "no-store")
	if token.Secret == "" {
		req.w.Header().Set("Retry-After", "1")
		httpx.JSON(req.w, http.StatusAccepted, struct{}{})
	} else {
		httpx.JSON(req.w, http.StatusOK, map[string]string{"token": token.Secret})
	}
	return nil
}

// login trades a password for a token that reaches only this repository.
func (req *request) login() error {
	ctx := req.r.Context()
	form, err := httpx.ReadJSON[struct {
		Name     string `json:"name"`
		Password string `json:"password"`
	}](req.r, req.reg.Limits.Request)
	if err != nil {
		return err
	}
	caller, err := req.users.SignIn(req.r, form.Name, form.Password)
	if err != nil {
		return err
	}
	repo, err := req.reg.Open(ctx, caller, req.address)
	if err != nil {
		return err
	}
	token, err := req.users.CreateToken(ctx, caller, repo.Place(), loginToken)
	if err != nil {
		return err
	}
	httpx.JSON(req.w, http.StatusCreated, struct {
		OK    bool   `json:"ok"`
		Token string `json:"token"`
	}{true, token.Secret})
	return nil
}

func (req *request) logout() error {
	return req.done(http.StatusOK, req.users.SignOut(req.r.Context(), req.args[0]))
}
