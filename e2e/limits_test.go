package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

const (
	repositoriesAPI = "/api/v1/namespaces/main/repositories"
	mavenMetadata   = "/org/a/maven-metadata.xml"
	bulkAudit       = "/main/npm/npm-all/-/npm/v1/security/advisories/bulk"
	treeAudit       = "/main/npm/npm-all/-/npm/v1/security/audits/quick"
)

// endless repeats a text for good.
type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(e), max(1, len(p)/len(e)))), nil
}

// bomb is gzip for a start, and then so many MiB of a text. It takes no time to make, since gzip streams can be joined.
func bomb(start, text string, mib int) string {
	pack := func(text string) string {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, _ = io.WriteString(packer, text)
		_ = packer.Close()
		return packed.String()
	}
	return pack(start) + strings.Repeat(pack(strings.Repeat(text, 1<<20/len(text))), mib)
}

// numbered joins so many fillings of a pattern.
func numbered(pattern, separator string, count int) string {
	texts := make([]string, count)
	for n := range texts {
		texts[n] = fmt.Sprintf(pattern, n)
	}
	return strings.Join(texts, separator)
}

func TestEachDefaultLimitRefusesQuicklyByName(t *testing.T) {
	t.Parallel()
	upstream, node := apptest.NewUpstream(t), testenv.Larder(t, "", rig.AllowLoopback)
	admin := apptest.Connect(t, node.URL, node.Token)
	mirrorAll(t, node, upstream.URL)
	upload, err := node.BeginUpload(t.Context(), apptest.OCI)
	require.NoError(t, err)

	// These bodies never come, so only a refusal by the declared length ends the exchange.
	for _, c := range []struct {
		line, start string
		length      int64
		limit       string
	}{
		{"PUT /main/maven/maven/org/a/1/a-1.jar", "", 5<<30 + 1, "5.0 GiB (--max-file-size)"},
		{"PUT /main/npm/npm/a", `{"_attachments":{"a.tgz":{"data":"`, 7 << 30, "5.0 GiB (--max-file-size)"},
		{"POST " + apptest.OCI + "/blobs/uploads/?digest=sha256:" + sha256Hex(nil), "", 50<<30 + 1, "50 GiB (--max-blob-size)"},
		{"PATCH " + upload, "", 50<<30 + 1, "50 GiB (--max-blob-size)"},
		{"PUT " + apptest.OCI + "/manifests/v1", "", 4<<20 + 1, "4.0 MiB (--max-manifest-size)"},
	} {
		answer := readAnswer(t, begin(t, node, head(node, c.line, c.length)+c.start))
		reason, err := io.ReadAll(answer.Body)
		require.NoError(t, err)
		require.Equal(t, http.StatusRequestEntityTooLarge, answer.StatusCode, c.line)
		require.Contains(t, string(reason), c.limit, c.line)
	}

	// These declare no length, and never end.
	for _, c := range []struct{ line, start, limit string }{
		{"PUT " + apptest.OCI + "/manifests/v1", "", "--max-manifest-size"},
		{"PUT /main/npm/npm/a", "", "--max-manifest-size"},
		{"PUT /main/npm/npm/a", `{"readme":"`, "--max-manifest-size"},
		{"PUT /main/maven/maven" + mavenMetadata, "<metadata>" + strings.Repeat("<a>"+strings.Repeat(" ", 1<<10)+"</a>", 4<<10), "--max-manifest-size"},
		{"POST " + bulkAudit, "", "--max-manifest-size"},
		{"PUT /main/maven/maven/org/a/1/a-1.jar.sha1", "", "a checksum file"},
		{"POST " + repositoriesAPI, "", "1.0 MiB (--max-request-size)"},
		{"PUT /main/npm/npm/-/user/org.couchdb.user:a", "", "--max-request-size"},
		{"PUT /main/npm/npm/-/package/a/dist-tags/next", "", "--max-request-size"},
		{"POST /v2/token", "", "--max-request-size"},
	} {
		method, path, _ := strings.Cut(c.line, " ")
		_, err := node.Do(t.Context(), method, path, io.MultiReader(strings.NewReader(c.start), endless(" ")))
		require.Contains(t, requireStatus(t, http.StatusRequestEntityTooLarge, err), c.limit, c.line)
	}

	versions := `{"versions":{` + numbered(`"1.0.%d":{}`, ",", 100_001) + `}}`
	admin.Do(http.MethodPut, apptest.NPM+"/a", []byte(versions)).Want(http.StatusRequestEntityTooLarge, "100000 versions (--max-versions)")
	upstream.Put("/many", versions)
	admin.Get("/main/npm/npm-remote/many").Want(http.StatusBadGateway, "100000 versions (--max-versions)")
	virtual := `{"name":"all","format":"npm","kind":"virtual","members":[` + numbered(`"m%d"`, ",", 21) + `]}`
	admin.Do(http.MethodPost, repositoriesAPI, []byte(virtual)).Want(http.StatusBadRequest, "20", "--max-members")
	requirePeak(t, node, 200)

	upstream.Put("/bomb", bomb("", " ", 10_000), "Content-Encoding", "gzip")
	admin.Get("/main/npm/npm-remote/bomb").Want(http.StatusBadGateway, "256 MiB (--max-listing-size)")
	requirePeak(t, node, 2*256+250)
}

