package e2e

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"time"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/auth"
)

// A caller is one way of coming to the server, and what the manual says that it is worth in the namespace "main".
type caller struct {
	name, authorization string
	// cookie is a browser's session with the same credentials.
	cookie string
	// role applies to the whole namespace, or to one repository if only is set.
	role auth.Role
	only string
	// elsewhere is set for an admin of another namespace.
	elsewhere bool
	// An administrator is one of the instance. A dead credential is wrong or has ended.
	administrator, metrics, ticket, dead bool
}

func (c caller) anonymous() bool { return c.authorization == "" }

func (c caller) roleOn(repository string) auth.Role {
	if c.only != "" && c.only != repository {
		return auth.NoRole
	}
	return c.role
}

func (w *world) token(by apptest.Client, settings string, args ...any) auth.Token {
	token := apptest.Decode[auth.Token](by.API(http.MethodPost, "/tokens", `{"name":"test"`+settings+`}`, args...).Want(http.StatusCreated))
	w.secrets = append(w.secrets, token.Secret)
	return token
}

func (w *world) makeCallers() []caller {
	admin := w.admin
	bearer := func(settings string) string { return "Bearer " + w.token(admin, settings).Secret }
	user := func(name, namespace, grant string) string {
		admin.API(http.MethodPost, "/users", `{"name":%q}`, name).Want(http.StatusCreated)
		if grant != "" {
			admin.API(http.MethodPost, "/namespaces/"+namespace+"/grants", `{"user":%q,%s}`, name, grant).Want(http.StatusCreated)
		}
		return bearer(fmt.Sprintf(`,"user":%q`, name))
	}
	basic := func(name, secret string) string {
		encoded := base64.StdEncoding.EncodeToString([]byte(name + ":" + secret))
		w.secrets = append(w.secrets, secret, encoded)
		return "Basic " + encoded
	}
	ticket := func(token string) string {
		answer := apptest.Decode[struct {
			Token string `json:"token"`
		}](admin.As(token).Get("/v2/token").Want(http.StatusOK))
		w.secrets = append(w.secrets, answer.Token)
		return "Bearer " + answer.Token
	}

	expired, revoked := w.token(admin, `,"expires_in":"1ms"`), w.token(admin, "")
	child := w.token(admin.As(revoked.Secret), "")
	callers := []caller{
		{name: "no credentials"},
		{name: "a wrong token", authorization: basic("admin", auth.TokenPrefix+"wrongwrongwrongwrongwrongwr"), dead: true},
		{name: "an expired token", authorization: "Bearer " + expired.Secret, dead: true},
		{name: "a revoked token", authorization: "Bearer " + revoked.Secret, dead: true},
		{name: "a token made with a revoked one", authorization: "Bearer " + child.Secret, dead: true},
		{name: "a ticket for a revoked token", authorization: ticket(revoked.Secret), dead: true},
		{name: "a disabled user", authorization: user("disabled", "main", `"role":"admin"`), dead: true},

		{name: "no role", authorization: user("stranger", "", "")},
		{name: "another namespace's admin", authorization: user("neighbour", "other", `"role":"admin"`), elsewhere: true},
		{name: "one repository's admin", authorization: user("tenant", "main", `"role":"admin","repository":"maven"`), role: auth.Admin, only: "maven"},
		{name: "a viewer", authorization: user("viewer", "main", `"role":"viewer"`), role: auth.Viewer},
		{name: "a contributor", authorization: user("contributor", "main", `"role":"contributor"`), role: auth.Contributor},
		{name: "a contributor's password", authorization: basic("contributor", password), role: auth.Contributor},
		{name: "a manager", authorization: user("manager", "main", `"role":"manager"`), role: auth.Manager},
		{name: "the namespace's admin", authorization: user("owner", "main", `"role":"admin"`), role: auth.Admin},

		{name: "an administrator", authorization: bearer(""), role: auth.Admin, administrator: true},
		{name: "an administrator's ticket", authorization: ticket(admin.Token), role: auth.Admin, ticket: true},
		{name: "a token narrowed to another namespace", authorization: bearer(`,"namespace":"other"`), elsewhere: true},
		{name: "a token narrowed to the namespace", authorization: bearer(`,"namespace":"main"`), role: auth.Admin},
		{name: "a token narrowed to a repository", authorization: bearer(`,"namespace":"main","repository":"npm"`), role: auth.Admin, only: "npm"},
		{name: "a token narrowed to viewing", authorization: bearer(`,"role":"viewer"`), role: auth.Viewer},
		{name: "a token narrowed to metrics", authorization: bearer(`,"metrics_only":true`), metrics: true},
	}
	admin.API(http.MethodPatch, "/users/contributor", `{"password":%q}`, password).Want(http.StatusOK)
	for i, c := range callers { // What is about to end is then cached, too.
		callers[i].cookie = w.signIn(c)
	}
	admin.API(http.MethodPatch, "/users/disabled", `{"disabled":true}`).Want(http.StatusOK)
	admin.API(http.MethodDelete, fmt.Sprintf("/tokens/%d", revoked.ID), "").Want(http.StatusNoContent)
	time.Sleep(2 * time.Millisecond)
	return callers
}

// A rule returns the status that refuses a caller, or allowed.
type rule func(c caller, public bool) int

const allowed = 0

// refusal is 401 for a caller whom nobody knows.
func (c caller) refusal(unless bool, status int) int {
	switch {
	case c.dead, c.anonymous() && !unless:
		return http.StatusUnauthorized
	case unless:
		return allowed
	}
	return status
}

func unguarded(caller, bool) int { return allowed }

func anyone(c caller, _ bool) int { return c.refusal(true, 0) }

func signedIn(c caller, _ bool) int { return c.refusal(!c.anonymous(), 0) }

func administrators(c caller, _ bool) int { return c.refusal(c.administrator, http.StatusForbidden) }

func scrapers(c caller, _ bool) int {
	return c.refusal(c.administrator || c.metrics, http.StatusForbidden)
}

// hidden is for what only its owner and administrators know of.
func hidden(c caller, _ bool) int { return c.refusal(c.administrator, http.StatusNotFound) }

func on(repository string, need auth.Role) rule {
	return func(c caller, public bool) int {
		if public || c.roleOn(repository) >= auth.Viewer {
			return c.refusal(max(c.roleOn(repository), auth.Viewer) >= need, http.StatusForbidden)
		}
		return c.refusal(false, http.StatusNotFound)
	}
}

// inNamespace hides the namespace from those without a role anywhere in it, and applies a rule to the others.
func inNamespace(then rule) rule {
	return func(c caller, public bool) int {
		if c.role == auth.NoRole {
			return c.refusal(false, http.StatusNotFound)
		}
		return then(c, public)
	}
}

func onNamespace(need auth.Role) rule {
	return inNamespace(func(c caller, _ bool) int { return c.refusal(c.roleOn("") >= need, http.StatusForbidden) })
}

// orPublic lets anyone in once there are public repositories.
func orPublic(otherwise rule) rule {
	return func(c caller, public bool) int {
		if public {
			return anyone(c, public)
		}
		return otherwise(c, public)
	}
}

func both(first, second rule) rule {
	return func(c caller, public bool) int { return cmp.Or(first(c, public), second(c, public)) }
}

func neverPublic(private rule) rule { return func(c caller, _ bool) int { return private(c, false) } }
