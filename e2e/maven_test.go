package e2e

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

const (
	// debianRepository stands in for Maven Central.
	debianRepository = "/usr/share/maven-repo"
	pluginsFolder    = "/org/apache/maven/plugins"
	// quickJVM suits a program that runs for seconds.
	quickJVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"

	debianMirror = `<mirror><id>debian</id><mirrorOf>*,!larder</mirrorOf><url>file://` + debianRepository + `</url></mirror>`
)

// A maven is one user's Maven, with its own local repository.
type maven struct {
	t             *testing.T
	path, home    string
	repositoryURL string
}

func newMaven(t *testing.T, tool string, repo repository, mirror string) maven {
	t.Helper()
	return maven{t, testenv.Need(t, tool), folder(t, map[string]string{"settings.xml": fmt.Sprintf(`<settings>
		<servers><server><id>larder</id><username>any</username><password>%s</password></server></servers>
		<mirrors>%s</mirrors>
	</settings>`, repo.Token, mirror)}), repo.URL + repo.path()}
}

func (m maven) local() string { return filepath.Join(m.home, "repository") }

func (m maven) command(dir string, args ...string) rig.Command {
	settings := filepath.Join(m.home, "settings.xml")
	return rig.Command{
		Path: m.path, Dir: dir, Env: []string{"HOME=" + m.home, "MAVEN_OPTS=" + quickJVM + " -Duser.home=" + m.home},
		Args: append([]string{"--batch-mode", "-ntp", "-s", settings, "-gs", settings, "-Dmaven.repo.local=" + m.local()}, args...),
	}
}

// plugin returns the version of one of Debian's Maven plugins.
func (m maven) plugin(name string) (version string) {
	m.t.Helper()
	dir := debianRepository + pluginsFolder + "/maven-" + name + "-plugin"
	jars, _ := filepath.Glob(dir + "/3.*/*.jar")
	if len(jars) == 0 {
		testenv.Skip(m.t, "Debian's "+name+" plugin is not installed: run `scripts/tools "+dir+"`")
	}
	return filepath.Base(filepath.Dir(jars[len(jars)-1]))
}

func (m maven) goal(plugin, goal string) string {
	return "org.apache.maven.plugins:maven-" + plugin + "-plugin:" + m.plugin(plugin) + ":" + goal
}

func pom(artifact, version, rest string) string {
	return fmt.Sprintf(`<project><modelVersion>4.0.0</modelVersion>
		<groupId>com.example</groupId><artifactId>%s</artifactId><version>%s</version>%s</project>`, artifact, version, rest)
}

// deploy builds each "artifact:version" with a jar and a tests jar that say
// "artifact:version note".
func (m maven) deploy(note string, coordinates ...string) rig.Command {
	files, modules := map[string]string{}, ""
	for i, id := range coordinates {
		artifact, version, _ := strings.Cut(id, ":")
		module := fmt.Sprint("module", i)
		modules += "<module>" + module + "</module>"
		files[module+"/pom.xml"] = pom(artifact, version,
			"<distributionManagement><repository><id>larder</id><url>"+m.repositoryURL+"</url></repository></distributionManagement>")
		files[module+"/target/classes/says"] = id + " " + note
		files[module+"/target/test-classes/says"] = id + " " + note + " tests"
	}
	files["pom.xml"] = pom("all", "1", "<packaging>pom</packaging><modules>"+modules+"</modules>")
	return m.command(folder(m.t, files), "-pl", "!com.example:all", m.goal("jar", "jar"), m.goal("jar", "test-jar"), m.goal("deploy", "deploy"))
}

// jarsSay returns the text of the entry "says" in each jar of a folder.
func jarsSay(t *testing.T, dir string) (texts []string) {
	t.Helper()
	jars, err := filepath.Glob(filepath.Join(dir, "*.jar"))
	require.NoError(t, err)
	for _, jar := range jars {
		archive, err := zip.OpenReader(jar)
		require.NoError(t, err)
		text, err := fs.ReadFile(archive, "says")
		require.NoError(t, err, jar)
		require.NoError(t, archive.Close())
		texts = append(texts, string(text))
	}
	return texts
}

func TestMavenDeploysAndResolves(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"mvn", "mvn39"} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			eachSetup(t, "maven", func(t *testing.T, repo repository) {
				m := newMaven(t, tool, repo, debianMirror)
				output := succeed(t, m.deploy("first", "ranged:1.10", "ranged:1.9", "ranged:2.0", "fixed:1.0", "nightly:3.0-SNAPSHOT"))
				assert.NotContains(t, output, "Failed to upload")

				output = fail(t, m.deploy("second", "nightly:3.0-SNAPSHOT", "fixed:1.0"))
				assert.Regexp(t, `fixed:jar:1.0 .*409`, output)
				metadata, err := repo.Get(t.Context(), repo.path()+"/com/example/nightly/3.0-SNAPSHOT/maven-metadata.xml")
				require.NoError(t, err)
				assert.Contains(t, string(metadata), "<buildNumber>2</buildNumber>")

				dependencies := ""
				for _, d := range [][3]string{{"ranged", "[1.0,1.99)"}, {"fixed", "1.0"}, {"nightly", "3.0-SNAPSHOT"}, {"nightly", "3.0-SNAPSHOT", "tests"}} {
					dependencies += fmt.Sprintf(`<dependency><groupId>com.example</groupId>
						<artifactId>%s</artifactId><version>%s</version><classifier>%s</classifier></dependency>`, d[0], d[1], d[2])
				}
				consumer := folder(t, map[string]string{"pom.xml": pom("consumer", "1", `<dependencies>`+dependencies+`</dependencies>
					<repositories><repository><id>larder</id><url>`+m.repositoryURL+`</url>
						<releases><checksumPolicy>fail</checksumPolicy></releases><snapshots><checksumPolicy>fail</checksumPolicy></snapshots>
					</repository></repositories>`)})
				m = newMaven(t, tool, repo, debianMirror)
				succeed(t, m.command(consumer, m.goal("dependency", "copy-dependencies")))
				assert.ElementsMatch(t,
					[]string{"ranged:1.10 first", "fixed:1.0 first", "nightly:3.0-SNAPSHOT second", "nightly:3.0-SNAPSHOT second tests"},
					jarsSay(t, filepath.Join(consumer, "target", "dependency")))
				repo.requireDownloads(t, 4)
			})
		})
	}
}

