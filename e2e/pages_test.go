package e2e

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/larder-registry/larder/internal/auth"
)

// pageRoutes turns lines of "METHOD pattern[?query] [form]" below /ui into rows of the table of access.
func pageRoutes(who rule, lines ...string) (rows []route) {
	expand := strings.NewReplacer("/R", "/r/{namespace}/{repository}", "/N", "/namespaces/{namespace}")
	fill := strings.NewReplacer("{namespace}", "main", "{repository}", "npm", "{user}", "admin", "{name}", "larder.css")
	for _, line := range lines {
		method, rest, _ := strings.Cut(expand.Replace(line), " ")
		pattern := strings.FieldsFunc(rest, func(r rune) bool { return r == '?' || r == ' ' })[0]
		row := route{"web " + method + " /ui" + pattern, method + " /ui" + fill.Replace(rest), who, http.StatusOK, nil}
		if method == http.MethodPost {
			row.status = notTried
		}
		rows = append(rows, row)
	}
	return rows
}

// notTried is the status of a route for which only the refusals are walked. What forms do is tested with the pages.
const notTried = 0

var pages = [][]route{
	{
		{"web GET /", "GET /", unguarded, http.StatusFound, nil},
		{"web GET /ui/sign-in", "GET /ui/sign-in", unguarded, notTried, nil},
		{"web GET " + auth.LinkPath, "GET " + auth.LinkPath + "?code={secret}", unguarded, http.StatusOK, (*world).aLink},
		{"web GET " + auth.LoginPath, "GET {id}", both(signedIn, readNPM), http.StatusOK, (*world).aLoginPage},
		{"web POST " + auth.LoginPath, "POST {id} answer=approve", both(signedIn, readNPM), notTried, (*world).aLoginPage},
		{"web POST " + auth.LinkPath, "POST " + auth.LinkPath, unguarded, notTried, nil},
	},
	pageRoutes(unguarded, "GET /static/{name}", "GET /downloads.csv", "GET /search?q=ke", "GET /repositories",
		"POST /sign-in", "POST /sign-out", "POST /theme"),
	pageRoutes(orPublic(signedIn), "GET /"),
	pageRoutes(founders, "GET /repositories/new"),
	pageRoutes(signedIn, "POST /repositories/new", "GET /namespaces", "GET /account", "POST /account/password",
		"GET /tokens", "POST /tokens", "POST /tokens/revoke"),
	pageRoutes(readNPM, "GET /R", "GET /R/package?package=kept", "GET /R/file?package=kept&path=kept-1.0.0.tgz", "GET /R/setup",
		"GET /R/downloads.csv", "GET /R/packages.csv", "GET /R/versions.csv?package=kept"),
	pageRoutes(both(signedIn, readNPM), "POST /R/setup"),
	pageRoutes(manageNPM, "POST /R/test", "POST /R/purge", "POST /R/package/delete?package=kept", "POST /R/package/block?package=kept",
		"GET /R/settings", "POST /R/settings", "GET /R/rules", "POST /R/rules", "GET /R/audit",
		"GET /R/retention", "POST /R/retention", "POST /R/retention/preview", "POST /R/retention/run",
		"GET /R/trash", "POST /R/trash/restore", "GET /R/access", "POST /R/access/grant", "POST /R/access/revoke"),
	pageRoutes(ownNPM, "POST /R/settings/delete", "POST /R/trash/empty"),
	pageRoutes(inNamespace(signedIn), "GET /N", "POST /N/revoke id=1", "POST /N/restore name=npm"),
	pageRoutes(onNamespace(auth.Manager), "GET /N/audit", "POST /N/grant user=stranger&role=viewer"),
	pageRoutes(administrators, "POST /namespaces", "POST /N/quota", "GET /audit", "GET /maintenance", "POST /maintenance", "GET /users", "POST /users",
		"GET /users/{user}", "POST /users/{user}", "POST /users/{user}/password", "POST /users/{user}/link", "POST /users/{user}/delete"),
}

// founders may create a repository somewhere.
func founders(c caller, _ bool) int {
	return c.refusal(c.roleOn("") == auth.Admin || c.elsewhere, http.StatusForbidden)
}

func (w *world) aLink() {
	_, w.secret, _ = strings.Cut(field(w.must(201, "POST {api}/users/stranger/link"), "url"), "code=")
}

func (w *world) aLoginPage() {
	w.id = strings.TrimPrefix(field(w.must(200, "POST {npm}/-/v1/login {}"), "loginUrl"), w.admin.URL)
}

// signIn returns the cookie that a browser gets for a caller's credentials, if any.
func (w *world) signIn(c caller) string {
	user, secret, isBasic := (&http.Request{Header: http.Header{"Authorization": {c.authorization}}}).BasicAuth()
	if !isBasic {
		secret = strings.TrimPrefix(c.authorization, "Bearer ")
	}
	answer := w.call(caller{}, "POST /ui/sign-in "+url.Values{"user": {user}, "password": {secret}}.Encode())
	cookie, _, _ := strings.Cut(answer.Header.Get("Set-Cookie"), ";")
	if _, session, _ := strings.Cut(cookie, "="); session != "" {
		w.secrets = append(w.secrets, session)
	}
	return cookie
}

// pageVerdict applies a rule as the pages do. They know a caller only by a live session, and send a stranger to sign in.
func pageVerdict(who rule, c caller, public bool) int {
	if c.dead || c.ticket {
		c = caller{}
	}
	if refusal := who(c, public); refusal != http.StatusUnauthorized {
		return refusal
	}
	return http.StatusSeeOther
}
