package registry_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const npmAPI = "/namespaces/main/repositories/npm"

// One is served from memory, and the other by sendfile.
var smallAndLarge = []rig.NPMPackage{{Name: "small", Version: "1.0.0", Padding: 500}, {Name: "large", Version: "1.0.0", Padding: 200 << 10}}

// drainedVersions lists a package's versions, the last published first.
func drainedVersions(node *apptest.Node, name string) []registry.VersionSummary {
	node.Repository("npm")
	return apptest.Items[registry.VersionSummary](node.Client, npmAPI+"/versions?package="+name)
}

func TestOnlyAWholeDeliveryCounts(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		var want int64
		for _, p := range smallAndLarge {
			node.PutNPM(apptest.NPM, p).Want(http.StatusCreated)
			path, tarball := apptest.NPM+p.TarballPath(), p.Tarball()
			known := node.Do(http.MethodHead, path, nil).Want(http.StatusOK).Header
			for _, c := range []struct {
				method, path string
				headers      []string
				status       int
				books        int64
			}{
				{"GET", path, nil, 200, 1},
				{"GET", path, []string{"Range", "bytes=0-"}, 206, 1},
				{"GET", path, []string{"Range", "bytes=-99999999"}, 206, 1},
				{"GET", path, []string{"Range", "bytes=0-9", "If-Range", `"other"`}, 200, 1},
				{"GET", path, []string{"If-None-Match", `"other"`}, 200, 1},
				{"HEAD", path, nil, 200, 0},
				{"HEAD", path, []string{"Range", "bytes=0-"}, 206, 0},
				{"GET", path, []string{"If-None-Match", known.Get("ETag")}, 304, 0},
				{"GET", path, []string{"If-Modified-Since", known.Get("Last-Modified")}, 304, 0},
				{"GET", path, []string{"Range", "bytes=1-"}, 206, 0},
				{"GET", path, []string{"Range", fmt.Sprintf("bytes=0-%d", len(tarball)-2)}, 206, 0},
				{"GET", path, []string{"Range", "bytes=0-9,20-29"}, 206, 0},
				{"GET", path, []string{"Range", "bytes=99999999-"}, 416, 0},
				{"GET", path, []string{"If-Match", `"other"`}, 412, 0},
				{"GET", path, []string{"Authorization", ""}, 401, 0},
				{"GET", path + ".absent", nil, 404, 0},
				{"GET", apptest.NPM + p.Path(), nil, 200, 0},
			} {
				answer := node.Do(c.method, c.path, nil, c.headers...).Want(c.status)
				if c.books == 1 {
					require.Equal(t, tarball, answer.Body)
				}
				want += c.books
				require.Equal(t, want, node.Repository("npm").DownloadsCount, "%v", c)
			}
			assert.Equal(t, tarball[10:20], node.Get(path, "Range", "bytes=10-19").Body)
		}
	})
}

func TestTransferCutShortBooksNone(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "")
	p := rig.NPMPackage{Name: "a", Version: "1.0.0", Padding: 12 << 20} // More than the sockets hold.
	node.PutNPM(apptest.NPM, p).Want(http.StatusCreated)
	request, err := http.NewRequest(http.MethodGet, node.URL+apptest.NPM+p.TarballPath(), nil)
	require.NoError(t, err)
	request.SetBasicAuth("", node.Token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	_, err = io.CopyN(io.Discard, response.Body, 1000)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())

	require.Eventually(t, func() bool { return drainedVersions(node, "a")[0].LastUsedAt != nil }, time.Minute, 10*time.Millisecond)
	assert.Zero(t, node.Repository("npm").DownloadsCount)
}

