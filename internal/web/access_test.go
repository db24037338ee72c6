package web_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/web"
)

// The callers, each of whom may do all that those before may.
const (
	nobody = iota
	outsider
	viewer
	contributor
	manager
	admin
	administrator
)

// least says who may use each route in a private repository of main. It is kept
// apart from the routes' own needs, so that a change of either shows here.
var least = map[int]string{
	nobody:   `GET /static/{name}, GET /downloads.csv, GET /search, GET /repositories, POST /theme`,
	outsider: `GET /, GET /namespaces, GET /account, GET /tokens, POST /tokens`,
	viewer:   `GET R, GET R/package, GET R/file, GET R/downloads.csv, GET R/packages.csv, GET R/versions.csv, GET R/setup, POST R/setup, GET N`,
	manager: `POST R/test, POST R/purge, POST R/package/delete, POST R/package/block, GET R/settings, POST R/settings, GET R/rules, POST R/rules,
		GET R/retention, POST R/retention, POST R/retention/preview, POST R/retention/run, GET R/trash, POST R/trash/restore,
		GET R/access, POST R/access/grant, POST R/access/revoke, GET R/audit, POST N/grant, POST N/revoke, GET N/audit`,
	admin: `GET /repositories/new, POST /repositories/new, POST R/settings/delete, POST R/trash/empty, POST N/restore`,
	administrator: `POST /namespaces, POST N/quota, GET /users, POST /users, GET /users/{user}, POST /users/{user}, POST /users/{user}/password,
		POST /users/{user}/link, POST /users/{user}/delete, GET /audit, GET /maintenance, POST /maintenance, POST /tokens/revoke`,
}

// ofSessions are the routes that begin and end them, which have tests of their own.
const ofSessions = "GET /sign-in, POST /sign-in, POST /sign-out, GET /welcome, POST /welcome, GET /approve, POST /approve, POST /account/password"

func lists(list, route string) bool {
	return strings.Contains(", "+strings.Join(strings.Fields(list), " ")+",", ", "+route+",")
}

// stock makes what an action is to work on, and returns a form with which it succeeds.
func stock(node *apptest.Node, route string) (repository string, form []string) {
	const repositories = "/namespaces/main/repositories"
	made := func(path, body string) apptest.Response {
		return node.API(http.MethodPost, path, "%s", body).Want(http.StatusCreated)
	}
	form = []string{
		"package", "jam", "version", "1.0.0", "path", "jam-1.0.0.tgz", "name", "fresh", "role", "viewer", "task", "verify", "password", password, "again", password,
	}
	switch {
	case route == "POST R/test", route == "POST R/purge":
		return "cache", form
	case route == "POST R/settings/delete":
		made(repositories, `{"name":"spare","format":"npm"}`)
		return "spare", form
	case route == "POST N/restore":
		form = append(form, "repository", "spare")
	case strings.HasPrefix(route, "POST R/package/"), route == "POST R/trash/restore":
		form[1] = "honey"
	case strings.HasSuffix(route, "/grant"):
		form = append(form, "user", "guest")
	case route == "POST /tokens/revoke":
		form = append(form, "id", apptest.Decode[auth.Token](made("/tokens", `{"name":"t"}`)).ID.String())
	case strings.HasSuffix(route, "/revoke"):
		form = append(form, "id", apptest.Decode[auth.Grant](made("/namespaces/main/grants", `{"user":"guest","role":"viewer"}`)).ID.String())
	}
	return "npm", form
}

func TestEveryRouteTakesItsRole(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		upstream := apptest.NewUpstream(t)
		node.API(http.MethodPost, "/namespaces/main/repositories", `{"name":"cache","format":"npm","kind":"remote","remote":{"url":%q}}`, upstream.URL).Want(http.StatusCreated)
		node.PublishNPM("jam", "1.0.0")
		node.PublishNPM("honey", "1.0.0")
		node.User("guest", auth.NoRole)
		callers := []visitor{stranger(node)}
		for role := range auth.Admin + 1 {
			callers = append(callers, signIn(node, "", node.User("a-"+role.String(), role).Token))
		}
		callers = append(callers, signIn(node, "", apptest.AdminToken))
		node.API(http.MethodPost, "/namespaces", `{"name":"other"}`).Want(http.StatusCreated)
		node.API(http.MethodPost, "/namespaces/other/grants", `{"user":"a-","role":"admin"}`).Want(http.StatusCreated)

		short := strings.NewReplacer("/r/{namespace}/{repository}", "R", "/namespaces/{namespace}", "N")
		for _, route := range web.Routes {
			name, need := route.Method+" "+short.Replace(route.Path), -1
			for who, list := range least {
				if lists(list, name) {
					need = who
				}
			}
			if need < 0 {
				assert.True(t, lists(ofSessions, name), "nothing says who may %s", name)
				continue
			}
			walk(t, node, route, name, callers, need)
		}
	}, "--upstream-allow=127.0.0.1")
}

func walk(t *testing.T, node *apptest.Node, route web.Route, name string, callers []visitor, need int) {
	repository, form := stock(node, name)
	path := strings.NewReplacer("{namespace}", "main", "{repository}", repository, "{user}", "guest", "{name}", "larder.css").Replace(route.Path)
	send := func(v visitor) apptest.Response {
		if route.Method == http.MethodGet {
			return v.get(path + "?namespace=main&q=j&package=jam&path=jam-1.0.0.tgz")
		}
		return v.post(path+"?namespace=main", form...)
	}
	lastDeed := node.API(http.MethodGet, "/audit?limit=1", "").Body
	for who, v := range callers[:need] {
		switch answer := send(v); {
		case who == nobody:
			assert.Contains(t, answer.Header.Get("Location"), "/ui/sign-in", name)
		case who == outsider && name == "GET /repositories/new": // For their own namespace.
		default:
			assert.Contains(t, []int{http.StatusForbidden, http.StatusNotFound}, answer.Status, "%s as %d", name, who)
		}
	}
	require.Equal(t, string(lastDeed), string(node.API(http.MethodGet, "/audit?limit=1", "").Body), "a refusal of %s changed something", name)

	answer := send(callers[need])
	assert.Contains(t, []int{http.StatusOK, http.StatusSeeOther}, answer.Status, "%s: %s", name, answer.Body)
	assert.NotContains(t, answer.Header.Get("Location"), "sign-in", name)
	if need <= outsider {
		assert.NotContains(t, string(answer.Body), "main/npm", name)
	}
	assert.Contains(t, answer.Header.Get("Content-Security-Policy"), "default-src 'none'", name)
}

func TestStrangersBrowseOnlyWhatIsPublic(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "")
	node.Do(http.MethodPut, "/main/maven/maven/org/secret-jam/1/secret-jam-1.jar", []byte("jar")).Want(http.StatusCreated)
	node.Get(apptest.NPM + node.PublishNPM("jam", "1.0.0").TarballPath()).Want(http.StatusOK)
	node.Configure("npm", `{"visibility":"public"}`)
	node.Repository("npm")

	v := stranger(node)
	for _, path := range []string{"/", "/repositories", "/search?q=jam", npmPages, npmPages + "/package?package=jam", npmPages + "/setup"} {
		page := string(v.get(path).Want(http.StatusOK, "main/npm").Body)
		assert.NotRegexp(t, `secret-jam|main/maven|Delete|YOUR_TOKEN`, page, path)
	}
	for _, path := range []string{"/r/main/maven", "/r/main/absent", npmPages + "/settings"} {
		v.get(path).Want(http.StatusSeeOther)
	}
	v.post(npmPages + "/setup").Want(http.StatusSeeOther)
}
