package web

import (
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/registry"
)

const themeLifetime = 365 * 24 * time.Hour

// next is the page to go on to. It is never on another site, nor outside the pages.
func (v *visit) next() string {
	to, err := url.Parse(v.text("next"))
	if err != nil || to.Scheme != "" || to.Host != "" || !strings.HasPrefix(path.Clean(to.Path), v.root+"/") {
		return v.link("/")
	}
	return (&url.URL{Path: path.Clean(to.Path), RawQuery: to.RawQuery}).String()
}

func (v *visit) signInForm() error {
	if !v.caller.IsAnonymous() && v.refusal == nil {
		return v.redirect(v.next())
	}
	return show(v, "sign-in", "Sign in", struct{}{})
}

func (v *visit) signIn() error {
	caller, err := v.Auth.SignIn(v.r, v.text("user"), v.r.PostForm.Get("password"))
	if err == nil {
		err = v.startSession(caller)
	}
	if err != nil {
		return err
	}
	return v.redirect(v.next())
}

// startSession replaces the browser's session, if it has one.
func (v *visit) startSession(caller *auth.Principal) error {
	session, err := v.Auth.StartSession(v.ctx, caller)
	if err == nil {
		err = v.endSession()
	}
	if err == nil {
		v.setCookie(sessionCookie, session.Secret, session.ExpiresAt)
	}
	return err
}

func (v *visit) endSession() error {
	if v.caller.IsAnonymous() {
		return nil
	}
	return v.Auth.EndSession(v.ctx, v.cookie(sessionCookie))
}

func (v *visit) signOut() error {
	if err := v.endSession(); err != nil {
		return err
	}
	v.setCookie(sessionCookie, "", time.Time{})
	return v.done(nil, v.link("/sign-in"), "You are signed out.")
}

// welcome leaves the link unused, since chat programs and mail filters open links too.
func (v *visit) welcome() error {
	user, err := v.Auth.LinkHolder(v.ctx, v.text("code"))
	if err != nil {
		v.refuse(err)
	}
	return show(v, "welcome", "Welcome", user)
}

func (v *visit) useLink() error {
	caller, err := v.Auth.UseLink(v.ctx, v.text("code"))
	if err == nil {
		err = v.startSession(caller)
	}
	if err != nil {
		return err
	}
	return v.redirect(v.link("/"))
}

// loginQuestion is a client's request to act as the caller in one repository.
type loginQuestion struct {
	registry.Address
	Role   auth.Role
	Answer string
}

func (v *visit) loginRepository() (*registry.Reader, error) {
	if err := auth.CheckLogin(v.text("request")); err != nil {
		return nil, err
	}
	return v.Registry.Open(v.ctx, v.caller, registry.Address{Namespace: v.text("namespace"), Repository: v.text("repository")})
}

func (v *visit) loginRequest() error {
	repo, err := v.loginRepository()
	if err != nil {
		return err
	}
	return show(v, "approve", "Approve a login", loginQuestion{Address: repo.Address(), Role: repo.Role()})
}

func (v *visit) answerLogin() error {
	repo, err := v.loginRepository()
	if err != nil {
		return err
	}
	answer := "refuse"
	if v.r.PostForm.Get("answer") == "approve" {
		answer = "approve"
	}
	if err := v.Auth.AnswerLogin(v.ctx, v.caller, v.text("request"), repo.Place(), answer == "approve"); err != nil {
		return err
	}
	return show(v, "approve", "Approve a login", loginQuestion{Address: repo.Address(), Answer: answer})
}

func (v *visit) chooseTheme() error {
	theme := map[string]string{"light": "light", "dark": "dark"}[v.text("theme")]
	v.setCookie(themeCookie, theme, time.Now().Add(themeLifetime))
	return v.redirect(v.next())
}
