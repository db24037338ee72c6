package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

func TestClientsWorkWithWhatSetupWrites(t *testing.T) {
	t.Parallel()
	node := testenv.Larder(t, "")
	host := node.Addr.String()
	// setUp returns a way to run a tool in a home that only larder has configured.
	setUp := func(tool string, setups ...[]string) func(dir string, args ...string) string {
		home := "HOME=" + t.TempDir()
		for _, args := range setups {
			setup := commandAt(t, node, append([]string{"setup", "--write"}, args...)...)
			setup.Env = append(setup.Env, home)
			succeed(t, setup)
		}
		return func(dir string, args ...string) string {
			return succeed(t, rig.Command{Path: testenv.Need(t, tool), Args: args, Dir: dir, Env: []string{home, "YARN_ENABLE_TELEMETRY=0"}})
		}
	}

	succeed(t, commandAt(t, node, "repositories", "create", "main/scoped", "--format=npm"))
	yarn := setUp("yarn4", []string{"yarn", "main/npm"}, []string{"yarn", "main/scoped", "--scope=@acme"})
	for name, repository := range map[string]string{"jam": "main/npm", "@acme/jam": "main/scoped"} {
		dir := project(t, rig.NPMPackage{Name: name, Version: "1.0.0"})
		yarn(dir, "install")
		yarn(dir, "npm", "publish")
		assert.Contains(t, succeed(t, commandAt(t, node, "packages", repository)), name)
	}

	// skopeo reads podman's logins, of which each repository has its own.
	succeed(t, commandAt(t, node, "repositories", "create", "main/charts", "--format=oci"))
	skopeo := setUp("skopeo", []string{"podman", "main/images"}, []string{"podman", "main/charts"})
	layout := "oci:" + layoutOf(t, rig.OCIImage("setup", "amd64", 100))
	for _, repository := range []string{"/main/images", "/main/charts"} {
		skopeo("", "--insecure-policy", "copy", "--dest-tls-verify=false", layout, "docker://"+host+repository+"/jam:1")
	}

	helm, chart := setUp("helm", []string{"helm", "main/charts"}), folder(t, map[string]string{"Chart.yaml": "apiVersion: v2\nname: pantry\nversion: 1.0.0\n"})
	helm(chart, "package", ".")
	helm(chart, "push", "--plain-http", "pantry-1.0.0.tgz", "oci://"+host+"/main/charts")
	assert.Contains(t, succeed(t, commandAt(t, node, "packages", "main/charts")), "pantry")
}