func TestDownloadsByVersionAndDay(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		began := time.Now().Truncate(time.Millisecond)
		for p, downloads := range map[*rig.NPMPackage]int{new(node.PublishNPM("a", "1.0.0")): 3, new(node.PublishNPM("a", "2.0.0")): 1, new(node.PublishNPM("b", "1.0.0")): 2} {
			for range downloads {
				node.Get(apptest.NPM + p.TarballPath()).Want(http.StatusOK)
			}
		}
		byVersion := map[string]int64{}
		for _, v := range drainedVersions(node, "a") {
			byVersion[v.Version] = v.DownloadsCount
			require.NotNil(t, v.LastDownloadedAt)
			assert.WithinRange(t, *v.LastDownloadedAt, began, time.Now())
		}
		assert.Equal(t, map[string]int64{"1.0.0": 3, "2.0.0": 1}, byVersion)
		packages := apptest.Items[registry.PackageSummary](node.Client, npmAPI+"/packages")
		assert.Equal(t, []int64{4, 2}, []int64{packages[0].DownloadsCount, packages[1].DownloadsCount})

		days := []string{began.UTC().Format(time.DateOnly), time.Now().UTC().Format(time.DateOnly)}
		for query, want := range map[string]int64{"": 6, "?package=a": 4, "?package=b": 2} {
			for _, day := range apptest.Items[registry.DailyDownloads](node.Client, npmAPI+"/downloads"+query) {
				assert.Contains(t, days, day.Date)
				want -= day.Downloads
			}
			assert.Zero(t, want, query)
		}
		node.Get("/api/v1" + npmAPI + "/downloads?package=c").Want(http.StatusNotFound)
	})
}

func TestRevalidationIsAUseAndNoDownload(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		node.Do(http.MethodHead, apptest.NPM+node.PublishNPM("head", "1.0.0").TarballPath(), nil).Want(http.StatusOK)
		node.Get(apptest.NPM+node.PublishNPM("held", "1.0.0").TarballPath(), "If-None-Match", "*").Want(http.StatusNotModified)
		node.Get(apptest.NPM + node.PublishNPM("listed", "1.0.0").Path()).Want(http.StatusOK)
		for name, used := range map[string]bool{"head": true, "held": true, "listed": false} {
			version := drainedVersions(node, name)[0]
			assert.Equal(t, used, version.LastUsedAt != nil, name)
			assert.Nil(t, version.LastDownloadedAt, name)
		}
		assert.Empty(t, apptest.Items[registry.DailyDownloads](node.Client, npmAPI+"/downloads"))
	})
}

func TestDamagedBlobIsRefusedUntilAPushRepairsIt(t *testing.T) {
	t.Parallel()
	truncate := func(path string) error { return os.Truncate(path, 100) }
	garble := func(path string) error {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		content[100] ^= 1
		return os.WriteFile(path, content, 0o600)
	}
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		small, large := smallAndLarge[0], smallAndLarge[1]
		for i, c := range []struct {
			p      rig.NPMPackage
			damage func(string) error
			// seen is false where only reading the whole file would tell.
			seen bool
		}{{small, os.Remove, true}, {small, truncate, true}, {small, garble, true}, {large, os.Remove, true}, {large, truncate, true}, {large, garble, false}} {
			c.p.Version = fmt.Sprintf("1.0.%d", i)
			older := node.Objects()
			node.PutNPM(apptest.NPM, c.p).Want(http.StatusCreated)
			require.NoError(t, c.damage(newObject(node, older)))
			if c.seen {
				node.Get(apptest.NPM+c.p.TarballPath()).Want(http.StatusInternalServerError, "missing or damaged")
			}
			node.PutNPM(apptest.NPM, c.p).Want(http.StatusOK)
			require.Equal(t, c.p.Tarball(), node.Get(apptest.NPM+c.p.TarballPath()).Want(http.StatusOK).Body)
			assert.Len(t, node.Objects(), i+1)
			assert.EqualValues(t, i+1, node.Repository("npm").DownloadsCount)
		}
	})
}

func newObject(node *apptest.Node, older []string) string {
	return slices.DeleteFunc(node.Objects(), func(path string) bool { return slices.Contains(older, path) })[0]
}
