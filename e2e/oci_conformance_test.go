package e2e

import (
	"encoding/xml"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

// The suite exits with 0 when it runs nothing, and skips what a registry lacks,
// so only its counts tell.
func TestOCIConformance(t *testing.T) {
	t.Parallel()
	type counts struct {
		Tests    int `xml:"tests,attr"`
		Failures int `xml:"failures,attr"`
		Errors   int `xml:"errors,attr"`
		Skipped  int `xml:"skipped,attr"`
		Disabled int `xml:"disabled,attr"`
	}
	conform := func(t *testing.T, repo repository) {
		suite, dir := testenv.Need(t, "conformance"), t.TempDir()
		report := succeed(t, rig.Command{Path: suite, Dir: dir, Env: []string{
			"OCI_VERSION=1.1", "OCI_RESULTS_DIR=" + dir, "OCI_REGISTRY=" + repo.host(), "OCI_TLS=disabled",
			"OCI_REPO1=main/" + repo.name + "/one", "OCI_REPO2=main/" + repo.name + "/two", "OCI_USERNAME=any", "OCI_PASSWORD=" + repo.Token,
			// These are off by default. Sparse manifests stay off, since Larder refuses them.
			"OCI_API_BLOBS_UPLOAD_CANCEL=true", "OCI_API_BLOBS_DIGEST_HEADER=true",
			"OCI_API_MANIFESTS_DIGEST_HEADER=true", "OCI_API_MANIFESTS_TAG_PARAM=true",
		}})
		var results struct {
			Suite counts `xml:"testsuite"`
		}
		require.NoError(t, xml.Unmarshal([]byte(readText(t, filepath.Join(dir, "junit.xml"))), &results))
		require.Equal(t, counts{Tests: 986}, results.Suite, report)
	}
	for _, setup := range []string{"hosted", "cluster"} { // SQLite and disk, and PostgreSQL and S3.
		t.Run(setup, func(t *testing.T) {
			t.Parallel()
			conform(t, setups[setup](t, "oci"))
		})
	}
}
