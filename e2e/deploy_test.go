package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

func TestDeploymentFilesNameRealSettings(t *testing.T) {
	t.Parallel()
	helm := func(args string) rig.Command {
		return rig.Command{Path: testenv.Need(t, "helm"), Args: strings.Fields(args), Dir: "../deploy/helm/larder", Env: []string{"HOME=" + t.TempDir()}}
	}
	const values = " --set image=larder:1,existingSecret=larder,storageURL=s3://bucket,ingress.host=registry.test,env.LARDER_MAX_VERSIONS=5000000"
	succeed(t, helm("lint --strict ."+values))
	assert.Contains(t, fail(t, helm("template larder .")), "existingSecret must name a Secret")
	files := succeed(t, helm("template larder ."+values))
	assert.Contains(t, files, `value: "5000000"`)
	assert.Contains(t, files, "kind: Ingress")

	for _, path := range []string{"Dockerfile", "compose/compose.yaml", "systemd/larder.service", "debian/environment", "helm/larder/values.yaml"} {
		text, err := os.ReadFile("../deploy/" + path)
		require.NoError(t, err)
		files += string(text)
	}
	settings, err := os.ReadFile("../docs/configuration.md")
	require.NoError(t, err)
	for _, variable := range regexp.MustCompile(`LARDER_[A-Z_]+`).FindAllString(files, -1) {
		assert.Contains(t, string(settings), "`"+variable+"`")
	}
}
