package npm_test

import (
	"crypto/sha1"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

const all = "/main/npm/all"

func mirror(t *testing.T, flags ...string) (*apptest.Node, *apptest.Upstream) {
	t.Helper()
	return apptest.Mirror(t, "npm", "npm", flags...)
}

func readAll(node *apptest.Node, name string, headers ...string) packument {
	return apptest.Decode[packument](node.Get(all+"/"+name, headers...).Want(http.StatusOK))
}

func integrity(tarball string) string {
	sum := sha512.Sum512([]byte(tarball))
	return "sha512-" + base64.StdEncoding.EncodeToString(sum[:])
}

// offer lists versions of the given ages at the upstream. Each one's tarball is its number.
func offer(t *testing.T, up *apptest.Upstream, name string, tags map[string]string, ages map[string]time.Duration) {
	t.Helper()
	p := packument{Name: name, Tags: tags, Versions: map[string]map[string]any{}, Time: map[string]string{}}
	for version, age := range ages {
		path := rig.NPMPackage{Name: name, Version: version}.TarballPath()
		p.Versions[version] = map[string]any{"name": name, "version": version, "dist": map[string]string{"tarball": up.URL + path, "integrity": integrity(version)}}
		p.Time[version] = time.Now().Add(-age).Format(time.RFC3339)
		up.Put(path, version)
	}
	up.Put("/"+name, string(encode(t, p)))
}

func TestTarballsAtAnyAddress(t *testing.T) {
	t.Parallel()
	node, up := mirror(t)
	cdn := apptest.NewUpstream(t)
	node.Configure("up", `{"remote":{"url":"%s/base/","token":"secret"}}`, up.URL)
	up.Put("/base/@s/a", fmt.Sprintf(`{"versions":{
		"1.0.0":{"dist":{"tarball":"%s/download/abc?signed=1","integrity":"sha1-AAAA %s"}},
		"2.0.0":{"dist":{"tarball":"files/two","shasum":"%X"}},
		"3.0.0":{},
		"4.0.0":{"dist":{"shasum":"%[3]x"}}}}`, cdn.URL, integrity("1.0.0"), sha1.Sum([]byte("2.0.0"))))
	cdn.Put("/download/abc?signed=1", "1.0.0")
	up.Put("/base/files/two", "2.0.0")
	up.Put("/base/@s/a/-/a-3.0.0.tgz", "3.0.0")
	up.Put("/base/@s/a/-/a-4.0.0.tgz", "other bytes")

	p := readAll(node, "@s%2fa")
	for _, version := range []string{"1.0.0", "2.0.0", "3.0.0"} {
		path := all + "/@s/a/-/a-" + version + ".tgz"
		assert.Equal(t, node.URL+path, p.dist(version, "tarball"))
		assert.Equal(t, version, string(node.Get(path).Want(http.StatusOK).Body))
	}
	node.Get(all+"/@s/a/-/a-4.0.0.tgz").Want(http.StatusBadGateway, "cannot be used")

	asked := up.Asked()
	assert.Equal(t, "GET /base/@s%2Fa", asked[0].Line)
	for _, question := range asked {
		assert.Equal(t, "Bearer secret", question.Header.Get("Authorization"), question.Line)
	}
	assert.Empty(t, cdn.Asked()[0].Header.Get("Authorization"))
}

func TestOddPackuments(t *testing.T) {
	t.Parallel()
	node, up := mirror(t)
	up.Put("/odd", `{"name":"other","readme":7,"dist-tags":{"latest":"1.0.0","gone":"9.0.0","number":1},
		"time":{"1.0.0":"yesterday","unpublished":{"time":"2020-01-01T00:00:00Z"}},
		"versions":{"0.1.0":null,"0.2.0":"text","a/b":{},"0.3.0beta":{"dist":"none","engines":["node"]},
			"1.0.0":{"deprecated":false,"license":{"type":"MIT"},"scripts":{"install":"x"}},"1.0.0":{}}}`)
	for _, accept := range []string{"application/json", abbreviated} {
		p := readAll(node, "odd", "Accept", accept)
		assert.Equal(t, "odd", p.Name)
		assert.Equal(t, []string{"0.3.0beta", "1.0.0"}, p.versions())
		assert.Equal(t, map[string]string{"latest": "1.0.0"}, p.Tags)
		assert.Equal(t, false, p.Versions["1.0.0"]["deprecated"])
		assert.Equal(t, []any{"node"}, p.Versions["0.3.0beta"]["engines"])
		assert.Regexp(t, `^2\d{3}-`, p.Time["1.0.0"])
	}

	up.Put("/marked", "\ufeff"+`{"versions":{"1.0.0":{}}}`)
	assert.Equal(t, []string{"1.0.0"}, readAll(node, "marked").versions())
	up.Put("/unpublished", `{"name":"unpublished","time":{"unpublished":{"versions":["1.0.0"]}}}`)
	node.Get(all + "/unpublished").Want(http.StatusNotFound)
	for i, body := range []string{"<html>Sign in to the network</html>", `{"error":"try later"}`, `{"versions":{`, "", "[]"} {
		name := fmt.Sprint("/garbled", i)
		up.Put(name, body)
		node.Get(all+name).Want(http.StatusBadGateway, "cannot be used")
	}
	up.Asked()
	node.Get(all + "/_session").Want(http.StatusNotFound)
	assert.Empty(t, up.Lines(), "only a package's name is passed on")
}

func TestUpstreamAttestations(t *testing.T) {
	t.Parallel()
	const route, answer = "/-/npm/v1/attestations/", `{"attestations":[{"predicateType":"p","bundle":{"n":1}},{"predicateType":"q"}]}`
	node, up := mirror(t)
	up.Put("/@s/a", `{"versions":{"0.9.0":{},"1.0.0":{"dist":{"signatures":[{"sig":"s"}],"attestations":{"url":"`+up.URL+route+`@s%2fa@1.0.0"}}}}}`)
	up.Put(route+"@s/a@1.0.0", answer)
	p := readAll(node, "@s/a")
	assert.Equal(t, map[string]any{"url": node.URL + all + route + "@s%2fa@1.0.0"}, p.dist("1.0.0", "attestations"))
	assert.NotEmpty(t, p.dist("1.0.0", "signatures"))
	assert.JSONEq(t, answer, string(node.Get(all+route+"@s%2fa@1.0.0").Want(http.StatusOK).Body))
	node.Get(all + route + "@s%2fa@0.9.0").Want(http.StatusNotFound)
	assert.Zero(t, node.Repository("up").DownloadsCount)
	node.Configure("all", `{"blocked":["@s/a@1.0.0"]}`)
	node.Get(all+route+"@s%2fa@1.0.0").Want(http.StatusForbidden, "is blocked")
}

func TestTagsStayOnAllowedVersions(t *testing.T) {
	t.Parallel()
	const old, young = 100 * time.Hour, time.Minute
	node, up := mirror(t)
	offer(t, up, "a", map[string]string{"latest": "3.0.0", "next": "4.0.0-rc.2", "v1": "1.3.0", "fresh": "5.0.0"}, map[string]time.Duration{
		"1.2.0": old, "1.3.0": young, "2.9.0": old, "2.10.0": old, "3.0.0-rc.1": old, "3.0.0": young,
		"4.0.0-rc.1": old, "4.0.0-rc.2": young, "5.0.0": young,
	})
	node.Configure("up", `{"remote":{"min_release_age":"1d"}}`)
	want := map[string]string{"latest": "2.10.0", "next": "4.0.0-rc.1", "v1": "1.2.0"}
	assert.Equal(t, want, readAll(node, "a").Tags)
	assert.Equal(t, want, apptest.Decode[map[string]string](node.Get(all+"/-/package/a/dist-tags")))
	node.Get(all+"/a/latest").Want(http.StatusOK, `"version":"2.10.0"`)
	node.Get(all+"/a/3.0.0").Want(http.StatusForbidden, "minimum release age")

	node.Configure("all", `{"blocked":["a@2.10.*"]}`)
	assert.Equal(t, "2.9.0", readAll(node, "a").Tags["latest"])
	node.Configure("up", `{"remote":{"min_release_age_except":["a@3.0.0"]}}`)
	assert.Equal(t, "3.0.0", readAll(node, "a").Tags["latest"])
}

func TestAForkIsMergedAndEditedThroughAVirtualRepository(t *testing.T) {
	t.Parallel()
	node, up := mirror(t)
	offer(t, up, "a", map[string]string{"latest": "9.0.0", "next": "9.0.0"}, map[string]time.Duration{"1.0.0": 0, "9.0.0": 0})
	for _, version := range []string{"1.0.0", "2.0.0", "3.0.0"} {
		node.PutNPM(all, rig.NPMPackage{Name: "a", Version: version}).Want(http.StatusCreated)
	}
	node.Configure("all", `{"merge_upstream":["a"]}`)
	node.Configure("npm", `{"blocked":["a@2.0.0"]}`)
	merged := readAll(node, "a")
	assert.Equal(t, []string{"1.0.0", "3.0.0", "9.0.0"}, merged.versions())
	assert.Equal(t, map[string]string{"latest": "3.0.0", "next": "9.0.0"}, merged.Tags)
	assert.NotEqual(t, integrity("1.0.0"), merged.dist("1.0.0", "integrity"), "the first member's version wins")

	// A document that leaves out a blocked version has no revision to unpublish by.
	for _, at := range []string{all, repo} {
		assert.Empty(t, apptest.Decode[packument](node.Get(at+"/a")).Revision)
		node.Do(http.MethodPut, at+"/a/-rev/undefined", encode(t, merged)).Want(http.StatusConflict)
	}
	p := readAll(node, "a?write=true")
	assert.Equal(t, []string{"1.0.0", "2.0.0", "3.0.0"}, p.versions())
	p.Versions["1.0.0"]["deprecated"] = "old"
	node.Do(http.MethodPut, all+"/a", encode(t, p)).Want(http.StatusOK)
	assert.Equal(t, "old", readAll(node, "a").Versions["1.0.0"]["deprecated"])

	p = readAll(node, "a?write=true")
	maps.DeleteFunc(p.Versions, func(version string, _ map[string]any) bool { return version == "3.0.0" })
	node.Do(http.MethodPut, all+"/a/-rev/"+p.Revision, encode(t, p)).Want(http.StatusOK)
	node.Do(http.MethodDelete, all+"/a/-/a-3.0.0.tgz/-rev/"+p.Revision, nil).Want(http.StatusOK)
	node.Do(http.MethodPut, all+"/-/package/a/dist-tags/stable", []byte(`"1.0.0"`)).Want(http.StatusCreated)
	node.Do(http.MethodPut, all+"/-/package/a/dist-tags/stable", []byte(`"9.0.0"`)).Want(http.StatusNotFound)
	node.Configure("npm", `{"blocked":[]}`)
	assert.Equal(t, []string{"1.0.0", "2.0.0"}, read(node, "a").versions())
}

func TestAScopeBlockedOnTheRemoteIsNeverAskedFor(t *testing.T) {
	t.Parallel()
	node, up := mirror(t)
	node.Configure("up", `{"blocked":["@acme/*"]}`)
	node.Get(all+"/@acme/a").Want(http.StatusForbidden, "is blocked")
	node.PutNPM(all, rig.NPMPackage{Name: "@acme/a", Version: "1.0.0"}).Want(http.StatusCreated)
	assert.Equal(t, []string{"1.0.0"}, readAll(node, "@acme/a").versions())
	assert.Empty(t, up.Lines())
}

// The sizes are a sixteenth of 30 MB and of the default cache.
func TestAHugePackumentIsParsedOnce(t *testing.T) {
	t.Parallel()
	node, up := mirror(t, "--cache-size=16MiB")
	versions := make([]string, 5000/16)
	for i := range versions {
		versions[i] = fmt.Sprintf(`"1.%d.0":{"description":%q}`, i, strings.Repeat("x", 6000))
		up.Put(fmt.Sprintf("/a/-/a-1.%d.0.tgz", i), "tarball")
	}
	up.Put("/a", `{"versions":{`+strings.Join(versions, ",")+`}}`)
	node.Get(all+"/a", "Accept-Encoding", "gzip").Want(http.StatusOK)

	_, err := node.App.Store.DB().ExecContext(t.Context(), "UPDATE documents SET body = 'unreadable'")
	require.NoError(t, err)
	for i := range 20 {
		node.Get(fmt.Sprintf("%s/a/-/a-1.%d.0.tgz", all, i)).Want(http.StatusOK)
	}
	assert.Len(t, readAll(node, "a", "Accept", abbreviated).Versions, len(versions))
}

func TestThePackageNamedDashInstalls(t *testing.T) {
	t.Parallel()
	node, up := mirror(t)
	offer(t, up, "-", nil, map[string]time.Duration{"0.0.1": 0})
	node.Get(all+"/-").Want(http.StatusOK, all+"/-/-/--0.0.1.tgz")
	node.Get(all+"/-/-/--0.0.1.tgz").Want(http.StatusOK, "0.0.1")
}

func TestAVersionTooLongToIndexDoesNotTakeTheOthersWithIt(t *testing.T) {
	t.Parallel()
	node, up := apptest.Start(t, testenv.Postgres(t), rig.AllowLoopback), apptest.NewUpstream(t)
	node.API(http.MethodPost, "/namespaces/main/repositories", `{"name":"up","format":"npm","kind":"remote","remote":{"url":%q}}`, up.URL).Want(http.StatusCreated)
	noise, _ := io.ReadAll(io.LimitReader(rig.Noise("long"), 4000))
	up.Put("/a", fmt.Sprintf(`{"versions":{"1.0.0":{},"2.0.0-%x":{}}}`, noise))
	node.Get("/main/npm/up/a").Want(http.StatusOK, "1.0.0")
}
