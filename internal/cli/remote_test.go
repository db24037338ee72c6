package cli_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/rig"
)

func TestRemoteCommands(t *testing.T) {
	t.Parallel()
	node, up := apptest.Start(t, "", rig.AllowLoopback), apptest.NewUpstream(t)
	sh := newShell(t, "LARDER_URL", node.URL, "LARDER_TOKEN", node.Token, "LARDER_UPSTREAM_TOKEN", "from-variable\r\n")
	up.Put("/-/ping", "{}")
	signsInAs := func(want string) {
		t.Helper()
		sh.ok("repos test main/up")
		asked := up.Asked()
		assert.Equal(t, want, asked[len(asked)-1].Header.Get("Authorization"))
	}

	sh.ok("repos create main/up --format npm --min-release-age 3d --max-size 1GiB --upstream "+up.URL,
		`^kind +remote`, `^remote.min release age +3d`, `^remote.max size +1.0 GiB`, `^upstream.status +unknown`)
	signsInAs("")
	sh.ok("repos show main/up", `^upstream.status +up`)
	assert.NotContains(t, sh.typing("typed\r\n").ok("repos update main/up --username me", `^remote.has credentials +yes`), "typed")
	signsInAs("Basic bWU6dHlwZWQ=")
	sh.ok("repos update main/up --ask-token --metadata-ttl 0s", `^remote.min release age +3d`, `^remote.metadata ttl +0s`)
	signsInAs("Bearer from-variable")
	sh.ok("repos update main/up --no-credentials", `^remote.has credentials +no`)
	signsInAs("")
	sh.fails("repos update main/up --username me", "password is missing")
	sh.fails("repos update main/up --username me --password secret", "unknown flag --password")
	sh.fails("repos update main/npm --offline", "remote is a setting of a remote repository")

	up.Handle("/-/ping", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	sh.fails("repos test main/up", "check the repository's credentials")
	sh.ok("repos show main/up", `^upstream.status +failing`, `^upstream.error +it answered 401`)
	sh.ok("repos update main/up --offline")
	sh.fails("repos test main/up", "switched offline")
	sh.ok("repos purge main/up")
	sh.fails("repos purge main/npm", "only a remote repository")
}

func TestVirtualCommands(t *testing.T) {
	t.Parallel()
	node, up := apptest.Start(t, "", rig.AllowLoopback), apptest.NewUpstream(t)
	sh := newShell(t, "LARDER_URL", node.URL, "LARDER_TOKEN", node.Token)
	up.Put("/@s/a", `{"versions":{"2.0.0":{},"3.0.0":{}}}`)
	node.PublishNPM("@s/a", "1.0.0")
	sh.ok("repos create main/up --format npm --upstream " + up.URL)
	sh.ok("repos create main/all --format npm --members npm --members up --publish-to npm", `^kind +virtual`, `^members +npm, up$`)
	sh.ok("explain main/all @s/a", `^npm +hosted +serves`, `^up +remote +hidden +npm holds this name`)

	sh.ok("repos update main/all --merge-upstream @s/*,b --blocked b", `^merge upstream +@s/\*, b$`, `^publish to +npm`)
	sh.ok("repos block main/all @s/a@3.* c", `^blocked +b, @s/a@3\.\*, c$`)
	sh.ok("explain main/all @s/a", `^up +remote +serves`, `^ +withheld +@s/a@3.0.0 is blocked by the rule @s/a@3\.\* of main/all$`)
	assert.Equal(t, []string{"up"}, decoded[registry.Explanation](sh, "explain main/all @s/a@2.0.0").ServedBy)
	sh.fails("repos unblock main/all b @s/a@3.0.0", "has no rule @s/a@3.0.0")
	sh.ok("repos unblock main/all b c", `^blocked +@s/a@3\.\*$`)
	assert.NotContains(t, sh.ok("repos unblock main/all @s/a@3.*"), "blocked")
	assert.NotContains(t, sh.ok("repos update main/all --merge-upstream="), "merge upstream")

	sh.fails("repos release main/npm @s/a", "still has versions")
	sh.ok("versions delete main/npm @s/a 1.0.0")
	sh.ok("explain main/all @s/a", `^up +remote +hidden`)
	sh.ok("repos release main/npm @s/a")
	sh.ok("explain main/all @s/a", `^up +remote +serves`)
}

func TestBlocksAtOnceAllHold(t *testing.T) {
	t.Parallel()
	sh, node := adminShell(t)
	atOnce := func(command string, rules ...string) {
		var commands sync.WaitGroup
		for _, rule := range rules {
			commands.Go(func() {
				code, _, messages := sh.run(t.Context(), "repos "+command+" main/npm "+rule)
				assert.Zero(t, code, messages)
			})
		}
		commands.Wait()
	}
	rules := strings.Fields("a b c d e f g h")
	atOnce("block", rules...)
	assert.ElementsMatch(t, rules, node.Repository("npm").Blocked)
	atOnce("unblock", rules[1:]...)
	assert.ElementsMatch(t, rules[:1], node.Repository("npm").Blocked)
}
