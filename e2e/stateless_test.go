package e2e

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

var (
	proxyingCluster    = testenv.SharedCluster("--drain-interval=100ms", "--upstream-allow=127.0.0.1")
	redirectingCluster = testenv.SharedCluster("--drain-interval=100ms", "--delivery=redirect")
)

// ownRepository makes one in a cluster that other tests use too.
func ownRepository(t *testing.T, c *rig.Cluster, format string) repository {
	return createRepository(t, c.Client, format, "r"+strings.ToLower(rand.Text()))
}

// ask sends one request, follows no redirect, and wants a status.
func ask(t *testing.T, c rig.Client, method, path string, body []byte, status int, headers ...string) (http.Header, []byte) {
	t.Helper()
	request, err := http.NewRequest(method, c.URL+path, bytes.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+c.Token)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := new(http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, status, response.StatusCode, "%s %s: %.300s", method, path, answer)
	return response.Header, answer
}

func TestAnUploadContinuesOnOtherNodes(t *testing.T) {
	t.Parallel()
	c := proxyingCluster(t)
	image := "/v2/main/" + ownRepository(t, c, "oci").name + "/jam"
	const chunk = 3 << 20 // Joined, the chunks take S3 more than one part.
	content, err := io.ReadAll(io.LimitReader(rig.Noise("jam"), 3*chunk))
	require.NoError(t, err)
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(content))

	header, _ := ask(t, c.Nodes[0].Client, http.MethodPost, image+"/blobs/uploads/", nil, http.StatusAccepted)
	upload := strings.TrimPrefix(header.Get("Location"), c.Nodes[0].URL)
	for i := range 3 {
		from, to := i*chunk, (i+1)*chunk
		ask(t, c.Nodes[(i+1)%3].Client, http.MethodPatch, upload, content[from:to], http.StatusAccepted, fmt.Sprintf("Content-Range: %d-%d", from, to-1))
		header, _ = ask(t, c.Nodes[i].Client, http.MethodGet, upload, nil, http.StatusNoContent)
		assert.Equal(t, fmt.Sprint("0-", to-1), header.Get("Range"))
	}
	ask(t, c.Nodes[1].Client, http.MethodPut, upload+"?digest="+digest, nil, http.StatusCreated)
	_, stored := ask(t, c.Nodes[2].Client, http.MethodGet, image+"/blobs/"+digest, nil, http.StatusOK)
	assert.True(t, bytes.Equal(content, stored))
	_, part := ask(t, c.Nodes[0].Client, http.MethodGet, image+"/blobs/"+digest, nil, http.StatusPartialContent, "Range: bytes=8388600-8388619")
	assert.Equal(t, content[8388600:8388620], part)
}

func TestWhatOneNodeFetchesFromAnUpstreamAllHave(t *testing.T) {
	t.Parallel()
	ctx, c, upstream := t.Context(), proxyingCluster(t), testenv.Larder(t, "")
	remotes := map[string]string{}
	for n := range 6 {
		p := newParcel(n)
		require.NoError(t, p.publish(ctx, upstream.Client, p.home()))
		if n < 3 {
			remotes[p.format] = "r" + strings.ToLower(rand.Text())
			require.NoError(t, c.API(ctx, http.MethodPost, "/namespaces/main/repositories", map[string]any{
				"name": remotes[p.format], "format": p.format, "kind": "remote",
				"remote": map[string]string{"url": upstream.URL + p.home(), "token": upstream.Token},
			}, nil))
		}
	}
	fetch := func(first int, nodes ...*rig.Larder) {
		var clients errgroup.Group
		for n := first; n < first+3; n++ {
			for _, node := range nodes {
				p := newParcel(n)
				clients.Go(func() error { return p.fetch(ctx, node.Client, p.root(remotes[p.format])) })
			}
		}
		require.NoError(t, clients.Wait())
	}
	fetch(0, c.Nodes...) // The nodes race to fill the same files.
	fetch(3, c.Nodes[0])
	upstream.Kill()
	fetch(3, c.Nodes[1:]...)
	for _, name := range remotes {
		require.NoError(t, c.CheckDownloads(ctx, name, 6))
		counters, err := c.Counters(ctx, name)
		require.NoError(t, err)
		assert.EqualValues(t, 2, counters.Artifacts)
	}
}

