package oci_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

// begin opens an upload, sends it chunks, and returns its address.
func begin(c apptest.Client, chunks ...string) string {
	upload := c.Do("POST", app+"/blobs/uploads/", nil).Want(202).Header.Get("Location")
	for _, chunk := range chunks {
		c.Do("PATCH", upload, []byte(chunk)).Want(202)
	}
	return upload
}

func finish(c apptest.Client, upload string, d digest.Digest, rest string) apptest.Response {
	return c.Do("PUT", upload+"?digest="+d.String(), []byte(rest))
}

func requireNothingStored(t *testing.T, node *apptest.Node) {
	t.Helper()
	require.Empty(t, node.Objects())
	require.Zero(t, node.Rows("packages", "blobs", "files", "uploads", "upload_chunks"))
}

func TestEveryWayOfUploadingLeavesOneObject(t *testing.T) {
	t.Parallel()
	ways := [][]string{{""}, {"a"}, {"b", ""}, {"c", "c"}, {"d", "d", ""}, {"", "e", "", "e", "e"}} // The last goes with the PUT.
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		for i, pieces := range ways {
			// The second round is a duplicate, under the other algorithm.
			for _, algorithm := range []digest.Algorithm{digest.SHA256, digest.SHA512} {
				text, last := strings.Join(pieces, ""), len(pieces)-1
				d, upload := algorithm.FromString(text), begin(node.Client, pieces[:last]...)
				location := finish(node.Client, upload, d, pieces[last]).Want(201).Header.Get("Location")
				assert.Equal(t, app+"/blobs/"+d.String(), location)
				assert.Equal(t, text, string(node.Get(location).Want(200).Body))
				assert.Len(t, node.Objects(), i+1)
				node.Get(upload).Want(404, "BLOB_UPLOAD_UNKNOWN")
			}
		}
		assert.Zero(t, node.Rows("uploads", "upload_chunks"))
		repo := node.Repository("images")
		assert.EqualValues(t, 9, repo.SizeBytes)
		assert.Nil(t, repo.LastUpdatedAt, "layers alone publish nothing")
	})
}

func TestASingleChunkIsNotCopied(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "")
	upload := begin(node.Client, "layer")
	chunk := node.Objects()
	finish(node.Client, upload, digest.FromString("layer"), "").Want(201)
	assert.Equal(t, chunk, node.Objects())
}

func TestChunksMustComeInOrder(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		upload := begin(node.Client)
		for i, span := range []string{"0-2", "bytes 3-5/*", "6-8"} {
			answer := node.Do("PATCH", upload, []byte("abc"), "Content-Range", span).Want(202)
			assert.Equal(t, fmt.Sprint("0-", 3*i+2), answer.Header.Get("Range"))
		}
		for _, span := range []string{"12-14", "6-8", "9-20", "nine"} {
			answer := node.Do("PATCH", upload, []byte("xyz"), "Content-Range", span).Want(416, "BLOB_UPLOAD_INVALID", "begin at 9")
			assert.Equal(t, "0-8", answer.Header.Get("Range"))
		}
		assert.Equal(t, "0-8", node.Get(upload).Want(204).Header.Get("Range"))
		finish(node.Client, upload, digest.FromString("abcabcabc"), "").Want(201)
	})
}

func TestRacingRequestsForOneUpload(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		upload, layer := begin(node.Client), blob("layer")
		winners := func(won int, send func() apptest.Response) (n int) {
			statuses := make([]int, 8)
			var racers sync.WaitGroup
			for i := range statuses {
				racers.Go(func() { statuses[i] = send().Status })
			}
			racers.Wait()
			for _, status := range statuses {
				if status == won {
					n++
				} else {
					assert.Contains(t, []int{404, 416}, status)
				}
			}
			return n
		}
		assert.Equal(t, 1, winners(202, func() apptest.Response { return node.Do("PATCH", upload, layer.Body, "Content-Range", "0-4") }))
		assert.Equal(t, 1, winners(201, func() apptest.Response { return finish(node.Client, upload, layer.Digest, "") }))
		requirePullable(t, node.Client, app, layer)
		assert.Len(t, node.Objects(), 1)
	})
}

func TestAWrongDigestOrACancelStoresNothing(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		for _, wrong := range []digest.Digest{digest.FromString("other"), digest.SHA512.FromString("other")} {
			node.Do("POST", app+"/blobs/uploads/?digest="+wrong.String(), []byte("a")).Want(400, "DIGEST_INVALID", wrong.Algorithm().FromString("a").String())
			finish(node.Client, begin(node.Client), wrong, "a").Want(400, "DIGEST_INVALID")
			finish(node.Client, begin(node.Client, "a"), wrong, "").Want(400, "DIGEST_INVALID")
			finish(node.Client, begin(node.Client, "a", "b"), wrong, "c").Want(400, "DIGEST_INVALID")
		}
		upload := begin(node.Client, "a", "b")
		finish(node.Client, upload, "md5:0cc175b9c0f1b6a831c399e269772661", "").Want(400, "DIGEST_INVALID")
		node.Do("DELETE", upload, nil).Want(204)
		node.Do("PATCH", upload, []byte("c")).Want(404, "BLOB_UPLOAD_UNKNOWN")
		requireNothingStored(t, node)
	})
}

