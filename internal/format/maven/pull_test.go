package maven_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/larder-registry/larder/internal/app/apptest"
)

const (
	all         = "/main/maven/all"
	upstreamLib = "/com/acme/lib/"
	allLib      = all + upstreamLib
)

func mirror(t *testing.T) (repository, *apptest.Upstream) {
	t.Helper()
	node, up := apptest.Mirror(t, "maven", "maven")
	return repository{node, t}, up
}

// listing returns an artifact's metadata, which has just changed.
func listing(versions ...string) string {
	return fmt.Sprintf("<metadata><versioning><versions><version>%s</version></versions><lastUpdated>%s</lastUpdated></versioning></metadata>",
		strings.Join(versions, "</version><version>"), time.Now().UTC().Format("20060102150405"))
}

func TestMetadataIsMergedAtEachLevel(t *testing.T) {
	t.Parallel()
	r, up := mirror(t)
	r.publish("1.9/lib-1.9.jar", "2-SNAPSHOT/lib-2-20270102.100000-1.jar", "2-SNAPSHOT/lib-2-20270102.100000-1-tests.jar")
	r.put(all+"/org/tools/maven-metadata.xml",
		`<metadata><plugins><plugin><prefix>both</prefix><artifactId>ours</artifactId></plugin></plugins></metadata>`).Want(http.StatusOK)
	up.Put(upstreamLib+"maven-metadata.xml", "\ufeff<?xml version='1.0'?>\r\n"+listing(" 1.10\r\n", "1.9", "1.2", "2-SNAPSHOT", "..", ""))
	up.Put(upstreamLib+"2-SNAPSHOT/maven-metadata.xml", `<metadata><versioning><snapshotVersions><snapshotVersion>
		<extension>jar</extension><value>2-20270102.110000-2</value><updated>20270102110000</updated></snapshotVersion></snapshotVersions></versioning></metadata>`)
	up.Put(upstreamLib+"2-SNAPSHOT/lib-2-20270102.110000-2.jar", "theirs")
	up.Put("/org/tools/maven-metadata.xml", "<?xml version='1.0' encoding='ISO-8859-1'?><metadata><plugins>"+
		"<plugin><prefix>both</prefix><artifactId>theirs</artifactId></plugin>"+
		"<plugin><name>Caf\xe9</name><prefix>cafe</prefix><artifactId>cafe-plugin</artifactId></plugin></plugins></metadata>")

	assert.Equal(t, []string{"1.9", "2-SNAPSHOT"}, r.metadata(allLib).Versions)
	assert.Empty(t, up.Lines(), "a hosted name is not asked for")
	assert.Equal(t, []plugin{{"both", "ours", ""}, {"cafe", "cafe-plugin", "Café"}}, r.metadata(all+"/org/tools/").Plugins)

	r.Configure("all", `{"merge_upstream":["com.acme:*"]}`)
	assert.Equal(t, metadata{Group: "com.acme", Latest: "2-SNAPSHOT", Release: "1.10", Versions: []string{"1.2", "1.9", "1.10", "2-SNAPSHOT"}}, r.metadata(allLib))
	snapshot := r.metadata(allLib + "2-SNAPSHOT/")
	assert.Equal(t, 2, snapshot.Build)
	assert.ElementsMatch(t, []entry{{"", "jar", "2-20270102.110000-2"}, {"tests", "jar", "2-20270102.100000-1"}}, snapshot.Files)
	assert.Equal(t, "theirs", r.verified(allLib+"2-SNAPSHOT/lib-2-SNAPSHOT.jar"))
	r.verified(allLib + "2-SNAPSHOT/lib-2-20270102.100000-1-tests.jar")

	up.Put("/org/portal/maven-metadata.xml", "<html><body>Sign in</body></html>")
	r.Get(all+"/org/portal/maven-metadata.xml").Want(http.StatusBadGateway, "not a maven-metadata.xml")
}

func TestUpstreamSnapshots(t *testing.T) {
	t.Parallel()
	r, up := mirror(t)
	const timestamped, plain = "1-SNAPSHOT/", "2-SNAPSHOT/lib-2-SNAPSHOT.jar"
	for build := 1; build <= 2; build++ {
		// Maven 2 names the build, and none of its files.
		up.Put(upstreamLib+timestamped+"maven-metadata.xml", fmt.Sprintf(
			"<metadata><versioning><snapshot><timestamp>20270102.10000%d</timestamp><buildNumber>%[1]d</buildNumber></snapshot></versioning></metadata>", build))
		file, text := fmt.Sprintf("%slib-1-20270102.10000%d-%[2]d.jar", timestamped, build), fmt.Sprint("build ", build)
		up.Put(upstreamLib+file, text)
		up.Put(upstreamLib+plain, text)
		r.Configure("up", "{}")

		snapshot := r.metadata(allLib + timestamped)
		assert.Equal(t, build, snapshot.Build)
		for _, listed := range snapshot.Files {
			assert.Equal(t, fmt.Sprintf("1-20270102.10000%d-%[1]d", build), listed.Value, "Maven prefers this to the build number")
		}
		assert.Equal(t, text, r.verified(allLib+file))
		assert.Equal(t, text, r.verified(allLib+plain))
	}
	up.Asked()
	r.text(allLib + plain)
	assert.Empty(t, up.Lines(), "an overwritten file lasts as long as a listing")
	r.Configure("up", `{"remote":{"offline":true}}`)
	assert.Equal(t, "build 2", r.verified(allLib+plain))
	assert.Equal(t, "build 1", r.verified(allLib+timestamped+"lib-1-20270102.100001-1.jar"))
}

