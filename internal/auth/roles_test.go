package auth_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/rig"
)

func TestEachActionTakesItsRole(t *testing.T) {
	t.Parallel()
	const api, instance = "/api/v1", auth.Admin + 1
	p := rig.NPMPackage{Name: "a", Version: "1.0.0"}
	actions := []struct {
		need               auth.Role
		method, path, body string
	}{
		{auth.Contributor, "PUT", apptest.NPM + "/a", string(p.Document())},
		{auth.Viewer, "GET", apptest.NPM + "/a", ""},
		{auth.Viewer, "GET", apptest.NPM + p.TarballPath(), ""},
		{auth.Viewer, "GET", apptest.NPM + "/-/v1/search", ""},
		{auth.Viewer, "GET", api + "/namespaces/main", ""},
		{auth.Viewer, "GET", api + "/namespaces/main/repositories", ""},
		{auth.Viewer, "GET", api + npmAPI, ""},
		{auth.Viewer, "GET", api + npmAPI + "/packages", ""},
		{auth.Viewer, "GET", api + npmAPI + "/versions?package=a", ""},
		{auth.Viewer, "GET", api + npmAPI + "/downloads", ""},
		{auth.Contributor, "PUT", apptest.NPM + "/-/package/a/dist-tags/next", `"1.0.0"`},
		{auth.Contributor, "PUT", apptest.NPM + "/a", `{"versions":{"1.0.0":{"deprecated":"old"}}}`},
		{auth.Manager, "DELETE", api + npmAPI + "/versions?package=a&version=1.0.0", ""},
		{auth.Manager, "POST", api + npmAPI + "/versions/restore?package=a&version=1.0.0", ""},
		{auth.Manager, "DELETE", apptest.NPM + p.TarballPath() + "/-rev/1", ""},
		{auth.Manager, "PATCH", api + npmAPI, `{"description":"new"}`},
		{auth.Manager, "GET", api + "/namespaces/main/grants", ""},
		{auth.Manager, "POST", api + "/namespaces/main/grants", `{"user":"admin","role":"manager"}`},
		{auth.Admin, "POST", api + "/namespaces/main/grants", `{"user":"admin","role":"admin"}`},
		{auth.Admin, "POST", api + "/namespaces/main/repositories", `{"name":"new","format":"npm"}`},
		{auth.Admin, "DELETE", api + npmAPI, ""},
		{auth.Admin, "POST", api + npmAPI + "/restore", ""},
		{instance, "PATCH", api + "/namespaces/main", `{"quota_bytes":1}`},
		{instance, "POST", api + "/namespaces", `{"name":"new"}`},
		{instance, "POST", api + "/users", `{"name":"new"}`},
		{instance, "GET", api + "/users", ""},
		{instance, "GET", api + "/users/new", ""},
		{instance, "PATCH", api + "/users/new", `{"administrator":true}`},
		{instance, "POST", api + "/tokens", `{"name":"t","user":"new"}`},
		{instance, "GET", api + "/tokens?user=new", ""},
		{instance, "DELETE", api + "/users/new", ""},
		{instance, "POST", api + "/admin/drain", ""},
		{instance, "GET", "/metrics", ""},
	}
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		var callers []apptest.Client
		for role := range instance {
			callers = append(callers, node.User(fmt.Sprint("user", int(role)), role))
		}
		callers = append(callers, node.Client)
		for _, action := range actions {
			try := func(c apptest.Client) apptest.Response { return c.Do(action.method, action.path, []byte(action.body)) }
			assert.Contains(t, try(node.As("")).Want(http.StatusUnauthorized).Header.Get("WWW-Authenticate"), "Basic")
			for role := range action.need {
				want := http.StatusForbidden
				if role == auth.NoRole && strings.Contains(action.path, "/main") {
					want = http.StatusNotFound
				}
				try(callers[role]).Want(want)
				if role != auth.NoRole && !strings.Contains(action.path, "user") {
					try(narrowed(node.Client, fmt.Sprintf(`,"role":%q`, role))).Want(want)
				}
			}
			allowed := try(callers[action.need])
			assert.Less(t, allowed.Status, 300, "%v: %s", action, allowed.Body)
		}
	})
}

func TestHiddenAndAbsentLookAlike(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		stranger := node.User("stranger", auth.NoRole)
		for _, path := range []string{"/NAME/npm/npm/a", "/api/v1/namespaces/NAME", "/api/v1/namespaces/NAME/repositories", "/api/v1/namespaces/NAME/grants"} {
			for caller, status := range map[string]int{"": http.StatusUnauthorized, stranger.Token: http.StatusNotFound} {
				hidden := node.As(caller).Get(strings.Replace(path, "NAME", "main", 1)).Want(status)
				absent := node.As(caller).Get(strings.Replace(path, "NAME", "none", 1)).Want(status)
				assert.Equal(t, string(hidden.Body), strings.Replace(string(absent.Body), "none", "main", 1))
			}
		}

		p := node.PublishNPM("a", "1.0.0")
		node.API(http.MethodPatch, npmAPI, `{"visibility":"public"}`).Want(http.StatusOK)
		node.As("").Get(apptest.NPM + p.TarballPath()).Want(http.StatusOK)
		node.As("").PutNPM(apptest.NPM, p).Want(http.StatusUnauthorized)
		stranger.PutNPM(apptest.NPM, p).Want(http.StatusForbidden, "contributor")
		node.As("wrong").Get(ping).Want(http.StatusUnauthorized)
		node.API(http.MethodPatch, npmAPI, `{"visibility":"private"}`).Want(http.StatusOK)
		node.As("").Get(apptest.NPM + p.TarballPath()).Want(http.StatusUnauthorized)
	})
}

func TestGrantsAddUpAndStayInTheirPlace(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		const grants = "/namespaces/main/grants"
		node.API(http.MethodPost, "/namespaces/main/repositories", `{"name":"other","format":"npm"}`).Want(http.StatusCreated)
		maria, p := node.User("maria", auth.Viewer), rig.NPMPackage{Name: "a", Version: "1.0.0"}
		given := apptest.Decode[auth.Grant](node.API(http.MethodPost, grants, `{"user":" Maria","role":"Manager","repository":"NPM"}`).Want(http.StatusCreated))
		above := apptest.Decode[auth.Grant](node.API(http.MethodPost, grants, `{"user":"admin","role":"admin","repository":"npm"}`).Want(http.StatusCreated))

		maria.PutNPM(apptest.NPM, p).Want(http.StatusCreated)
		maria.PutNPM("/main/npm/other", p).Want(http.StatusForbidden)
		maria.API(http.MethodPost, grants, `{"user":"maria","role":"admin","repository":"npm"}`).Want(http.StatusForbidden)
		maria.API(http.MethodPost, grants, `{"user":"maria","role":"manager"}`).Want(http.StatusForbidden)
		maria.API(http.MethodDelete, grants+"/"+above.ID.String(), "").Want(http.StatusForbidden)
		assert.Equal(t, []auth.Grant{given, above}, apptest.Items[auth.Grant](maria, grants+"?repository=npm"))
		node.API(http.MethodPost, "/namespaces/%20/grants", `{"user":"maria","role":"viewer"}`).Want(http.StatusBadRequest, "namespace")

		node.API(http.MethodDelete, grants+"/"+given.ID.String(), "").Want(http.StatusNoContent)
		maria.PutNPM(apptest.NPM, p).Want(http.StatusForbidden)
	})
}
