package web

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/registry"
)

func (v *visit) users() error {
	list, err := v.Auth.Users(v.ctx, v.caller, v.page())
	if err != nil {
		return err
	}
	return show(v, "users", "Users", list)
}

func (v *visit) createUser() error {
	spec := auth.NewUser{Name: v.text("name"), Password: v.r.PostForm.Get("password"), Administrator: v.ticked("administrator")}
	user, err := v.Auth.CreateUser(v.ctx, v.caller, spec)
	return v.done(err, v.link("/users/"+url.PathEscape(user.Name)), "Created %s. Give them a role in a namespace or a repository next.", user.Name)
}

type userPage struct {
	auth.User
	// Own is set on the caller's account page, as opposed to an administrator's view.
	Own bool
	// Link is set on the answer that made it, and never again.
	Link snippet
}

func (v *visit) user() error { return v.showUser("") }

func (v *visit) showUser(link string) error {
	name := v.r.PathValue("user")
	user, err := v.Auth.User(v.ctx, v.caller, name)
	if err != nil {
		return err
	}
	return show(v, "user", user.Name, userPage{user, name == "", snippet{Text: link}})
}

func (v *visit) saveUser() error {
	change := auth.UserChange{Administrator: new(v.ticked("administrator")), Disabled: new(v.ticked("disabled"))}
	user, err := v.Auth.UpdateUser(v.ctx, v.caller, v.r.PathValue("user"), change)
	return v.done(err, v.here(), "Saved %s.", user.Name)
}

// setPassword ends all the user's sessions, and gives the browser that asked a new one.
func (v *visit) setPassword() error {
	password := v.r.PostForm.Get("password")
	if password != v.r.PostForm.Get("again") {
		return fault.Invalid.Errorf("the two new passwords differ")
	}
	change := auth.UserChange{Password: &password, CurrentPassword: v.r.PostForm.Get("current_password")}
	user, err := v.Auth.UpdateUser(v.ctx, v.caller, v.r.PathValue("user"), change)
	if err == nil && user.Name == v.caller.Name {
		// If this is throttled the password has still changed, and they sign in by hand.
		if caller, refusal := v.Auth.SignIn(v.r, user.Name, password); refusal == nil {
			err = v.startSession(caller)
		}
	}
	return v.done(err, v.here(), "Set the password of %s, and signed their other browsers out.", user.Name)
}

func (v *visit) createLink() error {
	link, err := v.Auth.NewLink(v.ctx, v.caller, v.r.PathValue("user"))
	if err != nil {
		return err
	}
	return v.showUser(auth.LinkURL(v.Registry.BaseURL(v.r), link))
}

func (v *visit) deleteUser() error {
	name := v.r.PathValue("user")
	return v.done(v.Auth.DeleteUser(v.ctx, v.caller, name), v.link("/users"), "Deleted %s.", name)
}

type tokensPage struct {
	paging.Page[auth.Token]
	// Secret is set on the answer that made it, and never again.
	Secret snippet
	Places []string
}

// metricsPlace cannot be a namespace's name.
const metricsPlace = "/metrics"

func (v *visit) tokens() error { return v.showTokens("") }

func (v *visit) showTokens(secret string) error {
	list, err := v.Auth.Tokens(v.ctx, v.caller, v.text("user"), v.page())
	if err != nil {
		return err
	}
	repositories, err := v.readable(registry.ByName)
	if err != nil {
		return err
	}
	p, last := tokensPage{list, snippet{Text: secret}, []string{"=Everything that its owner does"}}, ""
	for _, repo := range repositories {
		if repo.Namespace != last {
			p.Places, last = append(p.Places, repo.Namespace+"=All of "+repo.Namespace), repo.Namespace
		}
		p.Places = append(p.Places, repo.Namespace+"/"+repo.Name)
	}
	if v.caller.IsAdministrator() {
		p.Places = append(p.Places, metricsPlace+"=Only the metrics")
	}
	return show(v, "tokens", "Tokens", p)
}

func (v *visit) readToken(spec *auth.NewToken) error {
	return cmp.Or(v.parse("role", "Role", &spec.Role), v.parse("expires_in", "Expires", &spec.ExpiresIn))
}

func (v *visit) createToken() error {
	spec := auth.NewToken{Name: v.text("name"), User: v.text("user")}
	if err := v.readToken(&spec); err != nil {
		return err
	}
	if place := v.text("place"); place == metricsPlace {
		spec.Narrowing = auth.Narrowing{MetricsOnly: true}
	} else {
		spec.Namespace, spec.Repository, _ = strings.Cut(place, "/")
	}
	at, err := v.Registry.Place(v.ctx, v.caller, spec.Namespace, spec.Repository)
	if err != nil {
		return err
	}
	token, err := v.Auth.CreateToken(v.ctx, v.caller, at, spec)
	if err != nil {
		return err
	}
	clear(v.r.PostForm) // The form is for the next one.
	return v.showTokens(token.Secret)
}

func (v *visit) revokeToken() error {
	var id auth.ID
	if err := v.parse("id", "Token", &id); err != nil {
		return err
	}
	return v.done(v.Auth.RevokeToken(v.ctx, v.caller, id), v.here("id", ""), "Revoked the token.")
}