func TestACutRequestStoresNoneOfItsBytes(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "")
	layer, upload := blob("abcdef"), begin(node.Client, "abc")
	query := "?digest=" + layer.Digest.String()
	for _, request := range []string{"PATCH " + upload, "PUT " + upload + query, "POST " + app + "/blobs/uploads/" + query} {
		conn, err := net.Dial("tcp", strings.TrimPrefix(node.URL, "http://"))
		require.NoError(t, err)
		fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: 3\r\n\r\nde", request, node.Token)
		require.NoError(t, conn.(*net.TCPConn).CloseWrite())
		answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(t, err)
		assert.Equal(t, 400, answer.StatusCode, request)
		assert.Len(t, node.Objects(), 1, request)
		require.NoError(t, conn.Close())
	}
	node.Get(app+layer.Path()).Want(404, "BLOB_UNKNOWN")
	finish(node.Client, upload, layer.Digest, "def").Want(201)
}

func TestTheLimitIsOnTheWholeBlob(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "", "--max-blob-size=5")
	node.PutOCI(app, blob("abcdef")).Want(413, "SIZE_INVALID", "--max-blob-size")
	upload := begin(node.Client, "abc")
	node.Do("PATCH", upload, []byte("def")).Want(413, "--max-blob-size")

	// Without a length, the bytes are counted as they come.
	_, err := rig.Client{URL: node.URL, Token: node.Token}.Do(t.Context(), "PATCH", upload, bufio.NewReader(strings.NewReader("def")))
	assert.ErrorContains(t, err, "status 413")
	finish(node.Client, upload, digest.FromString("abcde"), "de").Want(201)
}

func TestAnUploadIsBoundToItsImage(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "")
	createRepository(node, "main", "other", "private")
	upload := begin(node.Client, "a")
	node.Get(strings.Replace(upload, "/app/", "/web/", 1)).Want(404, "BLOB_UPLOAD_UNKNOWN")
	node.Get(strings.Replace(upload, "/images/", "/other/", 1)).Want(404, "BLOB_UPLOAD_UNKNOWN")
	node.User("vera", auth.Viewer).Do("PATCH", upload, []byte("b")).Want(403, "DENIED")
}

func TestAnyNodeContinuesAnUpload(t *testing.T) {
	t.Parallel()
	database, storage := testenv.Postgres(t), "--storage-url=file://"+t.TempDir()
	key := "--secret-key=" + strings.Repeat("ab", 32)
	first, second := apptest.Start(t, database, storage, key), apptest.Start(t, database, storage, key)
	layer, upload := blob("abcdef"), begin(first.Client, "ab")
	second.Do("PATCH", upload, []byte("cd"), "Content-Range", "2-3").Want(202)
	finish(first.Client, upload, layer.Digest, "ef").Want(201)
	requirePullable(t, second.Client, app, layer)
}

func TestMounts(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		node.API("POST", "/namespaces", `{"name":"far"}`).Want(201)
		createRepository(node, "far", "images", "public")
		createRepository(node, "main", "secret", "private")
		layer := blob("layer")
		node.PushOCI("/v2/far/images/base", layer)
		node.PushOCI("/v2/main/secret/base", layer)
		builder := node.User("bob", auth.NoRole)
		node.API("POST", "/namespaces/main/grants", `{"user":"bob","role":"contributor","repository":"images"}`).Want(201)
		mount := func(c apptest.Client, image, from string) apptest.Response {
			return c.Do("POST", image+"/blobs/uploads/?mount="+layer.Digest.String()+"&from="+from, nil)
		}

		for _, from := range []string{"main/secret/base", "main/absent/base", "main/images/absent", "far/images/base", "main/npm/x", "library/alpine", "A/B/C", ""} {
			answer := mount(builder, app, from).Want(202)
			assert.Empty(t, answer.Body, from)
			assert.Contains(t, answer.Header.Get("Location"), app+"/blobs/uploads/", from)
			node.Get(app + layer.Path()).Want(404)
		}
		assert.Zero(t, node.Repository("images").SizeBytes)

		mount(node.Client, app, "main/secret/base").Want(201)
		mount(builder, "/v2/main/images/web", "").Want(201)
		requirePullable(t, builder, app, layer)
		requirePullable(t, builder, "/v2/main/images/web", layer)
		assert.Equal(t, layer.Size, node.Repository("images").SizeBytes)
		assert.Len(t, node.Objects(), 2, "one for each namespace")
	})
}

func TestAPushRepairsADamagedBlob(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "")
	for name, damage := range map[string]func(string) error{
		"missing":   os.Remove,
		"truncated": func(path string) error { return os.Truncate(path, 1) },
	} {
		for _, size := range []int{1, 100_000} { // From memory, and from disk.
			layer := blob(strings.Repeat(name, size))
			before := node.Objects()
			node.PushOCI(app, layer)
			for _, path := range node.Objects() {
				if !slices.Contains(before, path) {
					require.NoError(t, damage(path))
				}
			}
			node.Get(app+layer.Path()).Want(500, "damaged")
			node.Do("HEAD", app+layer.Path(), nil).Want(404)
			node.Do("POST", app+"/blobs/uploads/?from=main/images/app&mount="+layer.Digest.String(), nil).Want(202)
			finish(node.Client, begin(node.Client, string(layer.Body)), layer.Digest, "").Want(201)
			requirePullable(t, node.Client, app, layer)
		}
	}
}
