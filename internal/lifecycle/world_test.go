package lifecycle_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/accounting"
	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/lifecycle"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const repositories = "/namespaces/main/repositories/"

// atOnce makes everything due at the next collection.
var atOnce = []string{"--trash-retention=0s", "--gc-grace=0s"}

// world is a node, with the calls that these tests share.
type world struct {
	*apptest.Node
	t           *testing.T
	databaseURL string
}

func start(t *testing.T, databaseURL, folder string, flags ...string) world {
	return world{apptest.Start(t, databaseURL, append([]string{"--storage-url=file://" + folder}, flags...)...), t, databaseURL}
}

func each(t *testing.T, test func(*testing.T, world), flags ...string) {
	t.Helper()
	t.Parallel()
	testenv.Engines(t, func(t *testing.T, url string) { test(t, start(t, url, t.TempDir(), flags...)) })
}

func (w world) collect() lifecycle.CollectReport {
	w.t.Helper()
	report := apptest.Decode[lifecycle.CollectReport](w.API(http.MethodPost, "/admin/gc", "").Want(http.StatusOK))
	require.Empty(w.t, report.Problems.Problems)
	return report
}

func (w world) retain(query string) lifecycle.RetentionReport {
	w.t.Helper()
	report := apptest.Decode[lifecycle.RetentionReport](w.API(http.MethodPost, "/admin/retention"+query, "").Want(http.StatusOK))
	require.Empty(w.t, report.Problems.Problems)
	return report
}

func (w world) verify() []lifecycle.Damage {
	w.t.Helper()
	return apptest.Decode[lifecycle.VerifyReport](w.API(http.MethodPost, "/admin/verify", "").Want(http.StatusOK)).Problems
}

func (w world) keep(repository, rules string) {
	w.t.Helper()
	w.API(http.MethodPatch, repositories+repository, `{"retention":%s}`, rules).Want(http.StatusOK)
}

func (w world) requireNoDrift() {
	w.t.Helper()
	require.Empty(w.t, apptest.Decode[accounting.ReconcileReport](w.API(http.MethodPost, "/admin/reconcile", "").Want(http.StatusOK)).Drift)
}

func (w world) namespace() registry.Namespace {
	w.t.Helper()
	w.API(http.MethodPost, "/admin/drain", "").Want(http.StatusOK)
	return apptest.Decode[registry.Namespace](w.API(http.MethodGet, "/namespaces/main", "").Want(http.StatusOK))
}

func (w world) requireEmpty() {
	w.t.Helper()
	w.requireNoDrift()
	assert.Empty(w.t, w.Objects())
	assert.Zero(w.t, w.Rows("versions", "files", "blobs", "repository_blobs", "edges", "tags", "uploads"))
	assert.Zero(w.t, w.namespace().DeduplicatedSizeBytes)
}

func (w world) exec(statement string) {
	w.t.Helper()
	_, err := w.App.Store.DB().ExecContext(w.t.Context(), statement)
	require.NoError(w.t, err)
}

func (w world) objectOf(content string) string {
	w.t.Helper()
	for _, path := range w.Objects() {
		if stored, _ := os.ReadFile(path); string(stored) == content {
			return path
		}
	}
	require.FailNow(w.t, "no object has this content")
	return ""
}

func (w world) versions(repository, pkg string) (names []string) {
	w.t.Helper()
	for _, version := range apptest.Items[registry.VersionSummary](w.Client, repositories+repository+"/versions?package="+pkg) {
		names = append(names, version.Version)
	}
	return names
}

func jar(version string) string {
	return "/main/maven/maven/com/acme/lib/" + version + "/lib-" + version + ".jar"
}

func (w world) putJar(version, content string) apptest.Response {
	return w.Do(http.MethodPut, jar(version), []byte(content))
}

func (w world) trashJar(version string) {
	w.t.Helper()
	w.API(http.MethodDelete, repositories+"maven/versions?package=com.acme:lib&version="+version, "").Want(http.StatusNoContent)
}

func digestOf(content string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(content))) }

const (
	manifestType = "application/vnd.oci.image.manifest.v1+json"
	app          = "/v2/main/images/app"
)

func describe(mediaType, content string) string {
	return fmt.Sprintf(`{"mediaType":%q,"digest":%q,"size":%d}`, mediaType, digestOf(content), len(content))
}

// manifestOf takes a config and layers. subject may be empty.
func manifestOf(subject string, blobs ...string) string {
	parts := make([]string, len(blobs))
	for i, content := range blobs {
		parts[i] = describe("application/octet-stream", content)
	}
	if subject != "" {
		subject = `,"subject":` + describe(manifestType, subject)
	}
	return fmt.Sprintf(`{"schemaVersion":2,"mediaType":%q,"config":%s,"layers":[%s]%s}`, manifestType, parts[0], strings.Join(parts[1:], ","), subject)
}

func indexOf(children ...string) string {
	parts := make([]string, len(children))
	for i, child := range children {
		parts[i] = describe(manifestType, child)
	}
	return `{"schemaVersion":2,"mediaType":"application/vnd.oci.image.index.v1+json","manifests":[` + strings.Join(parts, ",") + `]}`
}

func (w world) putBlob(image, content string) apptest.Response {
	return w.Do(http.MethodPost, image+"/blobs/uploads/?digest="+digestOf(content), []byte(content))
}

// push sends blobs and then a manifest, by digest if there is no tag.
func (w world) push(tag, manifest string, blobs ...string) string {
	w.t.Helper()
	for _, content := range blobs {
		w.putBlob(app, content).Want(http.StatusCreated)
	}
	if tag == "" {
		tag = digestOf(manifest)
	}
	w.Do(http.MethodPut, app+"/manifests/"+tag, []byte(manifest)).Want(http.StatusCreated)
	return manifest
}

func (w world) pushImage(tag string, blobs ...string) string {
	w.t.Helper()
	return w.push(tag, manifestOf("", blobs...), blobs...)
}

// pushSigned returns a tagged index, its two children, and the signatures of the index and of a child.
func (w world) pushSigned(tag string) []string {
	w.t.Helper()
	amd, arm := w.pushImage("", tag+" amd", "base"), w.pushImage("", tag+" arm", "base")
	index := w.push(tag, indexOf(amd, arm))
	cosign := w.pushImage(strings.Replace(digestOf(index), ":", "-", 1)+".sig", tag+" cosign")
	return []string{index, amd, arm, cosign, w.push("", manifestOf(amd, tag+" notation"), tag+" notation")}
}

func (w world) wantManifests(status int, manifests ...string) {
	w.t.Helper()
	for _, manifest := range manifests {
		w.Get(app + "/manifests/" + digestOf(manifest)).Want(status)
	}
}
