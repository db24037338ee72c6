package npm_test

import (
	"bytes"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/rig"
)

var contentTables = []string{"packages", "versions", "files", "blobs", "repository_blobs", "tags"}

func TestRacingPublishersLeaveOneVersion(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		rival := func(i int) rig.NPMPackage { return rig.NPMPackage{Name: "a", Version: "1.0.0", Padding: int64(i)} }
		statuses := make([]int, 8)
		var publishers sync.WaitGroup
		for i := range statuses {
			publishers.Go(func() { statuses[i] = node.PutNPM(repo, rival(i)).Status })
		}
		publishers.Wait()
		require.Equal(t, []int{201, 409, 409, 409, 409, 409, 409, 409}, slices.Sorted(slices.Values(statuses)))

		winner := rival(slices.Index(statuses, http.StatusCreated))
		node.PutNPM(repo, rival(99)).Want(http.StatusConflict, "publish a new version")
		stored := node.Get(repo + winner.TarballPath()).Want(http.StatusOK).Body
		assert.Equal(t, winner.Tarball(), stored)
		sum := sha512.Sum512(stored)
		assert.Equal(t, "sha512-"+base64.StdEncoding.EncodeToString(sum[:]), read(node, "a").dist("1.0.0", "integrity"))
		assert.Len(t, node.Objects(), 1)
	})
}

func TestEveryAcknowledgedVersionIsListed(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		var publishers sync.WaitGroup
		for i := range 50 {
			publishers.Go(func() {
				p := rig.NPMPackage{Name: "@s/a", Version: fmt.Sprintf("1.0.%d", i)}
				assert.Equal(t, http.StatusCreated, node.PutNPM(repo, p).Status)
				assert.Contains(t, string(node.Get(repo+p.Path()).Body), p.TarballPath())
			})
		}
		publishers.Wait()
		assert.Len(t, read(node, "@s/a").Versions, 50)
		assert.EqualValues(t, 50, node.Repository("npm").ArtifactsCount)
	})
}

func TestRepeatedPublishChangesNothing(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		first := node.PublishNPM("a", "1.0.0")
		node.PublishNPM("a", "2.0.0")
		before := read(node, "a")
		node.PutNPM(repo, first).Want(http.StatusOK)
		assert.Equal(t, before, read(node, "a"), "latest must not fall back")
		assert.Len(t, node.Objects(), 2)
	})
}

func TestBrokenOffPublishCanBeRetried(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		p := rig.NPMPackage{Name: "a", Version: "1.0.0", Padding: 100 << 10}
		document := p.Document()
		conn, err := net.Dial("tcp", strings.TrimPrefix(node.URL, "http://"))
		require.NoError(t, err)
		_, err = fmt.Fprintf(conn, "PUT %s/a HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s",
			repo, node.Token, len(document), document[:len(document)/2])
		require.NoError(t, err)
		require.Eventually(t, func() bool { return len(node.Objects()) == 1 }, time.Minute, 5*time.Millisecond)
		require.NoError(t, conn.Close())
		require.Eventually(t, func() bool { return len(node.Objects()) == 0 }, time.Minute, 5*time.Millisecond)

		assert.Zero(t, node.Rows(contentTables...))
		node.PutNPM(repo, p).Want(http.StatusCreated)
	})
}

func TestRefusedPublishStoresNothing(t *testing.T) {
	t.Parallel()
	good := release("", "")
	swap := func(from, to string) string { return strings.ReplaceAll(good, from, to) }
	cases := []struct {
		path, body string
		status     int
		reason     string
	}{
		{"a", "", 400, "not a package document"},
		{"a", "[]", 400, "not a package document"},
		{"a", good[:len(good)-1], 400, "not a package document"},
		{"a", good + "{}", 400, "more follows"},
		{"a", `{"name":"a"}`, 400, "no versions"},
		{"b", good, 400, "was sent to b"},
		{"a", swap(`{"name":"a","version"`, `{"name":"b","version"`), 400, "manifest's name"},
		{"a", swap(`"version":"1.0.0"`, `"version":"1.0.1"`), 400, "is listed as"},
		{"a", swap("1.0.0", "one"), 400, "not a semantic version"},
		{"a", swap("1.0.0", "../../1.0.0"), 400, "not a semantic version"},
		{"a", swap(`"latest":"1.0.0"`, `"latest":"2.0.0"`), 400, "points at"},
		{"a", swap(`"latest"`, `"1.x"`), 400, "version range"},
		{"a", swap(`"versions":{`, `"versions":{"0.1.0":{},`), 400, "one version"},
		{"a", swap("dGFyYmFsbA==", "!!!!"), 400, "not base64"},
		{"a", swap("dGFyYmFsbA==", ""), 400, "is empty"},
		{"a", swap(`"dGFyYmFsbA=="`, "7"), 400, "not a package document"},
		{"a", swap(`"data"`, `"other"`), 400, "no tarball"},
		{"a", release(`,"dist":{"integrity":"sha512-AAAA"}`, ""), 400, "dist.integrity"},
		{"a", release(`,"dist":{"shasum":"00"}`, ""), 400, "dist.shasum"},
		{"a", swap(`{"data"`, `{"length":8,"data"`), 400, "length"},
		{"a", swap(`=="}`, `==","length":6}`), 400, "length"},
		{"a", release(`,"name":"a"`, ""), 400, "duplicate"},
		{"a", release(",\"x\":\"\xff\"", ""), 400, "UTF-8"},
		{"a", release("", `,"b.tgz":{"data":"AAAA"}`), 400, "several"},
		{"a", release("", `,"a-1.0.0.sigstore":{"data":"{}"}`), 400, "Sigstore"},
		{"a", release("", provenance([]byte("another"))), 400, "another tarball"},
		{"%2e%2e", swap(`"a"`, `".."`), 400, "not a valid package name"},
		{"@s%2f..", swap(`"a"`, `"@s/.."`), 400, "not a valid package name"},
		{"..%2f..%2fa", good, 404, "no such npm route"},
		{"a%00", good, 400, "NUL"},
		{"a", swap("dGFyYmFsbA==", strings.Repeat("AAAA", 342)), 413, "--max-file-size"},
		{"a", swap("dGFyYmFsbA==", strings.Repeat("AAAA", 10_000)), 413, "--max-file-size"},
		{"a", release(`,"x":"`+strings.Repeat("x", 3000)+`"`, ""), 413, "--max-manifest-size"},
	}
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		for _, c := range cases {
			node.Do(http.MethodPut, repo+"/"+c.path, []byte(c.body)).Want(c.status, c.reason)
			require.Empty(t, node.Objects(), c.reason)
		}
		assert.Zero(t, node.Rows(contentTables...))
		assert.Nil(t, node.Repository("npm").LastUpdatedAt)
		node.Do(http.MethodPut, repo+"/a", []byte(swap("dGFyYmFsbA==", strings.Repeat("AAAA", 341)+"AA=="))).Want(http.StatusCreated)
	}, "--max-file-size=1KiB", "--max-manifest-size=2KiB")
}

