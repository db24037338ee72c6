package api_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/rig"
)

// walkNames follows a list to its end, one item at a time.
func walkNames(c apptest.Client, path string) (names []string) {
	for cursor := ""; ; {
		page := apptest.Decode[paging.Page[struct {
			Name string `json:"name"`
		}]](c.Get("/api/v1" + path + "&limit=1&cursor=" + cursor).Want(http.StatusOK))
		for _, item := range page.Items {
			names = append(names, item.Name)
		}
		if cursor = page.Next; cursor == "" {
			return names
		}
	}
}

func TestListsSortAndAddUp(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		node.API(http.MethodPost, repositories, `{"name":"second","format":"npm"}`).Want(http.StatusCreated)
		node.API(http.MethodPost, repositories, `{"name":"all","format":"npm","kind":"virtual","members":["npm","second"]}`).Want(http.StatusCreated)
		stock := func(repository, name, version string, downloads int) int64 {
			p := rig.NPMPackage{Name: name, Version: version}
			node.PutNPM("/main/npm/"+repository, p).Want(http.StatusCreated)
			for range downloads {
				node.Get("/main/npm/" + repository + p.TarballPath()).Want(http.StatusOK)
			}
			node.Repository(repository)
			return int64(len(p.Tarball()))
		}
		shared := stock("npm", "jam", "1.0.0", 1)
		stock("npm", "salt", "1.0.0", 0)
		stock("npm", "honey", "1.0.0", 2)
		stock("npm", "gone", "1.0.0", 4)
		stock("second", "jam", "1.0.0", 5)
		stock("second", "tea", "1.0.0", 6)
		stock("npm", "jam", "2.0.0", 2)
		node.API(http.MethodDelete, repositories+"/npm/packages?package=gone", "").Want(http.StatusNoContent)
		node.Repository("npm")

		for path, want := range map[string][]string{
			repositories + "/npm/packages?sort=name":      {"honey", "jam", "salt"},
			repositories + "/npm/packages?sort=downloads": {"jam", "honey"},
			repositories + "/npm/packages?sort=updated":   {"jam", "honey", "salt"},
			repositories + "/all/packages?sort=name":      {"honey", "jam", "salt", "tea"},
			repositories + "/all/packages?sort=Downloads": {"tea", "jam", "honey"},
			"/repositories?sort=downloads":                {"second", "npm", "all", "images", "maven"},
			"/repositories?sort=size":                     {"npm", "second", "all", "images", "maven"},
			"/repositories?sort=updated":                  {"npm", "second", "all", "images", "maven"},
		} {
			assert.Equal(t, want, walkNames(node.Client, path), path)
		}
		node.API(http.MethodGet, "/repositories?sort=colour", "").Want(http.StatusBadRequest, "one of name, size")

		overview := func(c apptest.Client) (o registry.Overview, top []string) {
			o = apptest.Decode[registry.Overview](c.Get("/api/v1/overview?days=2").Want(http.StatusOK))
			for _, p := range o.MostDownloaded {
				top = append(top, fmt.Sprint(p.Repository, " ", p.Name, "@", p.Latest, " ", p.DownloadsCount))
			}
			return o, top
		}
		o, top := overview(node.Client)
		assert.Equal(t, []string{"second tea@1.0.0 6", "second jam@1.0.0 5", "npm jam@2.0.0 3", "npm honey@1.0.0 2"}, top)
		assert.Equal(t, []int64{20, 20, 6, shared}, []int64{o.DownloadsCount, o.Downloads[0].Downloads + o.Downloads[1].Downloads, o.ArtifactsCount, o.SavedBytes})

		guest := node.User("guest", auth.NoRole)
		node.API(http.MethodPost, "/namespaces/main/grants", `{"user":"guest","role":"viewer","repository":"second"}`).Want(http.StatusCreated)
		o, top = overview(guest)
		assert.Equal(t, []string{"second tea@1.0.0 6", "second jam@1.0.0 5"}, top)
		assert.Equal(t, []int64{11, 0}, []int64{o.DownloadsCount, o.SavedBytes})
	})
}

