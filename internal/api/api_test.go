package api_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	repositories = "/namespaces/main/repositories"
	npmAPI       = repositories + "/npm"
)

func TestEveryDescribedRouteWantsCredentials(t *testing.T) {
	t.Parallel()
	anonymous := apptest.Start(t, "").As("")
	paths := apptest.Decode[struct {
		Paths map[string]map[string]jsontext.Value `json:"paths"`
	}](anonymous.Get("/api/v1/openapi.json").Want(http.StatusOK, `"openapi":"3.1`)).Paths
	require.Contains(t, paths, "/namespaces/{namespace}/repositories/{repository}/versions/restore")
	fill := strings.NewReplacer("{namespace}", "main", "{repository}", "npm", "{user}", "admin", "{id}", "1")
	for path, operations := range paths {
		for method, operation := range operations {
			assert.Contains(t, string(operation), `"summary"`, path)
			anonymous.API(strings.ToUpper(method), fill.Replace(path)+"?package=a&version=1", "").Want(http.StatusUnauthorized)
		}
	}
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		before := node.Rows("namespaces", "repositories", "users", "tokens", "grants")
		for _, c := range []struct {
			route, body string
			status      int
			cause       string
		}{
			{"POST " + repositories, `{"name":`, 400, "JSON"},
			{"POST " + repositories, `{"name":"a"}`, 400, "format"},
			{"POST " + repositories, `{"name":"../a","format":"npm"}`, 400, "not a valid repository name"},
			{"POST " + repositories, `{"name":"a","format":"npm","visibilty":"public"}`, 422, "visibilty"},
			{"POST " + repositories, `{"name":"a","format":"npm","description":"\u001b[2J"}`, 400, "control"},
			{"POST " + repositories, `{"name":"NPM","format":"npm"}`, 409, "already exists"},
			{"POST " + repositories, strings.Repeat(" ", 1025), 413, "--max-request-size"},
			{"PATCH " + npmAPI, `{"name":"other"}`, 400, "cannot change"},
			{"PATCH " + npmAPI, `{"visibility":"secret"}`, 400, "private, public"},
			{"POST /namespaces", `{"name":"v2"}`, 400, "reserved"},
			{"PATCH /namespaces/main", `{"quota_bytes":-1}`, 422, "quota_bytes"},
			{"POST /users", `{"name":"a\u0000"}`, 400, "not a valid user name"},
			{"POST /namespaces/main/grants", `{"user":"admin","role":"owner"}`, 422, "not a role"},
			{"POST /namespaces/main/grants", `{"user":"nobody","role":"viewer"}`, 404, "no user nobody"},
			{"POST /tokens", `{"name":"t","expires_in":"soon"}`, 422, "not a duration"},
			{"POST /tokens", `{"name":" "}`, 400, "needs a name"},
			{"GET /users?limit=1001", "", 422, "limit"},
			{"GET /users?cursor=" + base64.RawURLEncoding.EncodeToString([]byte(`"\u0000"`)), "", 400, "cursor"},
			{"GET " + npmAPI + "/versions", "", 422, "package"},
			{"DELETE " + npmAPI + "/trash?package=one", "", 422, "package"},
			{"POST /admin/gc?dry-run=true", "", 422, "dry-run"},
			{"PUT /users", "", 404, "openapi.json"},
		} {
			method, path, _ := strings.Cut(c.route, " ")
			answer := node.API(method, path, "%s", c.body).Want(c.status, c.cause)
			assert.Equal(t, "application/problem+json", answer.Header.Get("Content-Type"))
		}
		assert.Equal(t, before, node.Rows("namespaces", "repositories", "users", "tokens", "grants"))
	}, "--max-request-size=1KiB")
}

func TestPatchChangesOnlyWhatItNames(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		node.API(http.MethodPost, repositories+"/", "\ufeff"+`{"name":" Web/","format":"NPM","description":"kept"}`+"\r\n").Want(http.StatusCreated, `"private"`)
		node.API(http.MethodPatch, repositories+"/WEB", `{"visibility":"Public","downloads_count":7}`).Want(http.StatusOK)
		web := node.Repository("web")
		assert.Equal(t, registry.Public, web.Visibility)
		assert.Equal(t, "kept", web.Description)
		assert.Zero(t, web.DownloadsCount)

		node.API(http.MethodPatch, repositories+"/web", "%s", node.Get("/api/v1"+repositories+"/web").Body).Want(http.StatusOK)
		assert.Equal(t, web, node.Repository("web"))
		node.API(http.MethodPatch, "/namespaces/main", `{"quota_bytes":5}`).Want(http.StatusOK)
		node.API(http.MethodPatch, "/namespaces/main", `{}`).Want(http.StatusOK, `"quota_bytes":5`)
	})
}

func TestDeletedRepositoryIsGoneUntilRestored(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		tarball := apptest.NPM + node.PublishNPM("a", "1.0.0").TarballPath()
		node.API(http.MethodPatch, npmAPI, `{"visibility":"public"}`).Want(http.StatusOK)
		node.Get(tarball).Want(http.StatusOK)
		node.API(http.MethodDelete, npmAPI, "").Want(http.StatusNoContent)

		node.Get(tarball).Want(http.StatusNotFound)
		node.As("").Get(tarball).Want(http.StatusUnauthorized)
		node.Get("/api/v1" + npmAPI).Want(http.StatusNotFound)
		assert.NotContains(t, string(node.Get("/api/v1"+repositories).Body), `"name":"npm"`)
		assert.Len(t, apptest.Items[registry.Repository](node.Client, repositories+"?deleted=true"), 1)
		assert.Empty(t, apptest.Items[registry.Repository](node.User("maria", auth.Manager), repositories+"?deleted=true"))
		node.API(http.MethodPost, repositories, `{"name":"npm","format":"npm"}`).Want(http.StatusConflict, "deleted")

		node.API(http.MethodPost, npmAPI+"/restore", "").Want(http.StatusOK)
		node.As("").Get(tarball).Want(http.StatusOK)
	})
}

func TestPagesLeakNoHiddenName(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		vera := node.User("vera", auth.NoRole)
		for i := range 9 {
			node.API(http.MethodPost, repositories, `{"name":"r%d","format":"npm"}`, i).Want(http.StatusCreated)
		}
		for _, name := range []string{"r1", "r5"} {
			node.API(http.MethodPost, "/namespaces/main/grants", `{"user":"vera","role":"viewer","repository":%q}`, name).Want(http.StatusCreated)
		}
		page := func(cursor string) paging.Page[registry.Repository] {
			return apptest.Decode[paging.Page[registry.Repository]](vera.Get(fmt.Sprintf("/api/v1%s?limit=1&cursor=%s", repositories, cursor)).Want(http.StatusOK))
		}
		first := page("")
		second := page(first.Next)
		assert.Equal(t, []string{"r1", "r5"}, []string{first.Items[0].Name, second.Items[0].Name})
		assert.Equal(t, base64.RawURLEncoding.EncodeToString([]byte(`"r1"`)), first.Next)
		assert.Empty(t, second.Next)

		node.API(http.MethodPost, "/namespaces", `{"name":"secret"}`).Want(http.StatusCreated)
		assert.Len(t, apptest.Items[registry.Namespace](vera, "/namespaces"), 1)
	})
}
