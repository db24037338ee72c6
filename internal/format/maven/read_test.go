package maven_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/auth"
)

func TestOnlyAWholeArtifactIsADownload(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, r repository) {
		r.publish("1.0/lib-1.0.pom", "1.0/lib-1.0.module", "1.0/lib-1.0.jar.asc", "2-SNAPSHOT/lib-2-20270102.170000-1.war")
		large := strings.Repeat("0123456789", 20_000)
		r.put(jar, large).Want(http.StatusCreated)
		for _, path := range []string{"1.0/lib-1.0.pom", "1.0/lib-1.0.module", "1.0/lib-1.0.jar.asc", "1.0/lib-1.0.jar.sha1", "maven-metadata.xml", "1.0/"} {
			r.Get(lib + path).Want(http.StatusOK)
		}
		head := r.Do(http.MethodHead, jar, nil).Want(http.StatusOK).Header
		assert.Equal(t, "200000 application/java-archive", head.Get("Content-Length")+" "+head.Get("Content-Type"))
		r.Get(jar, "If-None-Match", head.Get("Etag")).Want(http.StatusNotModified)
		r.Get(jar, "If-Modified-Since", head.Get("Last-Modified")).Want(http.StatusNotModified)
		assert.Equal(t, "234", string(r.Get(jar, "Range", "bytes=12-14").Want(http.StatusPartialContent).Body))
		assert.Zero(t, r.Repository("maven").DownloadsCount)

		assert.Equal(t, large, r.text(jar))
		r.text(lib + "2-SNAPSHOT/lib-2-SNAPSHOT.war")
		r.text(root + "/com//acme/lib/1.0/lib-1.0.jar/")
		assert.EqualValues(t, 3, r.Repository("maven").DownloadsCount)
	})
}

func TestEveryPathIsBehindTheGate(t *testing.T) {
	t.Parallel()
	r := repository{apptest.Start(t, ""), t}
	r.publish("1.0/lib-1.0.jar")
	paths := []string{jar, jar + ".sha1", lib + "maven-metadata.xml", lib + "maven-metadata.xml.md5", lib, root}
	anonymous, stranger := r.As(""), r.User("stranger", auth.NoRole)
	for _, path := range paths {
		assert.Contains(t, anonymous.Get(path).Want(http.StatusUnauthorized).Header.Get("WWW-Authenticate"), "Basic")
		stranger.Get(path).Want(http.StatusNotFound)
	}
	r.API(http.MethodPatch, "/namespaces/main/repositories/maven", `{"visibility":"public"}`).Want(http.StatusOK)
	for _, path := range paths {
		anonymous.Get(path).Want(http.StatusOK)
		anonymous.Do(http.MethodPut, path, nil).Want(http.StatusUnauthorized)
		stranger.Do(http.MethodPut, path, nil).Want(http.StatusForbidden)
	}

	token := apptest.Decode[struct {
		ID     string `json:"id"`
		Secret string `json:"token"`
	}](r.API(http.MethodPost, "/tokens", `{"name":"build"}`).Want(http.StatusCreated))
	r.As(token.Secret).Get(jar).Want(http.StatusOK)
	r.API(http.MethodDelete, "/tokens/"+token.ID, "").Want(http.StatusNoContent)
	r.As(token.Secret).Get(jar).Want(http.StatusUnauthorized)
}

var href = regexp.MustCompile(`href="([^"]*)"`)

// links returns those of a folder's page, but for the one to its parent.
func (r repository) links(folder string) (links []string) {
	r.t.Helper()
	for _, match := range href.FindAllStringSubmatch(r.text(folder), -1) {
		if match[1] != "../" {
			links = append(links, match[1])
		}
	}
	return links
}

// crawl returns the paths of all files that can be reached from a folder.
func (r repository) crawl(folder string) (files []string) {
	for _, link := range r.links(root + folder) {
		if strings.HasSuffix(link, "/") {
			files = append(files, r.crawl(folder+link)...)
		} else {
			r.Get(root + folder + link).Want(http.StatusOK)
			files = append(files, folder+link)
		}
	}
	return files
}

func TestFoldersLeadToEveryLiveFile(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, r repository) {
		files := []string{
			"archetype-catalog.xml", "com/acme/lib/1/lib-1.jar", "com/acme/lib/2-SNAPSHOT/lib-2-20270102.170000-1.pom",
			"com/acme/lib/sub/1/sub-1.jar", "com/acme-x/a.b/1/a.b-1.jar", "com.acme/lib/1/jars/lib.jar", "org/%C3%A9/1/%C3%A9-1%23%25.jar",
		}
		for _, file := range files {
			r.put(root+file, file).Want(http.StatusCreated)
		}
		r.publish("0/lib-0.jar")
		r.trash("0")
		for _, folder := range []string{"com/acme/lib", "com/acme/lib/2-SNAPSHOT", "com/acme/lib/sub", "com/acme-x/a.b", "com.acme/lib", "org/%C3%A9"} {
			files = append(files, folder+"/maven-metadata.xml")
		}
		assert.ElementsMatch(t, files, r.crawl(""))
		r.Get(lib + "0/").Want(http.StatusNotFound)
		r.Get(root + "co/").Want(http.StatusNotFound)
		assert.Equal(t, "./acme/", r.Get(root+"com/acme").Want(http.StatusFound).Header.Get("Location"))

		r.publish("3/lib-3-&lt;b'.jar")
		r.Get(lib+"3/").Want(http.StatusOK, ">lib-3-&amp;lt;b&#39;.jar<")
	})
}

func TestAFolderOfManyFiles(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, r repository) {
		const many = 300 // More than the core reads at once.
		atOnce(4, func(worker int) (last apptest.Response) {
			for i := worker; i < many; i += 4 {
				last = r.put(fmt.Sprintf("%s1/lib-1-%d.jar", lib, i), "same")
			}
			return last
		})
		r.publish("1.1/lib-1.1.jar", "10/lib-10.jar")
		assert.Len(t, r.links(lib+"1/"), many)
		assert.Equal(t, []string{"1.1/", "1/", "10/", "maven-metadata.xml"}, r.links(lib))
	})
}