// artifactsIn returns the paths of the jars and poms in a Maven repository on disk.
func artifactsIn(t *testing.T, root string) (jars, poms []string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(root, func(file string, _ fs.DirEntry, err error) error {
		if _, broken := os.Stat(file); broken == nil { // Debian links to packages that may be absent.
			switch filepath.Ext(file) {
			case ".jar":
				jars = append(jars, strings.TrimPrefix(file, root))
			case ".pom":
				poms = append(poms, strings.TrimPrefix(file, root))
			}
		}
		return err
	}))
	return jars, poms
}

// Maven gets everything from Larder here, its own plugin included, which it
// finds by a prefix that only the group's metadata knows.
func TestMavenResolvesDebiansRepository(t *testing.T) {
	t.Parallel()
	eachSetup(t, "maven", func(t *testing.T, repo repository) {
		m := newMaven(t, "mvn39", repo, `<mirror><id>larder</id><mirrorOf>*</mirrorOf><url>`+repo.URL+repo.path()+`</url></mirror>`)
		pluginVersion := m.plugin("dependency")
		jars, poms := artifactsIn(t, debianRepository)
		require.Greater(t, len(jars), 200)
		var uploads errgroup.Group
		uploads.SetLimit(8)
		for _, path := range append(poms, jars...) {
			uploads.Go(func() error {
				content, err := os.ReadFile(debianRepository + path)
				if err == nil {
					_, err = repo.Do(t.Context(), http.MethodPut, repo.path()+path, bytes.NewReader(content))
				}
				return err
			})
		}
		require.NoError(t, uploads.Wait())
		_, err := repo.Do(t.Context(), http.MethodPut, repo.path()+pluginsFolder+"/maven-metadata.xml", strings.NewReader(
			`<metadata><plugins><plugin><prefix>fetch</prefix><artifactId>maven-dependency-plugin</artifactId></plugin></plugins></metadata>`))
		require.NoError(t, err)

		// Maven follows a relocation, and never asks for the jar beside it.
		jars = slices.DeleteFunc(jars, func(jar string) bool {
			descriptor, _ := os.ReadFile(debianRepository + strings.TrimSuffix(jar, ".jar") + ".pom")
			return bytes.Contains(descriptor, []byte("<relocation>"))
		})
		var items strings.Builder
		for _, jar := range jars {
			parts := strings.Split(jar[1:], "/")
			group, artifact, version, name := parts[:len(parts)-3], parts[len(parts)-3], parts[len(parts)-2], parts[len(parts)-1]
			classifier := strings.TrimPrefix(strings.TrimPrefix(strings.TrimSuffix(name, ".jar"), artifact+"-"+version), "-")
			fmt.Fprintf(&items, "<item><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version><classifier>%s</classifier></item>",
				strings.Join(group, "."), artifact, version, classifier)
		}
		project := folder(t, map[string]string{"pom.xml": pom("consumer", "1", `<packaging>pom</packaging>
			<repositories><repository><id>with-snapshots</id><url>`+m.repositoryURL+`</url></repository></repositories><build><plugins><plugin>
			<artifactId>maven-dependency-plugin</artifactId><version>`+pluginVersion+`</version>
			<configuration><silent>true</silent><artifactItems>`+items.String()+`</artifactItems></configuration>
		</plugin></plugins></build>`)})
		succeed(t, m.command(project, "--strict-checksums", "fetch:copy"))

		for _, jar := range jars {
			want, err := os.ReadFile(debianRepository + jar)
			require.NoError(t, err)
			got, err := os.ReadFile(m.local() + jar)
			require.NoError(t, err)
			require.True(t, bytes.Equal(want, got), jar)
		}
		repo.requireDownloads(t, int64(len(jars)))
		t.Logf("%d jars and %d poms", len(jars), len(poms))
	})
}

func TestAMavenUploadCutByAKillCanBeRetried(t *testing.T) {
	t.Parallel()
	const path, size = "/main/maven/maven/com/example/lib/1.0/lib-1.0.jar", 32 << 20
	node := testenv.Larder(t, "")
	body, sender := io.Pipe()
	cut := make(chan error)
	go func() {
		_, err := node.Do(t.Context(), http.MethodPut, path, body)
		cut <- err
	}()
	_, err := io.CopyN(sender, rig.Noise("lib"), size/2) // More than the sockets hold, so the server has begun.
	require.NoError(t, err)
	node.Kill()
	require.NoError(t, sender.Close())
	require.Error(t, <-cut)

	require.NoError(t, node.Start(t.Context()))
	_, err = node.Get(t.Context(), path)
	requireStatus(t, http.StatusNotFound, err)
	_, err = node.Do(t.Context(), http.MethodPut, path, io.LimitReader(rig.Noise("lib"), size))
	require.NoError(t, err)
	stored, err := node.Get(t.Context(), path)
	require.NoError(t, err)
	assert.Len(t, stored, size)
}
