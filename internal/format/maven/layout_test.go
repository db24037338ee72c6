package maven

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/larder-registry/larder/internal/httpx"
)

func TestPathsOfRealTools(t *testing.T) {
	t.Parallel()
	const build = "1.2-20270102.170000-3"
	for _, c := range []struct {
		path, pkg, version string
		counted            bool
	}{
		{"com/acme/a/1.0/a-1.0.jar", "com.acme:a", "1.0", true},
		{"com/acme/a/1.0/a-1.0-bin.tar.gz", "com.acme:a", "1.0", true},
		{"com/acme/a/1.0/a-1.0.pom", "com.acme:a", "1.0", false},
		{"com/acme/a/1.0/a-1.0.module", "com.acme:a", "1.0", false},
		{"com/acme/a/1.0/a-1.0.jar.asc", "com.acme:a", "1.0", false},
		{"com/acme/a/1.0/a-1.0.jar.sigstore.json", "com.acme:a", "1.0", false},
		{"com/acme/a/1.0/a-1.0-cyclonedx.json", "com.acme:a", "1.0", false},
		{"javax/inject/javax.inject/1/javax.inject-1.jar", "javax.inject:javax.inject", "1", true},
		{"acme/sbt-a_2.12_1.0/0.3/sbt-a-0.3.jar", "acme:sbt-a_2.12_1.0", "0.3", true},
		{"acme/sbt-a_2.12_1.0/0.3-SNAPSHOT/sbt-a-0.3-SNAPSHOT.jar", "acme:sbt-a_2.12_1.0", "0.3-SNAPSHOT", true},
		{"acme/log-1.2-api/1.2-SNAPSHOT/log-1.2-api-" + build + "-sources.jar", "acme:log-1.2-api", build, true},
		{"acme/a/SNAPSHOT/a-20270102.170000-3.jar", "acme:a", "20270102.170000-3", true},
		{"com.acme/a/1.0/ivy-1.0.xml", "com/acme:a", "1.0", false},
		{"com.acme/a/1.0/ivys/ivy.xml", "com/acme:a", "1.0", false},
		{"com.acme/a/1.0/jars/a.jar", "com/acme:a", "1.0", true},
		{"com/acme/a/maven-metadata.xml", "com.acme:a", "", false},
		{"com/acme/a/1.2-SNAPSHOT/maven-metadata.xml", "com.acme:a", "", false},
		{"acme/maven-metadata.xml", ":acme", "", false},
		{"archetype-catalog.xml", ":", "", false},
	} {
		at, err := locate(httpx.Segments(c.path))
		require.NoError(t, err)
		assert.Equal(t, []any{c.pkg, c.version, c.counted}, []any{at.pkg, at.version, at.counted()}, c.path)
	}
}

func TestEveryPathComesBackFromItsLocation(t *testing.T) {
	t.Parallel()
	folders := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a.b", "b", "1", "1-SNAPSHOT", "jars", "é %"}), 3, 6)
	rapid.Check(t, func(t *rapid.T) {
		segments := folders.Draw(t, "folders")
		name := rapid.SampledFrom([]string{metadataName, "ivy.xml", "x-" + segments[len(segments)-1] + ".jar"}).Draw(t, "name")
		suffix := rapid.SampledFrom([]string{"", ".md5", ".sha512"}).Draw(t, "suffix")
		at, err := locate(append(segments, name+suffix))
		require.NoError(t, err)
		assert.Equal(t, strings.Join(segments, "/")+"/"+name, repositoryPath(at.pkg, at.file))
		assert.Equal(t, suffix != "", at.checksum != nil)
	})
}
