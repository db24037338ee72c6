package maven_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/registry"
)

const jar = lib + "1.0/lib-1.0.jar"

// atOnce runs n calls together, and returns their statuses.
func atOnce(n int, call func(i int) apptest.Response) []int {
	statuses := make([]int, n)
	var calls sync.WaitGroup
	for i := range statuses {
		calls.Go(func() { statuses[i] = call(i).Status })
	}
	calls.Wait()
	return statuses
}

func TestAPublishedFileKeepsItsBytes(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, r repository) {
		for _, path := range []string{jar, lib + "2-SNAPSHOT/lib-2-20270102.170000-1.jar"} {
			statuses := atOnce(8, func(i int) apptest.Response { return r.put(path, fmt.Sprint("racer ", i)) })
			winner := fmt.Sprint("racer ", slices.Index(statuses, http.StatusCreated))
			assert.ElementsMatch(t, []int{201, 409, 409, 409, 409, 409, 409, 409}, statuses)

			r.put(path, winner).Want(http.StatusOK)
			refusal := r.put(path, "other").Want(http.StatusConflict, "already published")
			assert.Equal(t, "application/problem+json", refusal.Header.Get("Content-Type"))
			assert.Equal(t, winner, r.verified(path))
		}
	})
}

func TestEveryConcurrentUploadIsListed(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, r repository) {
		var versions, paths []string
		for i := range 50 {
			version := fmt.Sprint("1.", i)
			versions = append(versions, version)
			for _, ending := range []string{".pom", ".jar", "-sources.jar"} {
				paths = append(paths, version+"/lib-"+version+ending)
			}
		}
		statuses := atOnce(len(paths), func(i int) apptest.Response {
			r.Get(lib + "maven-metadata.xml") // What a reader caches meanwhile must not stay.
			return r.put(lib+paths[i], paths[i])
		})
		assert.Equal(t, []int{http.StatusCreated}, slices.Compact(statuses))
		assert.Equal(t, versions, r.metadata(lib).Versions)
		for _, path := range paths {
			assert.Equal(t, path, r.text(lib+path))
		}
		assert.EqualValues(t, 50, r.Repository("maven").ArtifactsCount)
	})
}

