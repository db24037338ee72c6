package maven_test

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/xml"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	root = "/main/maven/maven/"
	lib  = root + "com/acme/lib/"
)

// repository is the first Maven repository of a node.
type repository struct {
	*apptest.Node
	t *testing.T
}

func each(t *testing.T, test func(*testing.T, repository)) {
	t.Helper()
	apptest.Each(t, func(t *testing.T, n *apptest.Node) { test(t, repository{n, t}) })
}

func (r repository) put(path, body string, headers ...string) apptest.Response {
	r.t.Helper()
	return r.Do(http.MethodPut, path, []byte(body), headers...)
}

// publish stores files of lib that hold their own paths.
func (r repository) publish(paths ...string) {
	r.t.Helper()
	for _, path := range paths {
		r.put(lib+path, path).Want(http.StatusCreated)
	}
}

func (r repository) text(path string) string {
	r.t.Helper()
	return string(r.Get(path).Want(http.StatusOK).Body)
}

func (r repository) trash(version string) {
	r.t.Helper()
	answer := r.API(http.MethodDelete, "/namespaces/main/repositories/maven/versions?package=com.acme:lib&version="+version, "")
	require.Less(r.t, answer.Status, 300, "%s", answer.Body)
}

type metadata struct {
	Group     string   `xml:"groupId"`
	Latest    string   `xml:"versioning>latest"`
	Release   string   `xml:"versioning>release"`
	Versions  []string `xml:"versioning>versions>version"`
	Timestamp string   `xml:"versioning>snapshot>timestamp"`
	Build     int      `xml:"versioning>snapshot>buildNumber"`
	Files     []entry  `xml:"versioning>snapshotVersions>snapshotVersion"`
	Plugins   []plugin `xml:"plugins>plugin"`
}

type entry struct {
	Classifier string `xml:"classifier"`
	Extension  string `xml:"extension"`
	Value      string `xml:"value"`
}

type plugin struct {
	Prefix   string `xml:"prefix"`
	Artifact string `xml:"artifactId"`
	Name     string `xml:"name"`
}

// metadata reads a folder's document, which must match its checksums.
func (r repository) metadata(folder string) (document metadata) {
	r.t.Helper()
	require.NoError(r.t, xml.Unmarshal([]byte(r.verified(folder+"maven-metadata.xml")), &document))
	return document
}

// verified returns a file that matches all its checksum files and headers.
func (r repository) verified(path string) string {
	r.t.Helper()
	answer := r.Get(path, "Accept-Encoding", "gzip").Want(http.StatusOK)
	for algorithm, digest := range checksums(string(answer.Body)) {
		assert.Equal(r.t, digest, r.text(path+"."+algorithm))
		assert.Equal(r.t, digest, answer.Header.Get("X-Checksum-"+algorithm))
	}
	return string(answer.Body)
}

func checksums(text string) map[string]string {
	b := []byte(text)
	return map[string]string{
		"md5": fmt.Sprintf("%x", md5.Sum(b)), "sha1": fmt.Sprintf("%x", sha1.Sum(b)),
		"sha256": fmt.Sprintf("%x", sha256.Sum256(b)), "sha512": fmt.Sprintf("%x", sha512.Sum512(b)),
	}
}
