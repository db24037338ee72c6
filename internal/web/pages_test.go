package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/pattern"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/rig"
)

func TestFormsKeepWhatWasTypedAndWhatWasSaved(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "", "--upstream-allow=127.0.0.1")
	v, upstream := signIn(node, "", apptest.AdminToken), apptest.NewUpstream(t)

	remote := []string{"name", " Cache ", "description", `"><b>`, "url", upstream.URL, "upstream_token", "the-upstreams-token", "offline", "on"}
	refused := v.post("/repositories/new?kind=remote", append(remote, "max_size", "lots")...).Want(http.StatusBadRequest,
		"Largest size: &#34;lots&#34; is not a size", `value=" Cache "`, `value="&#34;&gt;&lt;b&gt;"`, `name="offline" checked`, "type that one again")
	assert.NotContains(t, string(refused.Body), "the-upstreams-token")
	v.post("/repositories/new?kind=remote", append(remote, "max_size", "1234567")...).Want(http.StatusSeeOther)

	size := find(t, v.get("/r/main/cache/settings"), `name="max_size" value="([^"]+)"`)
	v.post("/r/main/cache/rules", "blocked", "\ufeffleft-pad@1.3.0\r\n\r\n evil* \r\n").Want(http.StatusSeeOther)
	v.post("/r/main/cache/settings", "url", upstream.URL, "max_size", size, "min_release_age", " 3D ").Want(http.StatusSeeOther)
	saved := node.Repository("cache")
	assert.Equal(t, pattern.List{"left-pad@1.3.0", "evil*"}, saved.Blocked)
	assert.Equal(t, []any{true, false, int64(1234567), "3d"}, []any{saved.Remote.HasCredentials, saved.Remote.Offline, saved.Remote.MaxSizeBytes, saved.Remote.MinReleaseAge.String()})
	v.post("/r/main/cache/settings", "url", upstream.URL, "forget_credentials", "on").Want(http.StatusSeeOther)
	assert.False(t, node.Repository("cache").Remote.HasCredentials)

	virtual := []string{"name", "all", "member", "cache", "member", "", "member", "npm"}
	refused = v.post("/repositories/new?kind=virtual", append(virtual, "publish_to", "cache")...).Want(http.StatusBadRequest, "must be a hosted")
	assert.Regexp(t, `(?s)"cache" selected.*"npm" selected`, string(refused.Body))
	v.post("/repositories/new?kind=virtual", append(virtual, "publish_to", "npm")...).Want(http.StatusSeeOther)
	assert.Equal(t, []string{"cache", "npm"}, node.Repository("all").Members)

	v.post("/users", "name", "a\x00").Want(http.StatusBadRequest, "NUL")
	v.post("/users", "name", strings.Repeat("a", 1<<20)).Want(http.StatusRequestEntityTooLarge, "--max-request-size")
}

func TestRetentionIsPreviewedBeforeItIsSaved(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		for minor := range 3 {
			node.PublishNPM("jam", fmt.Sprintf("1.%d.0", minor))
		}
		v := signIn(node, "", apptest.AdminToken)
		v.post(npmPages+"/retention/preview", "keep_last", "-1").Want(http.StatusBadRequest, "Keep the last:")
		v.post(npmPages+"/retention/preview", "keep_last", "1", "keep_matching", "1.0.*\r\n").Want(http.StatusOK, "1 version would go", "<b>1.1.0</b>", `value="1"`)
		require.True(t, node.Repository("npm").Retention.IsZero())

		v.post(npmPages+"/retention", "keep_last", "1").Want(http.StatusSeeOther)
		v.post(npmPages+"/retention/run").Want(http.StatusOK, "2 versions went")
		v.get(npmPages+"/trash").Want(http.StatusOK, "1.0.0", "1.1.0")
	})
}

func TestSetMeUpMakesANarrowToken(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "")
	v := signIn(node, "", apptest.AdminToken)
	for repository, clients := range map[string]string{"npm": "npm pnpm yarn", "maven": "maven gradle", "images": "docker podman helm"} {
		page := v.post("/r/main/"+repository+"/setup", "role", "contributor", "expires_in", "1d").Want(http.StatusOK)
		secret := find(t, page, `(lrd_\w+)`)
		for client := range strings.FieldsSeq(clients) {
			assert.Contains(t, find(t, page, `(?s)id="for-`+client+`">(.*?)</code>`), secret, client)
		}
		tokens := apptest.Items[auth.Token](node.As(secret), "/tokens")
		require.Len(t, tokens, 1)
		assert.Equal(t, auth.Narrowing{Namespace: "main", Repository: repository, Role: auth.Contributor}, tokens[0].Narrowing)
		assert.WithinDuration(t, time.Now().Add(24*time.Hour), *tokens[0].ExpiresAt, time.Hour)
	}
	before := node.Rows("tokens")
	v.post(npmPages+"/setup", "scope", "a\nb=c").Want(http.StatusBadRequest, "cannot go into")
	assert.Equal(t, before, node.Rows("tokens"))
}