func TestUploadedChecksumsAreVerified(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, r repository) {
		r.put(jar+".sha1", checksums("bytes")["sha1"]).Want(http.StatusNotFound, "before its checksum")
		r.put(jar, "bytes").Want(http.StatusCreated)
		for algorithm, digest := range checksums("bytes") {
			utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(digest + "\r\n")
			require.NoError(t, err)
			for _, text := range []string{
				digest, strings.ToUpper(digest), "\ufeff" + digest + "\r\n", utf16, "\n " + digest + "  lib-1.0.jar\n",
				`\` + digest + ` *C:\\lib.jar`, "SUM (lib-1.0.jar) = " + digest + "\n", "SUM(lib-1.0.jar)= " + digest,
			} {
				r.put(jar+"."+algorithm, text).Want(http.StatusOK)
			}
			r.put(jar+"."+algorithm, checksums("other")[algorithm]).Want(http.StatusBadRequest, digest)
			r.put(jar+"."+algorithm, digest[1:]).Want(http.StatusBadRequest, "hex digits")
			r.put(jar+"."+algorithm, "").Want(http.StatusBadRequest, "hex digits")
		}
		r.put(jar+".asc", "signature").Want(http.StatusCreated)
		r.put(jar+".asc.md5", checksums("signature")["md5"]).Want(http.StatusOK)
		assert.Equal(t, "bytes", r.verified(jar))
		assert.Equal(t, "signature", r.verified(jar+".asc"))
	})
}

// begin sends the head of a PUT, and returns the connection.
func (r repository) begin(path string, length int, header string) *net.TCPConn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(r.URL, "http://"))
	require.NoError(r.t, err)
	r.t.Cleanup(func() { conn.Close() })
	fmt.Fprintf(conn, "PUT %s HTTP/1.1\r\nHost: larder\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n%s\r\n", path, r.Token, length, header)
	return conn.(*net.TCPConn)
}

func firstStatus(t *testing.T, conn net.Conn) int {
	t.Helper()
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	return answer.StatusCode
}

func TestARefusedUploadChangesNothing(t *testing.T) {
	t.Parallel()
	r := repository{apptest.Start(t, "", "--max-file-size=1KiB"), t}
	objects := r.Objects()
	for path, cause := range map[string]string{
		root + "lib.jar":                          "GROUP/ARTIFACT/VERSION",
		lib + "lib-1.0.jar":                       "GROUP/ARTIFACT/VERSION",
		lib + "1.0/":                              "GROUP/ARTIFACT/VERSION",
		lib + "../lib/1.0/lib-1.0.jar":            "only dots",
		lib + "1.0%20/lib-1.0.jar":                "space",
		lib + "1.0/lib-1.0%0A.jar":                "holds",
		root + "com:acme/lib/1.0/lib-1.0.jar":     "holds",
		jar + strings.Repeat("x", 1000):           "longer than",
		lib + "maven-metadata.xml.asc":            "generated",
		lib + "maven-metadata.xml":                "not a maven-metadata.xml",
		lib + "1-20270102.170000-1/lib-1-any.jar": "1-SNAPSHOT",
	} {
		r.put(path, "bytes").Want(http.StatusBadRequest, cause)
	}
	r.put(jar, "bytes", "X-Checksum-Sha1", checksums("other")["sha1"]).Want(http.StatusBadRequest, "SHA-1")
	r.put(jar, "bytes", "Content-Range", "bytes 0-4/10").Want(http.StatusBadRequest, "whole")
	r.put(jar, strings.Repeat("x", 1025)).Want(http.StatusRequestEntityTooLarge, "--max-file-size")
	r.Do(http.MethodDelete, jar, nil).Want(http.StatusMethodNotAllowed, "/api/v1")
	r.User("reader", auth.Viewer).Do(http.MethodPut, jar, []byte("bytes")).Want(http.StatusForbidden, "contributor")
	assert.Equal(t, http.StatusRequestEntityTooLarge, firstStatus(t, r.begin(jar, 1025, "Expect: 100-continue\r\n")))

	cut := r.begin(jar, 1000, "")
	fmt.Fprint(cut, "the first half")
	require.NoError(t, cut.CloseWrite())
	assert.Equal(t, http.StatusBadRequest, firstStatus(t, cut))

	r.Get(jar).Want(http.StatusNotFound)
	assert.Empty(t, r.links(root))
	state := r.Repository("maven")
	assert.Zero(t, state.ArtifactsCount+state.SizeBytes)
	assert.Nil(t, state.LastUpdatedAt)
	assert.Equal(t, objects, r.Objects())
	r.put(jar, "bytes", "X-Checksum-Sha1", strings.ToUpper(checksums("bytes")["sha1"])).Want(http.StatusCreated)
}

func TestASnapshotWithoutATimestampIsOverwritten(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, r repository) {
		const plain, sources = lib + "2-SNAPSHOT/lib-2-SNAPSHOT.jar", lib + "2-SNAPSHOT/lib-2-SNAPSHOT-sources.jar"
		r.put(plain, "shared").Want(http.StatusCreated)
		r.put(sources, "shared").Want(http.StatusCreated)
		before := r.Get(plain).Want(http.StatusOK)
		require.NotEmpty(t, before.Header.Get("Last-Modified"))

		statuses := atOnce(8, func(i int) apptest.Response { return r.put(plain, fmt.Sprint("build ", i)) })
		assert.Equal(t, []int{http.StatusCreated}, slices.Compact(statuses))
		r.put(plain, "last").Want(http.StatusCreated)
		r.put(plain, "last").Want(http.StatusOK)
		r.put(plain+".sha1", checksums("last")["sha1"]).Want(http.StatusOK)
		assert.Equal(t, "last", r.verified(plain))
		r.Get(plain, "If-None-Match", before.Header.Get("Etag")).Want(http.StatusOK, "last")
		r.Get(plain, "If-Modified-Since", before.Header.Get("Last-Modified")).Want(http.StatusOK, "last")
		assert.EqualValues(t, len("shared"+"last"), r.Repository("maven").SizeBytes)

		r.put(root+"archetype-catalog.xml", "<first/>").Want(http.StatusCreated)
		r.put(root+"archetype-catalog.xml", "<second/>").Want(http.StatusCreated)
		assert.Equal(t, "<second/>", r.verified(root+"archetype-catalog.xml"))
	})
}

func TestADeletedSnapshotOutlivesItsSuccessor(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, r repository) {
		const (
			plain, sources = lib + "2-SNAPSHOT/lib-2-SNAPSHOT.jar", lib + "2-SNAPSHOT/lib-2-SNAPSHOT-sources.jar"
			api            = "/namespaces/main/repositories/maven"
		)
		restore := func(version string) apptest.Response {
			return r.API(http.MethodPost, api+"/versions/restore?package=com.acme:lib&version="+version, "")
		}
		r.put(plain, "first").Want(http.StatusCreated)
		r.put(sources, "sources").Want(http.StatusCreated)
		r.trash("2-SNAPSHOT")
		r.put(plain, "afresh").Want(http.StatusCreated)
		assert.Equal(t, "afresh", r.text(plain))
		r.Get(sources).Want(http.StatusNotFound)
		assert.Equal(t, []string{"2-SNAPSHOT"}, r.metadata(lib).Versions)

		trash := apptest.Items[registry.TrashedVersion](r.Client, api+"/trash")
		require.Len(t, trash, 1)
		restore(trash[0].Version).Want(http.StatusConflict, "delete that first")
		r.trash("2-SNAPSHOT")
		restore(trash[0].Version).Want(http.StatusOK)
		assert.Equal(t, []string{"first", "sources"}, []string{r.verified(plain), r.verified(sources)})

		r.API(http.MethodDelete, api+"/trash", "").Want(http.StatusOK, `"versions":1`)
		state := r.Repository("maven")
		assert.Equal(t, []int64{1, int64(len("first" + "sources"))}, []int64{state.ArtifactsCount, state.SizeBytes})
		r.API(http.MethodPost, "/admin/reconcile", "").Want(http.StatusOK, `"drift":[]`)
	})
}