func TestUpstreamChecksumsAreVerified(t *testing.T) {
	t.Parallel()
	r, up := mirror(t)
	right, wrong := checksums("jar")["sha1"], checksums("other")["sha1"]
	for i, c := range []struct {
		header, file string
		status       int
	}{
		{"", "", http.StatusOK},
		{strings.ToUpper(right), wrong, http.StatusOK},
		{"", right + "  /home/builder/lib.jar\r\n", http.StatusOK},
		{"", "SHA1(lib.jar)= " + right, http.StatusOK},
		{wrong, right, http.StatusBadGateway},
		{"", wrong, http.StatusBadGateway},
		{"", "<html>", http.StatusBadGateway},
	} {
		path := fmt.Sprintf("%s%d/lib-%[2]d.jar", upstreamLib, i)
		up.Put(path, "jar", "X-Checksum-Sha1", c.header)
		if c.file != "" {
			up.Put(path+".sha1", c.file)
		}
		r.Get(all + path + ".sha256").Want(c.status)
		r.Get(all + path).Want(c.status)
		up.Put(path, "jar", "X-Checksum-Sha1", right)
		assert.Equal(t, "jar", r.verified(all+path))
	}
	assert.EqualValues(t, 7, r.Repository("up").ArtifactsCount)
}

func TestReleaseAgeGoesByLastModified(t *testing.T) {
	t.Parallel()
	r, up := mirror(t)
	r.Configure("up", `{"remote":{"min_release_age":"1d"}}`)
	up.Put(upstreamLib+"maven-metadata.xml", listing("1", "2", "3"))
	for version, modified := range map[string]string{
		"1": time.Now().UTC().Add(-25 * time.Hour).Format(http.TimeFormat),
		"2": time.Now().UTC().Add(-23 * time.Hour).Format(http.TimeFormat),
		"3": "",
	} {
		for _, extension := range []string{".pom", ".jar"} {
			up.Put(upstreamLib+version+"/lib-"+version+extension, version, "Last-Modified", modified)
		}
	}
	checkFiles := func() {
		r.Get(allLib + "1/lib-1.jar").Want(http.StatusOK)
		for _, path := range []string{"2/lib-2.jar", "2/lib-2.jar.sha1", "2/lib-2.pom", "3/lib-3.jar"} {
			r.Get(allLib+path).Want(http.StatusForbidden, "younger than the minimum release age of 1d")
		}
	}
	checkFiles()
	assert.Equal(t, metadata{Group: "com.acme", Latest: "1", Release: "1", Versions: []string{"1"}}, r.metadata(allLib))
	checkFiles()

	up.Asked()
	r.Configure("up", `{"remote":{"min_release_age_except":["com.acme:lib:3"]}}`)
	assert.Equal(t, []string{"1", "3"}, r.metadata(allLib).Versions)
	r.Get(allLib + "3/lib-3.jar").Want(http.StatusOK)
	assert.NotContains(t, up.Lines(), "HEAD "+upstreamLib+"1/lib-1.pom", "a version is dated once it is old enough")
}

func TestACachedVersionIsListedAtOnce(t *testing.T) {
	t.Parallel()
	r, up := mirror(t)
	up.Put(upstreamLib+"maven-metadata.xml", listing("1"))
	up.Put(upstreamLib+"2/lib-2.jar", "unlisted")
	assert.Equal(t, []string{"1"}, r.metadata(allLib).Versions)
	r.text(allLib + "2/lib-2.jar")
	assert.Equal(t, []string{"1", "2"}, r.metadata(allLib).Versions)
}

func TestAnOverwrittenFileIsRevalidated(t *testing.T) {
	t.Parallel()
	r, up := mirror(t)
	r.Configure("up", `{"remote":{"metadata_ttl":"0s"}}`)
	const plain = "2-SNAPSHOT/lib-2-SNAPSHOT.jar"
	for _, text := range []string{"first", "second"} {
		var sent atomic.Int64
		up.Handle(upstreamLib+plain, func(w http.ResponseWriter, request *http.Request) {
			w.Header().Set("ETag", `"`+text+`"`)
			if request.Header.Get("If-None-Match") != `"`+text+`"` {
				sent.Add(1)
			}
			http.ServeContent(w, request, "", time.Time{}, strings.NewReader(text))
		})
		for range 3 {
			assert.Equal(t, text, r.text(allLib+plain))
		}
		assert.EqualValues(t, 1, sent.Load())
	}
}

func TestAnUnlistedSnapshotOutlivesARestartAndItsUpstream(t *testing.T) {
	t.Parallel()
	node, up := apptest.Mirror(t, "maven", "maven")
	const plain = "2-SNAPSHOT/lib-2-SNAPSHOT.jar"
	up.Put(upstreamLib+plain, "jar")
	node.Get(allLib+plain).Want(http.StatusOK, "jar")
	node.Configure("up", `{"remote":{"offline":true}}`)
	node.Stop()
	apptest.Start(t, "", "--data="+node.Data).Get(allLib+plain).Want(http.StatusOK, "jar")
}