func TestSearchSpansFormatsAndFollowsChanges(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		require.Empty(t, walkNames(node.Client, "/search?q=jam"))
		node.PutNPM(apptest.NPM, rig.NPMPackage{Name: "toast", Version: "1.0.0", Description: "Goes with JAM, 100%"}).Want(http.StatusCreated)
		node.PublishNPM("pyjamas", "1.0.0")
		node.PublishNPM("jam-jar-labels", "1.0.0")
		node.Do(http.MethodPut, "/main/maven/maven/org/pantry/jam/1/jam-1.jar", []byte("jar")).Want(http.StatusCreated)
		node.PushOCI("/v2/main/images/jam", rig.OCIImage("jam", "amd64", 10), "v1")

		for query, want := range map[string][]string{
			"q=+Jam+":                                {"jam", "org.pantry:jam", "jam-jar-labels", "pyjamas", "toast"},
			"q=jam&format=maven":                     {"org.pantry:jam"},
			"q=jam&namespace=main&repository=images": {"jam"},
			"q=jam+goes":                             {"toast"},
			"q=%25":                                  {"toast"},
		} {
			assert.Equal(t, want, walkNames(node.Client, "/search?"+query), query)
		}

		node.PutNPM(apptest.NPM, rig.NPMPackage{Name: "toast", Version: "2.0.0", Description: "Dry"}).Want(http.StatusCreated)
		node.API(http.MethodDelete, repositories+"/npm/packages?package=pyjamas", "").Want(http.StatusNoContent)
		node.API(http.MethodDelete, repositories+"/maven", "").Want(http.StatusNoContent)
		node.API(http.MethodGet, "/search?q=jam", "").Want(http.StatusOK, `"total":2`)

		guest := node.User("guest", auth.NoRole)
		guest.API(http.MethodGet, "/search?q=jam", "").Want(http.StatusOK, `"items":[]`, `"total":0`)
		node.API(http.MethodPost, repositories, `{"name":"all","format":"npm","kind":"virtual","members":["npm"]}`).Want(http.StatusCreated)
		node.API(http.MethodPost, "/namespaces/main/grants", `{"user":"guest","role":"viewer","repository":"all"}`).Want(http.StatusCreated)
		guest.API(http.MethodGet, "/search?q=jam", "").Want(http.StatusOK, `"repository":"all"`, `"total":1`)

		guest.Get("/main/npm/all/toast/-/toast-2.0.0.tgz").Want(http.StatusOK)
		node.API(http.MethodPost, "/admin/drain", "").Want(http.StatusOK)
		for _, caller := range []apptest.Client{guest, node.Client} {
			overview := apptest.Decode[registry.Overview](caller.API(http.MethodGet, "/overview", "").Want(http.StatusOK))
			assert.EqualValues(t, 1, overview.DownloadsCount)
			assert.EqualValues(t, 1, overview.Downloads[len(overview.Downloads)-1].Downloads)
		}
	})
}

func TestAFilteredAuditLogIsReadInStretches(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		node.Configure("npm", `{"description":"first"}`)
		_, err := node.App.Store.DB().ExecContext(t.Context(), `
			WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4001)
			INSERT INTO audit_log SELECT a.id - i, namespace_id, repository_id, repository, CASE WHEN i >= 4000 THEN 'cook' ELSE actor END, 0, action, target, ''
			FROM n, (SELECT * FROM audit_log ORDER BY id DESC LIMIT 1) a`)
		require.NoError(t, err)
		for _, place := range []string{"", "&namespace=main", "&namespace=main&repository=npm"} {
			first := apptest.Decode[paging.Page[audit.Entry]](node.Get("/api/v1/audit?actor=cook" + place))
			second := apptest.Decode[paging.Page[audit.Entry]](node.Get("/api/v1/audit?actor=cook" + place + "&cursor=" + first.Next))
			assert.Equal(t, []int{1, 1, 0}, []int{len(first.Items), len(second.Items), len(second.Next)}, place)
		}
	})
}
