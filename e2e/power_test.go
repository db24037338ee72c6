package e2e

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

func noise(seed string, size int64) []byte {
	content, _ := io.ReadAll(io.LimitReader(rig.Noise(seed), size))
	return content
}

func sha256Hex(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// markedWrites sends each write under a mark, which is both its request's id and
// a text that its commit is the first to store. So a trace shows which commit is whose.
type markedWrites struct {
	apptest.Client
	t *testing.T

	mu    sync.Mutex
	marks []string
}

func (m *markedWrites) send(mark, method, path string, body []byte) apptest.Response {
	answer := m.Do(method, path, body, "X-Request-Id", mark)
	assert.Equal(m.t, 2, answer.Status/100, "%s %s: %s", method, path, answer.Body)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.marks = append(m.marks, mark)
	return answer
}

// objectsPerWriter is how many [markedWrites.inEveryFormat] stores.
const objectsPerWriter = 6

func (m *markedWrites) inEveryFormat(name string) {
	pkg := rig.NPMPackage{Name: name, Version: "1.0.0"}
	m.send(sha256Hex(pkg.Tarball()), http.MethodPut, apptest.NPM+pkg.Path(), pkg.Document())
	m.send(name+"-tag", http.MethodPut, apptest.NPM+"/-/package/"+name+"/dist-tags/"+name+"-tag", []byte(`"1.0.0"`))
	jar := noise(name+"jar", 300_000)
	m.send(sha256Hex(jar), http.MethodPut, "/main/maven/maven/org/"+name+"/1/"+name+"-1.jar", jar)

	image, config, layer := "/v2/main/images/"+name+"-image", noise(name+"config", 100), noise(name+"layer", 2000)
	upload := m.send(name+"-image", http.MethodPost, image+"/blobs/uploads/", nil).Header.Get("Location")
	m.send(sha256Hex(layer[:1000]), http.MethodPatch, upload, layer[:1000])
	m.send(sha256Hex(layer), http.MethodPut, upload+"?digest=sha256:"+sha256Hex(layer), layer[1000:])
	m.send(sha256Hex(config), http.MethodPost, image+"/blobs/uploads/?digest=sha256:"+sha256Hex(config), config)
	manifest := fmt.Appendf(nil, `{"schemaVersion":2,"config":{"digest":"sha256:%s","size":100}}`, sha256Hex(config))
	m.send(sha256Hex(manifest), http.MethodPut, image+"/manifests/v1", manifest)
}

func TestBytesAreSyncedBeforeTheirCommitAndTheCommitBeforeItsAnswer(t *testing.T) {
	t.Parallel()
	const writers = 4 // Enough to share syncs and commits.
	upstream, node := apptest.NewUpstream(t), testenv.NewLarder(t, rig.AllowLoopback)
	output := filepath.Join(t.TempDir(), "trace")
	node.Token, node.Data = "", filepath.Join(node.Data, "below", "new", "folders")
	node.Launcher = []string{
		testenv.Need(t, "strace"), "--daemonize", "--seccomp-bpf", "--follow-forks", "--decode-fds=path", "--string-limit=5000", "--signal=none",
		"--output=" + output, "--trace=?" + strings.Join(slices.Collect(maps.Keys(tracedCalls)), ",?"),
	}
	require.NoError(t, node.Start(t.Context()))
	node.Token = strings.TrimSpace(readText(t, filepath.Join(node.Data, "admin-token")))

	m := &markedWrites{Client: apptest.Connect(t, node.URL, node.Token), t: t}
	var together sync.WaitGroup
	for n := range writers {
		together.Go(func() { m.inEveryFormat(fmt.Sprint("writer", n)) })
	}
	together.Wait()
	token := apptest.Decode[auth.Token](m.send("a-new-token", http.MethodPost, "/api/v1/tokens", []byte(`{"name":"a-new-token"}`)))
	m.send("token.revoke", http.MethodDelete, fmt.Sprintf("/api/v1/tokens/%d", token.ID), nil)
	m.send("version.delete", http.MethodDelete, "/api/v1"+mainNPM+"/versions?package=writer0&version=1.0.0", nil)
	upstream.Put("/org/cached/1/cached-1.jar", string(noise("cached", 300_000)))
	require.NoError(t, node.Mirror(t.Context(), "maven", "maven", upstream.URL))
	m.Get("/main/maven/maven-remote/org/cached/1/cached-1.jar").Want(http.StatusOK)
	m.Get("/main/maven/maven/org/writer0/1/writer0-1.jar").Want(http.StatusOK)
	m.Get("/healthz", "X-Request-Id", "the-end").Want(http.StatusOK)

	var text []byte
	require.Eventually(t, func() bool {
		text, _ = os.ReadFile(output)
		return strings.Contains(string(text), "the-end")
	}, time.Minute, 10*time.Millisecond)
	tr := parseTrace(string(text))
	data, err := filepath.EvalSymlinks(node.Data)
	require.NoError(t, err)
	wal, blobs := filepath.Join(data, "larder.db-wal"), filepath.Join(data, "blobs")+"/"

	objects := 0
	for _, made := range tr {
		key := strings.TrimPrefix(made.path, blobs)
		if _, isObject := blob.MadeAt(key); isObject && made.effect == makes {
			naming, named := tr.first(writes, wal, key)
			require.True(t, named, key)
			assert.NoError(t, tr.whole(made.path, naming.began))
			objects++
		}
	}
	assert.Equal(t, writers*objectsPerWriter+1, objects)

	for _, mark := range m.marks {
		commit, committed := tr.first(writes, wal, mark)
		answer, answered := tr.first(writes, "socket:", "HTTP/1.1 2", "X-Request-Id: "+mark)
		require.True(t, committed && answered, mark)
		assert.NoError(t, tr.syncedBetween(wal, commit, answer.began), mark)
		assert.NoError(t, tr.reachable(wal, answer.began), mark)
	}

	ready, _ := tr.first(writes, "socket:", "HTTP/1.1 2")
	for _, secret := range []string{"secret-key", "admin-token"} {
		assert.NoError(t, tr.whole(filepath.Join(data, secret), ready.began))
	}
	assert.NoError(t, tr.reachable(filepath.Join(data, "larder.db"), ready.began))
	_, sent := tr.first(writes, "socket:", "sendfile(", blobs)
	assert.True(t, sent, "a large file goes out by sendfile")
}
