package app_test

import (
	"archive/zip"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/rig"
)

// A fixture is a zip of a data folder, with what its own version answered from it.
const (
	answersFile = "answers.json"
	// fixedBase keeps a node's port out of its answers.
	fixedBase = "--base-url=https://registry.example.com"
)

// exchange is a request and its answer. Those of a fixture are made in order, and may write.
type exchange struct {
	Method        string `json:"method"`
	Path          string `json:"path"`
	Authorization string `json:"authorization"`
	Status        int    `json:"status"`
	Body          []byte `json:"body"`
}

func (e exchange) ask(node *apptest.Node) apptest.Response {
	return node.As("").Do(e.Method, e.Path, nil, "Authorization", e.Authorization)
}

// makeFixture writes a fixture of the present schema into a folder, and returns its path.
func makeFixture(t *testing.T, folder string) string {
	node := apptest.Start(t, "", fixedBase, rig.AllowLoopback)
	exchanges := stock(t, node)
	var schema int
	require.NoError(t, node.App.Store.DB().QueryRow("SELECT MAX(version_id) FROM schema_migrations").Scan(&schema))
	node.Stop()

	witness := apptest.Start(t, "", fixedBase, "--data="+copyOf(t, os.DirFS(node.Data)))
	for i, e := range exchanges {
		exchanges[i].Body = e.ask(witness).Want(e.Status).Body
	}
	answers, err := json.Marshal(exchanges)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(node.Data, answersFile), answers, 0o600))

	file, err := os.Create(filepath.Join(folder, fmt.Sprintf("schema-%03d.zip", schema)))
	require.NoError(t, err)
	archive := zip.NewWriter(file)
	require.NoError(t, archive.AddFS(os.DirFS(node.Data)))
	require.NoError(t, archive.Close())
	require.NoError(t, file.Close())
	return file.Name()
}

// stock gives a node some of everything that is stored, and returns the requests that
// show it. Their answers must not depend on the day.
func stock(t *testing.T, node *apptest.Node) (exchanges []exchange) {
	const (
		repositories = "/namespaces/main/repositories"
		lib          = "/main/maven/maven/com/acme/lib/"
	)
	expect := func(status int, authorization, method string, paths ...string) {
		for _, path := range paths {
			exchanges = append(exchanges, exchange{Method: method, Path: path, Authorization: authorization, Status: status})
		}
	}
	admin := "Bearer " + apptest.AdminToken

	old, jam := node.PublishNPM("@acme/jam", "1.0.0"), node.PublishNPM("@acme/jam", "2.0.0")
	node.Do(http.MethodPut, apptest.NPM+"/-/package/@acme%2fjam/dist-tags/stable", []byte(`"1.0.0"`))
	node.API(http.MethodDelete, repositories+"/npm/versions?package=@acme/jam&version=1.0.0", "").Want(http.StatusNoContent)
	files := []string{apptest.NPM + jam.TarballPath()}
	for _, file := range []string{"1/lib-1.pom", "1/lib-1.jar", "2-SNAPSHOT/lib-2-20270102.100000-1.jar"} {
		node.Do(http.MethodPut, lib+file, []byte(file)).Want(http.StatusCreated)
		files = append(files, lib+file, lib+file+".sha1")
	}
	for _, object := range node.PushOCI(apptest.OCI, rig.OCIIndex(rig.OCIImage("jam", "amd64", 100), rig.OCIImage("jam", "arm64", 100)), "1").All() {
		files = append(files, apptest.OCI+object.Path())
	}
	upload := node.Do(http.MethodPost, apptest.OCI+"/blobs/uploads/", nil).Header.Get("Location")
	node.Do(http.MethodPatch, upload, []byte("an unfinished upload")).Want(http.StatusAccepted)

	up := apptest.NewUpstream(t)
	up.Put("/org/far/maven-metadata.xml", "<metadata><versioning><versions><version>1</version><version>2</version></versions></versioning></metadata>")
	up.Put("/org/far/1/far-1.jar", "from an upstream")
	for _, settings := range []string{
		fmt.Sprintf(`"name":"up","kind":"remote","remote":{"url":%q,"username":"robot","password":"of the upstream"}`, up.URL),
		`"name":"all","kind":"virtual","members":["maven","up"],"publish_to":"maven","blocked":["org:far:2"]`,
		`"name":"deleted","retention":{"keep_last":3}`,
	} {
		node.API(http.MethodPost, repositories, `{"format":"maven",%s}`, settings).Want(http.StatusCreated)
	}
	node.API(http.MethodDelete, repositories+"/deleted", "").Want(http.StatusNoContent)
	files = append(files, "/main/maven/all/org/far/maven-metadata.xml", "/main/maven/all/org/far/1/far-1.jar",
		apptest.NPM+jam.Path(), lib+"maven-metadata.xml", lib+"2-SNAPSHOT/maven-metadata.xml", apptest.OCI+"/tags/list", apptest.OCI+"/manifests/1")
	for _, path := range files {
		node.Get(path).Want(http.StatusOK)
	}
	// Its status is "offline", and not "failing", only while its credentials can be decrypted.
	node.Configure("up", `{"remote":{"offline":true}}`)

	node.User("ci", auth.Contributor)
	node.API(http.MethodPatch, "/users/ci", `{"password":"open sesame"}`).Want(http.StatusOK)
	node.API(http.MethodPatch, "/namespaces/main", `{"quota_bytes":1000000}`).Want(http.StatusOK)
	narrow := "Bearer " + apptest.Decode[auth.Token](node.API(http.MethodPost, "/tokens", `{"name":"narrow","user":"ci","namespace":"main","repository":"npm"}`)).Secret
	node.API(http.MethodPost, "/admin/drain", "").Want(http.StatusOK)

	// The counters come first, since what follows moves them.
	const api = "/api/v1" + repositories
	expect(http.StatusOK, admin, http.MethodGet, "/api/v1/namespaces", "/api/v1/users", "/api/v1/namespaces/main/grants", "/api/v1/tokens?user=ci", "/api/v1/audit",
		api, api+"?deleted=true", api+"/npm/trash", api+"/npm/packages", api+"/npm/downloads",
		api+"/npm/versions?package=@acme/jam", api+"/maven/versions?package=com.acme:lib", api+"/images/versions?package=app", api+"/up/versions?package=org:far")
	expect(http.StatusOK, admin, http.MethodGet, files...)
	expect(http.StatusOK, narrow, http.MethodGet, files[0])
	expect(http.StatusNotFound, narrow, http.MethodGet, files[1])
	expect(http.StatusOK, "Basic Y2k6b3BlbiBzZXNhbWU=", http.MethodGet, files[1])
	expect(http.StatusNotFound, admin, http.MethodGet, apptest.NPM+old.TarballPath())
	expect(http.StatusOK, admin, http.MethodPost, api+"/npm/versions/restore?package=@acme/jam&version=1.0.0", api+"/deleted/restore")
	expect(http.StatusNoContent, admin, http.MethodGet, upload) // It can be finished only for a week.
	expect(http.StatusOK, admin, http.MethodGet, apptest.NPM+old.TarballPath(), apptest.NPM+"/-/package/@acme%2fjam/dist-tags")
	return exchanges
}
