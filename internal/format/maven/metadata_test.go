package maven_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/larder-registry/larder/internal/app/apptest"
)

func TestArtifactMetadataComesFromTheFiles(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, r repository) {
		const path = lib + "maven-metadata.xml"
		absent := r.Get(path).Want(http.StatusNotFound)
		assert.Contains(t, absent.Header.Get("Content-Type"), "text/plain", "Maven 3.9 takes a problem document for a failure")
		r.Get(path + ".sha1").Want(http.StatusNotFound)
		// Each client uploads a copy that knows only its own version, and that copy's checksums.
		for _, version := range []string{"1.10", "1.9", "1.10-rc1"} {
			r.publish(version + "/lib-" + version + ".jar")
			own := "<metadata><versioning><versions><version>" + version + "</version><version>99</version></versions></versioning></metadata>"
			r.put(path, own).Want(http.StatusOK)
			for algorithm, digest := range checksums(own) {
				r.put(path+"."+algorithm, digest).Want(http.StatusOK)
			}
		}
		r.publish("2-SNAPSHOT/lib-2-20270102.170000-1.jar", "2-SNAPSHOT/lib-2-20270102.170001-2.jar")
		assert.Equal(t, metadata{
			Group: "com.acme", Latest: "2-SNAPSHOT", Release: "1.10", Versions: []string{"1.9", "1.10-rc1", "1.10", "2-SNAPSHOT"},
		}, r.metadata(lib))
	})
}

func TestMetadataIsStableAndNeverStale(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, r repository) {
		r.publish("1/lib-1.jar")
		for _, change := range []func(){
			func() { r.publish("2/lib-2.jar") },
			func() { r.trash("2") },
			func() { r.put(lib+"maven-metadata.xml", plugins(plugin{"p", "p-plugin", ""})).Want(http.StatusOK) },
		} {
			tags := map[string]string{}
			for _, path := range []string{lib + "maven-metadata.xml", lib + "maven-metadata.xml.sha1"} {
				tags[path] = r.Get(path).Want(http.StatusOK).Header.Get("Etag")
				r.Get(path, "If-None-Match", tags[path]).Want(http.StatusNotModified)
			}
			change()
			for path, tag := range tags {
				r.Get(path, "If-None-Match", tag).Want(http.StatusOK)
				r.Get(path, "If-Modified-Since", "Fri, 01 Jan 2100 00:00:00 GMT").Want(http.StatusOK)
			}
		}
		before := r.verified(lib + "maven-metadata.xml")
		r.publish("1/lib-1.pom") // This renders the document again, and changes nothing that it lists.
		assert.Equal(t, before, r.verified(lib+"maven-metadata.xml"))
	})
}

func TestSnapshotMetadataHasTheNewestOfEachFile(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, r repository) {
		const folder, old, recent = lib + "2-SNAPSHOT/", "2-20200102.170000-9", "2-20200102.170000-10"
		file := func(version, ending string) string { return "2-SNAPSHOT/lib-" + version + ending }
		r.publish(
			file(recent, ".jar"), file(recent, ".jar.asc"), file(recent, "-scala_2.13.tar.gz"),
			file(old, ".jar"), file(old, "-sources.jar"), "3-SNAPSHOT/lib-3-20200202.170000-11.jar",
		)
		document := r.metadata(folder)
		assert.Equal(t, []any{"20200102.170000", 10}, []any{document.Timestamp, document.Build})
		assert.ElementsMatch(t,
			[]entry{{"", "jar", recent}, {"", "jar.asc", recent}, {"scala_2.13", "tar.gz", recent}, {"sources", "jar", old}}, document.Files)

		assert.Equal(t, file(recent, ".jar"), r.verified(folder+"lib-2-SNAPSHOT.jar"))
		assert.Equal(t, file(old, "-sources.jar"), r.verified(folder+"lib-2-SNAPSHOT-sources.jar"))
		r.Get(folder + "lib-2-SNAPSHOT.war").Want(http.StatusNotFound)

		r.trash(recent)
		assert.Equal(t, 9, r.metadata(folder).Build)
		assert.Equal(t, file(old, ".jar"), r.text(folder+"lib-2-SNAPSHOT.jar"))

		// sbt publishes the same snapshot without a timestamp.
		r.publish(file("2-SNAPSHOT", ".jar"))
		document = r.metadata(folder)
		assert.Equal(t, []any{"", 9}, []any{document.Timestamp, document.Build})
		assert.ElementsMatch(t, []entry{{"", "jar", "2-SNAPSHOT"}, {"sources", "jar", old}}, document.Files)
		assert.Equal(t, file("2-SNAPSHOT", ".jar"), r.text(folder+"lib-2-SNAPSHOT.jar"))

		r.trash(old)
		r.trash("2-SNAPSHOT")
		r.Get(folder + "maven-metadata.xml").Want(http.StatusNotFound)
		assert.Equal(t, metadata{Group: "com.acme", Latest: "3-SNAPSHOT", Versions: []string{"3-SNAPSHOT"}}, r.metadata(lib))
	})
}

func plugins(list ...plugin) string {
	var text strings.Builder
	for _, p := range list {
		fmt.Fprintf(&text, "<plugin>\r\n<name>%s</name><prefix> %s </prefix><artifactId>%s</artifactId></plugin>", p.Name, p.Prefix, p.Artifact)
	}
	return `<metadata xmlns="http://maven.apache.org/METADATA/1.1.0"><plugins>` + text.String() + "</plugins></metadata>"
}

func TestPluginPrefixesAreMerged(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, r repository) {
		var want []plugin
		for i := range 8 {
			want = append(want, plugin{fmt.Sprint("p", i), fmt.Sprintf("p%d-maven-plugin", i), "Tools: more"})
		}
		r.publish("1/lib-1.jar") // The folder is an artifact's as well as a group's.
		for _, folder := range []string{lib, root + "acme/"} {
			statuses := atOnce(len(want), func(i int) apptest.Response { return r.put(folder+"maven-metadata.xml", plugins(want[i])) })
			assert.Equal(t, []int{http.StatusOK}, slices.Compact(statuses))
			r.put(folder+"maven-metadata.xml", plugins(plugin{"good", "good", ""}, plugin{"bad", "", ""})).Want(http.StatusBadRequest, "artifactId")
			r.put(folder+"maven-metadata.xml", plugins(plugin{"long", "long", strings.Repeat("x", 1000)})).Want(http.StatusBadRequest, "at most")
			assert.Equal(t, want, r.metadata(folder).Plugins)
		}
		assert.Equal(t, []string{"1"}, r.metadata(lib).Versions)
	})
}

func TestUploadedMetadataInAnyEncoding(t *testing.T) {
	t.Parallel()
	r := repository{apptest.Start(t, ""), t}
	document := plugins(plugin{"p", "p", "Café &lt;&amp;"})
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`<?xml version="1.0" encoding="UTF-16"?>` + document)
	require.NoError(t, err)
	latin1 := `<?xml version="1.0" encoding="ISO-8859-1"?>` + strings.ReplaceAll(document, "é", "\xe9")
	for i, text := range []string{document, "\ufeff" + document, utf16, latin1} {
		folder := fmt.Sprint(root, "group", i, "/")
		r.put(folder+"maven-metadata.xml", text).Want(http.StatusOK)
		assert.Equal(t, []plugin{{"p", "p", "Café <&"}}, r.metadata(folder).Plugins)
	}
}
