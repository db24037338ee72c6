package maven

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

// anyVersion strings together what the order treats specially, in any sequence.
func anyVersion() *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(strings.Fields(
		`. . . . - - - 0 0 1 1 2 10 007 99999999999999999999 a b m alpha Beta milestone RC cr SNAPSHOT ga Final release sp jre x _ +`,
	)), 1, 8), func(tokens []string) string { return strings.Join(tokens, "") })
}

func TestVersionsSortAsMavenDocuments(t *testing.T) {
	t.Parallel()
	want := strings.Fields(`debian 0.9 1.0-alpha-1 1.0-a2 1.0-beta 1.0.M1 1.0-RC1 1.0-cr2 1.0-SNAPSHOT 1.0 1.0-sp1 1.0-jre
		1.0-1 1.0.1 1.2 1.9 1.10-SNAPSHOT 1.10.Final 2 20040616 99999999999999999999`)
	rapid.Check(t, func(t *rapid.T) {
		assert.Equal(t, want, sortVersions(rapid.Permutation(slices.Concat(want, want[:3])).Draw(t, "versions")))
	})
}

func TestTheOrderDependsOnlyOnTheSet(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		versions := rapid.SliceOf(anyVersion()).Draw(t, "versions")
		shuffled := rapid.Permutation(versions).Draw(t, "shuffled")
		assert.True(t, slices.Equal(sortVersions(slices.Clone(versions)), sortVersions(shuffled)))
	})
}

// Maven's class is also a program, which compares each argument with the next.
func TestTheOrderIsThatOfMavensOwnClass(t *testing.T) {
	t.Parallel()
	mvn, err := filepath.EvalSymlinks(testenv.Need(t, "mvn39"))
	require.NoError(t, err)
	const pairs = 10_000
	var versions []string
	example := anyVersion().Example
	for seed := range pairs {
		stem := example(3 * seed)[:1] + []string{"", ".0", "-1", ".x"}[seed%4] // Near neighbours differ late.
		versions = append(versions, stem+example(3*seed+1), stem+example(3*seed+2))
	}
	output, err := rig.Command{
		Path: testenv.Need(t, "java"),
		Args: append([]string{"-cp", filepath.Dir(mvn) + "/../lib/*", "org.apache.maven.artifact.versioning.ComparableVersion"}, versions...),
	}.Run(t.Context())
	require.NoError(t, err)

	verdicts := regexp.MustCompile(`(?m)^   (\S+) (<|==|>) (\S+)$`).FindAllStringSubmatch(output, -1)
	require.Len(t, verdicts, len(versions)-1)
	for _, v := range verdicts {
		require.Equal(t, v[2], []string{"<", "==", ">"}[1+parseVersion(v[1]).compare(parseVersion(v[3]))], "%s and %s", v[1], v[3])
	}
}
