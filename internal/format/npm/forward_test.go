package npm_test

import (
	"bytes"
	"compress/gzip"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
)

func gzipped(t *testing.T, text string) []byte {
	t.Helper()
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write([]byte(text))
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return packed.Bytes()
}

func TestAuditsTellTheUpstreamNothingPrivate(t *testing.T) {
	t.Parallel()
	const bulk, quick, report = "/-/npm/v1/security/advisories/bulk", "/-/npm/v1/security/audits/quick", `{"left-pad":[{"id":1}]}`
	node, up := mirror(t)
	node.PublishNPM("@acme/secret", "1.0.0")
	node.Do(http.MethodPost, all+bulk, []byte("{}")).Want(http.StatusNotFound, "nothing was audited")

	for _, c := range []struct{ route, sent, forwarded string }{
		{bulk, `{"@acme/secret":["1.0.0"],"left-pad":["1.3.0"]}`, `{"left-pad":["1.3.0"]}`},
		{bulk, `{"@acme/secret":["1.0.0"]}`, `{}`},
		{
			quick,
			`{"name":"@acme/app","requires":{"@acme/secret":"^1","nick":"npm:@acme/secret@^1","pad":"npm:left-pad@1.3.0"},"dependencies":{
				"@acme/secret":{"version":"1.0.0","resolved":"https://x/@acme/secret","dependencies":{"left-pad":{"version":"1.3.0","dev":true}}},
				"nick":{"version":"npm:@acme/secret@1.0.0"},"tool":{"version":"git+https://token@git.example/acme/tool"}}}`,
			`{"name":"project","requires":{"_hosted-1":"^1","nick":"npm:_hosted-1@^1","pad":"npm:left-pad@1.3.0"},"dependencies":{
				"_hosted-1":{"version":"1.0.0","dependencies":{"left-pad":{"version":"1.3.0","dev":true}}},
				"nick":{"version":"npm:_hosted-1@1.0.0"},"tool":{"version":"0.0.0-unlisted"}}}`,
		},
	} {
		up.Asked()
		up.Put(c.route, string(gzipped(t, report)), "Content-Encoding", "gzip")
		assert.JSONEq(t, report, string(node.Do(http.MethodPost, all+c.route, []byte(c.sent)).Want(http.StatusOK).Body))
		node.Do(http.MethodPost, all+c.route, gzipped(t, c.sent), "Content-Encoding", "gzip").Want(http.StatusOK, report)
		asked := up.Asked()
		require.Len(t, asked, 2)
		for _, question := range asked {
			assert.Equal(t, "POST "+c.route, question.Line)
			assert.JSONEq(t, c.forwarded, question.Body)
			assert.Empty(t, question.Header.Get("Authorization"))
		}
	}

	node.Do(http.MethodPost, all+bulk, []byte("{}"), "Content-Encoding", "gzip").Want(http.StatusBadRequest, "labelled gzip")
	node.Do(http.MethodPost, all+bulk, gzipped(t, "{}")[:15], "Content-Encoding", "gzip").Want(http.StatusBadRequest, "labelled gzip")
	up.Put(bulk, "")
	node.Do(http.MethodPost, all+bulk, []byte("{}")).Want(http.StatusBadGateway)
}

func TestSearchIsMerged(t *testing.T) {
	t.Parallel()
	node, up := mirror(t)
	node.PublishNPM("jam-home", "1.0.0")
	node.Configure("all", `{"blocked":["jam-bad"]}`)
	up.Put("/-/v1/search", `{"total":40,"objects":[{"package":{"name":"jam-home","version":"99.0.0"}},
		{"package":{"name":"jam-bad","version":"1.0.0"}},{"package":{"name":"jam-shop","version":"2.0.0"}},null]}`)
	search := func(query string) (found []string) {
		t.Helper()
		type answer struct {
			Objects []struct {
				Package map[string]any `json:"package"`
			} `json:"objects"`
		}
		for _, hit := range apptest.Decode[answer](node.Get(all + "/-/v1/search?" + query).Want(http.StatusOK)).Objects {
			found = append(found, hit.Package["name"].(string)+"@"+hit.Package["version"].(string))
		}
		return found
	}
	assert.Equal(t, []string{"jam-home@1.0.0", "jam-shop@2.0.0"}, search("text=jam&size=10"))
	assert.Equal(t, []string{"jam-shop@2.0.0"}, search("text=jam&size=10&from=10"))
	assert.Equal(t, []string{"jam-home@1.0.0"}, search("text=jam-home"))
	assert.Equal(t, []string{"GET /-/v1/search?from=0&size=9&text=jam", "GET /-/v1/search?from=9&size=10&text=jam"}, up.Lines())

	node.Configure("up", `{"remote":{"min_release_age":"1d"}}`)
	offer(t, up, "jam-shop", map[string]string{"latest": "2.0.0"}, map[string]time.Duration{"1.0.0": 48 * time.Hour, "2.0.0": 0})
	offer(t, up, "jam-new", nil, map[string]time.Duration{"1.0.0": 0})
	up.Put("/-/v1/search", `{"objects":[{"package":{"name":"jam-shop","version":"2.0.0"}},{"package":{"name":"jam-new","version":"1.0.0"}},
		{"package":{"name":"jam-old","version":"1.0.0","date":"2020-01-01T00:00:00.000Z"}}]}`)
	assert.Equal(t, []string{"jam-home@1.0.0", "jam-shop@1.0.0", "jam-old@1.0.0"}, search("text=jam"))
	node.Configure("up", `{"remote":{"min_release_age":"0s"}}`)

	offer(t, up, "jam-cached", nil, map[string]time.Duration{"3.0.0": 0})
	node.Get(all + "/jam-cached/-/jam-cached-3.0.0.tgz").Want(http.StatusOK)
	node.Configure("up", `{"remote":{"offline":true}}`)
	assert.Equal(t, []string{"jam-home@1.0.0", "jam-cached@3.0.0"}, search("text=jam"))
}
