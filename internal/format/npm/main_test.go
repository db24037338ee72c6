package npm_test

import (
	"encoding/json"
	"flag"
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/testenv"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line may name another.
	testenv.Main(m)
}

const (
	repo        = apptest.NPM
	abbreviated = "application/vnd.npm.install-v1+json"
)

// packument is what clients read, edit and send back.
type packument struct {
	Name     string                    `json:"name"`
	Revision string                    `json:"_rev"`
	Tags     map[string]string         `json:"dist-tags"`
	Versions map[string]map[string]any `json:"versions"`
	Time     map[string]string         `json:"time"`
	Readme   string                    `json:"readme"`
}

func read(node *apptest.Node, name string, headers ...string) packument {
	return apptest.Decode[packument](node.Get(repo+"/"+name, headers...).Want(http.StatusOK))
}

func (p packument) versions() []string { return slices.Sorted(maps.Keys(p.Versions)) }

func (p packument) dist(version, field string) any {
	dist, _ := p.Versions[version]["dist"].(map[string]any)
	return dist[field]
}

// deprecate sends the document back as npm deprecate does.
func (p packument) deprecate(t *testing.T, c apptest.Client, version, message string) apptest.Response {
	t.Helper()
	p.Versions[version]["deprecated"] = message
	return c.Do(http.MethodPut, repo+"/"+p.Name, encode(t, p))
}

// unpublish sends the first of the two requests of npm unpublish.
func (p packument) unpublish(t *testing.T, c apptest.Client, version string) apptest.Response {
	t.Helper()
	p.Versions = maps.Clone(p.Versions)
	delete(p.Versions, version)
	return c.Do(http.MethodPut, repo+"/"+p.Name+"/-rev/"+p.Revision, encode(t, p))
}

func encode[T any](t *testing.T, document T) []byte {
	t.Helper()
	text, err := json.Marshal(document)
	require.NoError(t, err)
	return text
}

// release returns a publish of a@1.0.0, whose tarball is the text "tarball",
// with more members in its manifest and among its attachments.
func release(manifest, attachments string) string {
	return `{"name":"a","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"a","version":"1.0.0"` + manifest + `}},` +
		`"_attachments":{"a-1.0.0.tgz":{"data":"dGFyYmFsbA=="}` + attachments + `}}`
}