func TestVersionLimit(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		node.PublishNPM("a", "1.0.0")
		node.PublishNPM("a", "2.0.0")
		node.PutNPM(repo, rig.NPMPackage{Name: "a", Version: "3.0.0"}).Want(http.StatusRequestEntityTooLarge, "--max-versions")
		assert.Len(t, node.Objects(), 2)
		read(node, "a").deprecate(t, node.Client, "1.0.0", "old").Want(http.StatusOK)
	}, "--max-versions=2")
}

func TestOddManifestsComeBackAsPublished(t *testing.T) {
	t.Parallel()
	installers := []string{
		`"engines":["node >= 0.4"]`, `"bin":"cli.js"`, `"license":{"type":"MIT"}`, `"os":"linux"`, `"cpu":["x64"]`, `"libc":["musl"]`,
		`"dependencies":{"z":"1","b":"2"}`, `"optionalDependencies":{"c":"*"}`, `"bundleDependencies":true`,
		`"peerDependencies":{"d":"^1"}`, `"peerDependenciesMeta":{"d":{"optional":true}}`, `"deprecated":false`, `"_hasShrinkwrap":true`,
	}
	others := []string{`"x-big":12345678901234567890123`, `"x-exact":1.10`, `"x-null":null`, `"keywords":"a, b"`, `"scripts":{"postinstall":"make"}`}
	manifest := "," + strings.Join(slices.Concat(installers, others), ",") + `,"readme":"# Hello","_resolved":"/home/me/a.tgz"`
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		node.Do(http.MethodPut, repo+"/a", []byte("\ufeff"+release(manifest, "")+"\r\n")).Want(http.StatusCreated)
		full := node.Get(repo+"/a").Want(http.StatusOK, slices.Concat(installers, others)...)
		assert.NotContains(t, string(full.Body), "/home/me")
		assert.Equal(t, 1, bytes.Count(full.Body, []byte("# Hello")))
		node.Get(repo+"/a/1.0.0").Want(http.StatusOK, append(slices.Concat(installers, others), "# Hello")...)

		short := node.Get(repo+"/a", "Accept", abbreviated).Want(http.StatusOK, append(installers, `"hasInstallScript":true`, `"time"`)...)
		assert.Equal(t, abbreviated, short.Header.Get("Content-Type"))
		assert.NotContains(t, string(short.Body), "x-big")
	})
}

// provenance returns the attachment that npm publish --provenance adds.
func provenance(tarball []byte) string {
	statement := fmt.Appendf(nil, `{"predicateType":"https://slsa.dev/provenance/v1","subject":[{"digest":{"sha512":"%x"}}]}`, sha512.Sum512(tarball))
	bundle := fmt.Sprintf(`{"mediaType":"bundle","dsseEnvelope":{"payload":%q}}`, base64.StdEncoding.EncodeToString(statement))
	return fmt.Sprintf(`,"a-1.0.0.sigstore":{"data":%q,"length":%d}`, bundle, len(bundle))
}

func TestProvenance(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		const path = repo + "/-/npm/v1/attestations/a@1.0.0"
		node.Do(http.MethodPut, repo+"/a", []byte(release("", provenance([]byte("tarball"))))).Want(http.StatusCreated)
		assert.Equal(t, map[string]any{"url": node.URL + path, "provenance": map[string]any{"predicateType": "https://slsa.dev/provenance/v1"}},
			read(node, "a").dist("1.0.0", "attestations"))
		node.Get(path).Want(http.StatusOK, `"bundle":{"mediaType":"bundle"`)
		node.Get(repo + "/a/-/a-1.0.0.sigstore").Want(http.StatusOK)
		assert.Zero(t, node.Repository("npm").DownloadsCount)

		read(node, "a").unpublish(t, node.Client, "1.0.0").Want(http.StatusOK)
		node.Get(path).Want(http.StatusNotFound)
	})
}