func TestListsPageAndExport(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "")
	for i := range 51 {
		node.PublishNPM(fmt.Sprintf("jar-%02d", i), "1.0.0")
	}
	scoped := rig.NPMPackage{Name: "@pantry/jam", Version: "1.10.0", Description: "<i>sweet</i>"}
	node.PutNPM(apptest.NPM, scoped).Want(http.StatusCreated)
	v := signIn(node, "", apptest.AdminToken)
	file := v.get(npmPages + "/file?package=@pantry/jam&path=jam-1.10.0.tgz").Want(http.StatusOK)
	assert.Equal(t, scoped.Tarball(), file.Body)
	assert.Equal(t, "attachment; filename=jam-1.10.0.tgz", file.Header.Get("Content-Disposition"))
	node.Repository("npm")

	for path, last := range map[string]string{npmPages: "jar-00", npmPages + "?sort=name": "jar-50", npmPages + "?q=JAR": "jar-50", "/search?q=jar": "jar-50"} {
		first := v.get(path).Want(http.StatusOK)
		assert.NotContains(t, string(first.Body), last, path)
		assert.NotContains(t, string(first.Body), "<i>", path)
		v.get(find(t, first, `href="/ui([^"]+)" rel="next"`)).Want(http.StatusOK, last, "First page")
	}

	today := apptest.Items[registry.DailyDownloads](node.Client, "/namespaces/main/repositories/npm/downloads")[0].Date
	assert.Equal(t, "date,downloads\n"+today+",1\n", string(v.get(npmPages+"/downloads.csv?package=@pantry/jam").Body))
	assert.Equal(t, 91, strings.Count(string(v.get("/downloads.csv?days=90").Want(http.StatusOK, today+",1\n").Body), "\n"))
	assert.Equal(t, 53, strings.Count(string(v.get(npmPages+"/packages.csv").Want(http.StatusOK, "\n'@pantry/jam,1,1,").Body), "\n"))
	v.get(npmPages+"/versions.csv?package=@pantry/jam").Want(http.StatusOK, "\n'1.10.0,1,")
	assert.Empty(t, v.get(npmPages+"/versions.csv?package=absent").Want(http.StatusNotFound).Header.Get("Content-Disposition"))
}

func TestAnUpstreamIsAskedOnlyForNamesAsTheirProtocolSpellsThem(t *testing.T) {
	t.Parallel()
	blob := "sha256:" + strings.Repeat("a", 64)
	for _, c := range []struct {
		format, hosted string
		files          map[string]string
	}{
		{"npm", "npm", map[string]string{"../a": "a-1.0.0.tgz", "a/": "a-1.0.0.tgz"}},
		{"maven", "maven", map[string]string{"org:": "a/1/a-1.jar", "org:b": "../a/1/a-1.jar", "org:a/": "1/a-1.jar"}},
		{"oci", "images", map[string]string{"../a": "blobs/" + blob, "a/": "manifests/" + blob}},
	} {
		node, up := apptest.Mirror(t, c.format, c.hosted)
		v := signIn(node, "", apptest.AdminToken)
		for name, path := range c.files {
			v.get("/r/main/up/file?package=" + name + "&path=" + path).Want(http.StatusNotFound)
			if name != "org:b" {
				node.API(http.MethodGet, "/namespaces/main/repositories/up/explain?version=1&package="+name, "").Want(http.StatusOK, `"served_by":[]`)
			}
		}
		assert.Empty(t, up.Lines(), c.format)
	}
}

func TestFormsWorkBehindAProxyThatRewritesTheHost(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "", "--base-url=http://registry.test/larder")
	for origin, status := range map[string]int{"http://registry.test": http.StatusSeeOther, "http://other.test": http.StatusForbidden} {
		node.As("").Do(http.MethodPost, "/ui/sign-in", []byte("password="+apptest.AdminToken),
			"Origin", origin, "Content-Type", "application/x-www-form-urlencoded").Want(status)
	}
}