func TestBombsAndDeepNestingTakeLittleMemory(t *testing.T) { //nolint:tparallel // The cases share one peak of memory.
	t.Parallel()
	const listingMiB = 16
	deep := func(opening string, size int) string { return strings.Repeat(opening, (size-100)/len(opening)) }
	const manifest, request = 4 << 20, 1 << 20
	tree := strings.Repeat(`{"dependencies":{"a":`, 100_000) + "{}" + strings.Repeat("}}", 100_000)
	builds := "<metadata><versioning><snapshotVersions>" + numbered("<snapshotVersion><value>%d</value></snapshotVersion>", "", 100_001) + "</snapshotVersions></versioning></metadata>"
	upstream, node := apptest.NewUpstream(t), testenv.Larder(t, "", rig.AllowLoopback, fmt.Sprintf("--max-listing-size=%dMiB", listingMiB))
	admin := apptest.Connect(t, node.URL, node.Token)
	mirrorAll(t, node, upstream.URL)

	for name, c := range map[string]struct {
		// With a GET, the body is what the upstream answers, and is gzip.
		line, body string
		status     int
		cause      string
	}{
		"a deep publish":      {"PUT /main/npm/npm/a", `{"versions":{"1.0.0":` + deep(`{"a":`, manifest), 400, "depth"},
		"a deep manifest":     {"PUT " + apptest.OCI + "/manifests/v1", `{"a":` + deep("[", manifest), 400, "depth"},
		"a wide manifest":     {"PUT " + apptest.OCI + "/manifests/v1", `{"schemaVersion":2,"config":{},"layers":[` + deep("{},", manifest) + "{}]}", 413, "entries"},
		"a deep API request":  {"POST " + repositoriesAPI, `{"name":` + deep("[", request), 400, "depth"},
		"a wide API request":  {"POST " + repositoriesAPI, `{"name":"a","format":"npm","members":[` + deep("0,", request) + "0]}", 413, "entries"},
		"deep metadata":       {"PUT /main/maven/maven" + mavenMetadata, "<metadata>" + deep("<a>", manifest), 400, "deep"},
		"a deep audit":        {"POST " + treeAudit, tree, 400, "depth"},
		"a wide audit":        {"POST " + bulkAudit, "{" + numbered(`"%x":0`, ",", 400_000) + "}", 413, "names"},
		"an audit bomb":       {"POST " + bulkAudit, bomb("", " ", 1000), 413, "--max-manifest-size"},
		"a publish bomb":      {"PUT /main/npm/npm/a", bomb("", " ", 1000), 400, "not a package document"},
		"an API bomb":         {"POST " + repositoriesAPI, bomb("", " ", 500), 400, "invalid character"},
		"a packument bomb":    {"GET /main/npm/npm-all/b", bomb("", " ", 1000), 502, "--max-listing-size"},
		"a deep packument":    {"GET /main/npm/npm-all/b", bomb(`{"versions":`, "[", listingMiB-1), 502, "depth"},
		"a wide packument":    {"GET /main/npm/npm-all/b", bomb(`{`, `"":0,`, listingMiB-1), 502, "members"},
		"a metadata bomb":     {"GET /main/maven/maven-all" + mavenMetadata, bomb("", " ", 1000), 502, "--max-listing-size"},
		"deep upstream XML":   {"GET /main/maven/maven-all" + mavenMetadata, bomb("<metadata>", "<a>", listingMiB-1), 502, "deep"},
		"wide upstream XML":   {"GET /main/maven/maven-all" + mavenMetadata, bomb("<metadata><plugins>", "<plugin/>", listingMiB-1), 502, "elements"},
		"a tag of attributes": {"GET /main/maven/maven-all" + mavenMetadata, bomb("<metadata", ` a=""`, listingMiB-1), 502, "longer"},
		"entities":            {"GET /main/maven/maven-all" + mavenMetadata, bomb(`<!DOCTYPE a [<!ENTITY a "&a;&a;">]><metadata>&a;</metadata>`, " ", 0), 502, "entity"},
		"countless builds":    {"GET /main/maven/maven-all/org/a/1-SNAPSHOT/maven-metadata.xml", bomb(builds, " ", 0), 502, "--max-versions"},
		"a wide tag list":     {"GET /v2/main/oci-all/a/tags/list", bomb(`{"tags":[`, `"",`, listingMiB-1), 502, "entries"},
		"countless keywords":  {"PUT /main/npm/npm/a", `{"versions":{"1.0.0":{"name":"a","version":"1.0.0","keywords":[` + deep("0,", manifest) + `0]}},"_attachments":{"a":{"data":"AAAA"}}}`, 201, "ok"},
		"a tag list bomb":     {"GET /v2/main/oci-all/a/tags/list", bomb("", " ", 1000), 502, "--max-listing-size"},
	} {
		method, path, _ := strings.Cut(c.line, " ")
		var encoding []string
		if strings.HasPrefix(c.body, "\x1f\x8b") {
			encoding = []string{"Content-Encoding", "gzip"}
		}
		if method == http.MethodGet {
			for _, asked := range []string{"/b", mavenMetadata, "/org/a/1-SNAPSHOT/maven-metadata.xml", "/v2/a/tags/list"} {
				upstream.Put(asked, c.body, encoding...)
			}
			c.body = ""
		}
		t.Run(name, func(t *testing.T) {
			admin.For(t).Do(method, path, []byte(c.body), encoding...).Want(c.status, c.cause)
			admin.For(t).Get("/debug/pprof/heap?gc=1").Want(http.StatusOK) // So that no case's garbage counts towards the next.
			requirePeak(t, node, 300)
		})
	}
}
