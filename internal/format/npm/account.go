package npm

import (
	"net/http"
	"time"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/units"
)

const loginLifetime = units.Duration(90 * 24 * time.Hour)

func (req *request) whoami() error {
	caller := req.repo.Caller()
	if caller.IsAnonymous() {
		return auth.ErrSignIn
	}
	httpx.JSON(req.w, http.StatusOK, map[string]string{"username": caller.Name})
	return nil
}

// browserLogin declines, on which clients ask for a name and password.
func (req *request) browserLogin() error {
	return fault.NotFound.Errorf("this registry signs in with a user name and a password or token")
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
	token, err := req.users.CreateToken(ctx, caller, repo.Place(), auth.NewToken{Name: "npm login", ExpiresIn: loginLifetime})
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