func TestRedirectsHandOffWholeDownloadsAndNothingElse(t *testing.T) {
	t.Parallel()
	c := redirectingCluster(t)
	for n := range 6 {
		p := newParcel(n)
		repo := ownRepository(t, c, p.format)
		root, payload := p.root(repo.name), p.files[0]
		require.NoError(t, p.publish(t.Context(), c.Client, root))

		header, _ := ask(t, c.Client, http.MethodHead, root+payload.path, nil, http.StatusOK)
		assert.Equal(t, fmt.Sprint(len(payload.content)), header.Get("Content-Length"))
		ask(t, c.Client, http.MethodGet, root+payload.path, nil, http.StatusNotModified, "If-None-Match: "+header.Get("ETag"))
		_, part := ask(t, c.Client, http.MethodGet, root+payload.path, nil, http.StatusPartialContent, "Range: bytes=100-199")
		assert.Equal(t, payload.content[100:200], part)
		ask(t, c.Client, http.MethodGet, root+p.listing, nil, http.StatusOK)
		ask(t, rig.Client{URL: c.URL}, http.MethodGet, root+payload.path, nil, http.StatusUnauthorized)

		header, _ = ask(t, c.Client, http.MethodGet, root+payload.path, nil, http.StatusFound)
		assert.Contains(t, header.Get("Cache-Control"), "no-store")
		assert.Contains(t, header.Get("Location"), "X-Amz-Expires=300&")
		signed, err := rig.Client{URL: header.Get("Location")}.Get(t.Context(), "")
		require.NoError(t, err)
		assert.True(t, bytes.Equal(payload.content, signed))
		for _, manifest := range p.files[1:] {
			ask(t, c.Client, http.MethodGet, root+manifest.path, nil, http.StatusOK)
		}
		repo.requireDownloads(t, 1)
	}
}

func TestAStorageOutageAsksClientsToComeBack(t *testing.T) {
	t.Parallel()
	s3 := testenv.Proxy(t, testenv.S3Endpoint(t))
	node := testenv.Larder(t, "", "--storage-url", rig.StorageURL(s3.URL, rand.Text()))
	jar := newParcel(1)
	path, content := jar.home()+jar.files[0].path, jar.files[0].content
	require.NoError(t, jar.publish(t.Context(), node.Client, jar.home()))

	s3.Refuse()
	header, _ := ask(t, node.Client, http.MethodGet, path, nil, http.StatusServiceUnavailable)
	assert.NotEmpty(t, header.Get("Retry-After"))
	header, _ = ask(t, node.Client, http.MethodPut, path+".asc", content[:10], http.StatusServiceUnavailable)
	assert.NotEmpty(t, header.Get("Retry-After"))
	ask(t, node.Client, http.MethodGet, jar.home()+jar.listing, nil, http.StatusOK)
	ask(t, node.Client, http.MethodGet, "/healthz", nil, http.StatusOK)

	s3.Restore()
	require.NoError(t, jar.fetch(t.Context(), node.Client, jar.home()))
	ask(t, node.Client, http.MethodGet, path+".asc", nil, http.StatusNotFound)
	require.NoError(t, node.CheckDownloads(t.Context(), "maven", 1))
}

func TestSettingsThatWouldSplitAClusterAreRefused(t *testing.T) {
	t.Parallel()
	c, otherKey := newCluster(t, "--storage-url", testenv.S3(t)), "--secret-key="+strings.Repeat("6b", 32)
	c.start()
	for flags, reason := range map[string]string{
		otherKey:                                "same --secret-key",
		"--secret-key=":                         "same --secret-key",
		"--storage-url=":                        "same --storage-url",
		"--storage-url=" + testenv.S3(t):        "same --storage-url",
		"--database-url=" + testenv.Postgres(t): "belongs to another database",
		"--storage-url= --delivery=redirect":    "needs an s3:// --storage-url",
	} {
		node := c.node(strings.Fields(flags)...)
		assert.ErrorContains(t, node.Start(t.Context()), reason, flags)
		assert.NoFileExists(t, filepath.Join(node.Data, "secret-key"))
	}

	c.start(otherKey, "--replace-secret-key")
	c.start(otherKey)
	assert.ErrorContains(t, c.node().Start(t.Context()), "same --secret-key")

	_, err := c.sql.Exec(t.Context(), "UPDATE instance SET needs_schema = 999")
	require.NoError(t, err)
	assert.ErrorContains(t, c.node(otherKey).Start(t.Context()), "upgrade the program")
}
