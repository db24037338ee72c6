// Package e2e tests the built binary with real clients and real signals.
package e2e

import (
	"flag"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// A repository is all that a client suite knows of the server: an address, an
// administrator's token and a name in the namespace "main".
type repository struct {
	rig.Client

	format, name string
}

// setups are the ways of serving a repository that every client must work with.
// Each returns an empty private one that takes publishes and counts downloads.
var setups = map[string]func(t *testing.T, format string) repository{
	"hosted": func(t *testing.T, format string) repository {
		return createRepository(t, testenv.Larder(t, "").Client, format, "team")
	},
	"cluster":  func(t *testing.T, format string) repository { return ownRepository(t, proxyingCluster(t), format) },
	"redirect": func(t *testing.T, format string) repository { return ownRepository(t, redirectingCluster(t), format) },
}

// The setup "redirect" is three nodes as well, so CI saves itself the other.
var thorough = flag.Bool("thorough", false, "also run the client suites on a cluster that sends files itself, and 200 rounds of kill -9")

// eachSetup runs test as a parallel subtest on each of the setups.
func eachSetup(t *testing.T, format string, test func(*testing.T, repository)) {
	t.Helper()
	for name, setup := range setups {
		if name == "cluster" && !*thorough {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, setup(t, format))
		})
	}
}

func createRepository(t *testing.T, admin rig.Client, format, name string) repository {
	t.Helper()
	body := map[string]string{"name": name, "format": format}
	require.NoError(t, admin.API(t.Context(), http.MethodPost, "/namespaces/main/repositories", body, nil))
	return repository{admin, format, name}
}

// path is where an npm or Maven client finds the repository.
func (r repository) path() string { return "/main/" + r.format + "/" + r.name }

func (r repository) requireDownloads(t *testing.T, want int64) {
	t.Helper()
	require.NoError(t, r.CheckDownloads(t.Context(), r.name, want))
}

// requireStatus asserts that a call was refused with a status, and returns the
// answer's body.
func requireStatus(t *testing.T, status int, err error) string {
	t.Helper()
	var refusal *rig.StatusError
	require.ErrorAs(t, err, &refusal)
	require.Equal(t, status, refusal.Status, err)
	return refusal.Body
}

// folder makes a temporary folder that holds these files.
func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	}
	return dir
}

// succeed runs a command that must exit with 0, and returns what it printed.
func succeed(t *testing.T, command rig.Command) string {
	t.Helper()
	output, err := command.Run(t.Context())
	require.NoError(t, err, command.Args)
	return output
}

// fail runs a command that must not exit with 0, and returns what it printed.
func fail(t *testing.T, command rig.Command) string {
	t.Helper()
	output, err := command.Run(t.Context())
	var exit *exec.ExitError
	require.ErrorAs(t, err, &exit, "%v printed:\n%s", command.Args, output)
	return output
}
