package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

// gradleBuild publishes each project in turn and then resolves them, since one
// start of Gradle costs more than all of that.
const gradleBuild = `
def larder = {
	url = System.getenv('REPOSITORY')
	allowInsecureProtocol = true
	credentials { username = 'any'; password = System.getenv('TOKEN') }
}
def earlier = []
subprojects {
	def (kind, module, revision) = name.split('_')
	apply plugin: 'java-library'
	apply plugin: kind + '-publish'
	group = 'com.example'
	version = revision
	java.withSourcesJar()
	def says = resources.text.fromString(name)
	tasks.withType(Jar) { from(says) { rename { 'says' } } }
	publishing {
		repositories."$kind"(larder)
		if (kind == 'maven') publications.create('it', MavenPublication) { it.artifactId = module; it.from components.java }
		else publications.create('it', IvyPublication) { it.module = module; it.from components.java }
	}
	def before = earlier.clone()
	tasks.matching { it.name.startsWith('publishItPublicationTo') }.configureEach { mustRunAfter before }
	earlier << "$path:publish"
}

apply plugin: 'jvm-ecosystem'
repositories { maven(larder); ivy(larder) }
tasks.register('resolve') {
	dependsOn earlier
	doLast {
		def wanted = ['ranged:[1.0,1.99)', 'nightly:3.0-SNAPSHOT', 'nightly:3.0-SNAPSHOT:sources', 'listed:1.+']
		def found = configurations.detachedConfiguration(*wanted.collect { dependencies.create("com.example:$it") }).files
		copy { from found; into 'resolved' }
	}
}
`

// gradleCommand runs a task of a new project, with empty caches.
func gradleCommand(t *testing.T, repo repository, files map[string]string, task string) rig.Command {
	t.Helper()
	// With the same options on both sides, Gradle forks no daemon at all.
	home, jvm := t.TempDir(), quickJVM+" -Xmx512m -Xms64m"
	return rig.Command{
		Path: testenv.Need(t, "gradle"), Dir: folder(t, files),
		Args: []string{"--no-daemon", "--console=plain", "-Dorg.gradle.jvmargs=" + jvm, task},
		Env: []string{
			"HOME=" + home, "GRADLE_USER_HOME=" + home, "GRADLE_OPTS=" + jvm, "LANG=C.UTF-8",
			"REPOSITORY=" + repo.URL + repo.path(), "TOKEN=" + repo.Token,
		},
	}
}

func TestGradlePublishesAndResolves(t *testing.T) {
	t.Parallel()
	eachSetup(t, "maven", func(t *testing.T, repo repository) {
		files := map[string]string{"build.gradle": gradleBuild, "settings.gradle": ""}
		for _, project := range []string{
			"maven_ranged_1.10", "maven_ranged_1.9", "maven_ranged_2.0",
			"maven_nightly_3.0-SNAPSHOT_first", "maven_nightly_3.0-SNAPSHOT_second",
			"ivy_listed_1.10", "ivy_listed_1.9", // Ivy has no metadata, so a range is read from the folder's page.
		} {
			files["settings.gradle"] += "include '" + project + "'\n"
			files[project+"/build.gradle"] = ""
		}
		gradle := gradleCommand(t, repo, files, "resolve")
		output := succeed(t, gradle)
		assert.NotContains(t, output, "Cannot upload checksum")
		assert.ElementsMatch(t,
			[]string{"maven_ranged_1.10", "maven_nightly_3.0-SNAPSHOT_second", "maven_nightly_3.0-SNAPSHOT_second", "ivy_listed_1.10"},
			jarsSay(t, filepath.Join(gradle.Dir, "resolved")))
		repo.requireDownloads(t, 4)

		metadata, err := repo.Get(t.Context(), repo.path()+"/com/example/nightly/3.0-SNAPSHOT/maven-metadata.xml")
		require.NoError(t, err)
		assert.Contains(t, string(metadata), "<buildNumber>2</buildNumber>")
		assert.Contains(t, string(metadata), "<extension>module</extension>")
	})
}
