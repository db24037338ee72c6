package cli_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/cli"
	"github.com/larder-registry/larder/internal/datadir"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/rig"
)

// shell runs commands with variables of its own.
type shell struct {
	t     *testing.T
	env   map[string]string
	input string
}

func newShell(t *testing.T, pairs ...string) shell {
	env := map[string]string{"HOME": t.TempDir()}
	for i := 0; i < len(pairs); i += 2 {
		env[pairs[i]] = pairs[i+1]
	}
	return shell{t: t, env: env}
}

func adminShell(t *testing.T) (shell, *apptest.Node) {
	node := apptest.Start(t, "")
	return newShell(t, "LARDER_URL", node.URL+"/\r\n", "LARDER_TOKEN", "\ufeff"+node.Token+"\r\n"), node
}

func (s shell) typing(input string) shell {
	s.input = input
	return s
}

func (s shell) run(ctx context.Context, line string) (code int, out, messages string) {
	var stdout, stderr bytes.Buffer
	streams := cli.Streams{In: strings.NewReader(s.input), Out: &stdout, Err: &stderr, Getenv: func(name string) string { return s.env[name] }}
	code = cli.Run(ctx, strings.Fields(line), streams)
	return code, stdout.String(), stderr.String()
}

// ok wants success, and output that matches each pattern.
func (s shell) ok(line string, patterns ...string) string {
	s.t.Helper()
	code, out, messages := s.run(s.t.Context(), line)
	require.Zero(s.t, code, "%s: %s", line, messages)
	for _, pattern := range patterns {
		assert.Regexp(s.t, "(?m)"+pattern, out, line)
	}
	return out
}

func (s shell) fails(line, pattern string) {
	s.t.Helper()
	code, out, messages := s.run(s.t.Context(), line)
	assert.NotZero(s.t, code, line)
	assert.Empty(s.t, out, line)
	assert.Regexp(s.t, "(?s)"+pattern, messages, line)
}

func decoded[T any](s shell, line string) (document T) {
	s.t.Helper()
	require.NoError(s.t, json.Unmarshal([]byte(s.ok(line+" --json")), &document))
	return document
}

func TestContentCommands(t *testing.T) {
	t.Parallel()
	sh, node := adminShell(t)
	p := rig.NPMPackage{Name: "@s/a", Version: "1.0.0", Description: "\x1b[2J\u009b\u202e\tgone\n"}
	node.PutNPM(apptest.NPM, p).Want(http.StatusCreated)
	for range 3 {
		node.Get(apptest.NPM + p.TarballPath()).Want(http.StatusOK)
	}
	sh.ok("admin drain", "repo downloads")
	sh.ok("admin reconcile")
	sh.ok("packages Main/NPM/", `^NAME +VERSIONS +DOWNLOADS`, `^@s/a +1 +3 .* \\u001b\[2J\\u009b\\u202e\\u0009gone\\u000a$`)
	sh.ok("--json packages main/npm", `\\u009b\\u202e`)
	assert.Equal(t, p.Description, decoded[[]registry.PackageSummary](sh, "packages main/npm")[0].Description)
	sh.ok("versions main/npm @s/a", `^1\.0\.0 +\d+ B +3 +20\d\d-`)
	sh.ok("downloads main/npm @s/a", `^20\d\d-\d\d-\d\d +[1-3]$`)
	sh.ok("stats", `^main/npm +npm +1 +\d+ B +3 .*▁.*█`, `^main +1 `)
	sh.ok("stats", `^@s/a +main +npm +3$`)
	sh.ok("search GONE --in main/npm", `^@s/a +main +npm +1\.0\.0 +3`)
	assert.Empty(t, sh.ok("search gone --format maven"))
	sh.ok("repositories --sort downloads", `\ANAMESPACE.*\nmain +npm `)
	sh.ok("downloads main/npm @s/a 1.0.0", `^20\d\d-\d\d-\d\d +[1-3]$`)
	assert.NotContains(t, sh.ok("versions show main/npm @s/a", `^version +1\.0\.0$`, `^a-1\.0\.0\.tgz .* [0-9a-f]{64}$`, `^npm install .*@s/a`), "\x1b")
	sh.ok("stats main --json", `"downloads_count": 3`)

	sh.ok("versions delete main/npm @s/a 1.0.0")
	sh.ok("packages main/npm --json", `^\[\]$`)
	sh.ok("versions restore main/npm @s/a 1.0.0")
	sh.ok("packages main/npm", "@s/a")
}

func TestManagementCommands(t *testing.T) {
	t.Parallel()
	sh, node := adminShell(t)
	sh.ok("namespaces create acme --quota 1GiB", `^quota +1\.0 GiB`)
	sh.ok("namespaces update acme --quota 0", `^quota +no limit`)
	sh.ok("namespaces", "^acme", "^main")
	sh.ok("repos create acme/web --format npm --description kept", `^visibility +private`)
	sh.ok("repositories update acme/web --visibility public", `^visibility +public`, `^description +kept`)
	sh.ok("repositories update acme/web --description=", `^visibility +public`, `^description +-`)
	sh.ok("repositories update acme/web --immutable-tags v*,stable", `^immutable tags +v\*, stable$`)
	sh.ok("repositories delete acme/web")
	sh.ok("repositories acme --deleted", "^web")
	sh.ok("repositories restore acme/web")
	sh.ok("repositories show acme/web", "^format +npm")
	sh.typing(`{"description":"raw"}`).ok("api patch /api/v1/namespaces/acme/repositories/web", `"description": "raw"`)

	sh.ok("users create ci")
	sh.ok("users update ci --disabled", "^disabled +yes")
	sh.ok("users update ci --no-disabled", "^disabled +no")
	grant := decoded[auth.Grant](sh, "grants create acme/web ci contributor")
	sh.ok("grants acme", "ci +contributor +web")
	secret := strings.TrimSpace(sh.ok("tokens create deploy --user ci --only acme/web --expires-in 1d"))
	node.As(secret).PutNPM("/acme/npm/web", rig.NPMPackage{Name: "a", Version: "1.0.0"}).Want(http.StatusCreated)
	sh.ok("grants delete acme " + grant.ID.String())
	sh.ok("tokens revoke " + decoded[[]auth.Token](sh, "tokens --user ci")[0].ID.String())
	node.As(secret).Get("/api/v1/user").Want(http.StatusUnauthorized)
	sh.ok("users delete ci")
	sh.fails("users show ci", "no user ci")

	sh.fails("packages npm", "as in main/npm.*larder packages main/npm --sort.*larder packages list --help")
	sh.fails("packages main/absent", "does not exist.*larder repositories lists")
	sh.fails("users delete ../tokens/1", "not a valid user name")
	sh.typing(`{"nam":"a"}`).fails("api POST /namespaces", "nam: unexpected property")
	newShell(t, "LARDER_URL", node.URL).fails("users", "larder login")
	sh.fails("--url nonsense users", "must look like")
}

func TestListsFollowPages(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, map[string]string{
			"":  `{"items":[{"name":"a"}],"next":"2"}`,
			"2": `{"items":[{"name":"b","newer":true}]}`,
		}[r.URL.Query().Get("cursor")])
	}))
	t.Cleanup(server.Close)
	assert.JSONEq(t, `[{"name":"a"},{"name":"b","newer":true}]`, newShell(t).ok("users --json --url "+server.URL))
}

func TestLoginAndLogout(t *testing.T) {
	t.Parallel()
	admin, node := adminShell(t)
	admin.typing("\ufeff open sesame\r\n").ok("users create paul --ask-password")
	admin.fails("users password paul", "new password is missing")

	paul := newShell(t)
	paul.typing("lrd_wrong\n").fails("login "+node.URL, "not signed in")
	paul.typing(" open sesame").ok("login --user paul " + node.URL)
	paul.ok("whoami", "^name +paul")
	paul.fails("users", "administrator.*larder whoami")
	paul.typing(" open sesame\nanother password\n").ok("users password paul")
	paul.ok("logout")
	assert.Empty(t, decoded[[]auth.Token](admin, "tokens --user paul"))
	paul.fails("whoami", "no server is running.*larder login")

	paul.typing(node.Token + "\r\n").ok("login " + node.URL + "/ui/")
	paul.ok("whoami", "^name +admin")
	paul.ok("logout")
	admin.ok("whoami") // A token that was only pasted is not revoked.
}

func TestSecretsGoOnlyToTheirOwnServer(t *testing.T) {
	t.Parallel()
	stranger := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Authorization"))
		http.Error(w, "no", http.StatusTeapot)
	}))
	t.Cleanup(stranger.Close)
	node := apptest.Start(t, "", "--admin-token=")
	sh := newShell(t, "LARDER_DATA", node.Data, "LARDER_ADMIN_TOKEN", "an older token")
	sh.ok("whoami", "^name +admin")
	sh.ok("whoami --url "+node.URL, "^name +admin")
	sh.typing(node.App.NewAdminToken).ok("login " + node.URL)
	sh.fails("whoami --url "+stranger.URL, "418")

	node.Stop()
	require.NoError(t, datadir.Dir(node.Data).Write(datadir.ServerURL, stranger.URL)) // As if it had taken the port.
	sh.fails("whoami", "no server is running")
	sh.fails("whoami --url "+stranger.URL, "418")
}

func TestOnlyServeReadsItsVariables(t *testing.T) {
	t.Parallel()
	data := datadir.Dir(filepath.Join(t.TempDir(), "it's here"))
	sh := newShell(t, "LARDER_DATA", string(data)+"\r", "LARDER_LISTEN", "127.0.0.1:0", "LARDER_ADMIN_TOKEN", apptest.AdminToken,
		"LARDER_CACHE_SIZE", "", "LARDER_URL", "", "LARDER_LOG_LEVEL", "error")
	ctx, stop := context.WithCancel(t.Context())
	welcome := make(chan string, 1)
	go func() {
		_, out, messages := sh.run(ctx, "serve")
		welcome <- out + messages
	}()
	t.Cleanup(func() {
		stop()
		assert.Regexp(t, `packages main/npm --data '/.*/it'\\''s here'`, <-welcome)
	})
	require.Eventually(t, func() bool {
		address, _ := data.RunningServer()
		return address != ""
	}, time.Minute, time.Millisecond)

	noisy := newShell(t, "LARDER_DATA", string(data), "LARDER_ADMIN_TOKEN", apptest.AdminToken,
		"LARDER_CACHE_SIZE", "nonsense", "LARDER_JSON", "true", "LARDER_ADMINISTRATOR", "true")
	noisy.ok("users create plain", "^administrator +no")
	noisy.fails("serve", "cache-size")
	noisy.fails("--data elsewhere version", "flags after")
}

func TestSetupWritesANarrowToken(t *testing.T) {
	t.Parallel()
	sh, node := adminShell(t)
	link, file := filepath.Join(sh.env["HOME"], ".npmrc"), filepath.Join(t.TempDir(), "dotfile")
	require.NoError(t, os.WriteFile(file, []byte("\ufefffund=false\r\n"), 0o644))
	require.NoError(t, os.Symlink(file, link))
	sh.fails("setup maven main/npm", "is for npm")
	sh.fails("setup npm main/npm --write --file "+t.TempDir(), "left as it is")
	assert.Len(t, decoded[[]auth.Token](sh, "tokens"), 1)

	sh.ok("setup npm main/npm --scope acme --write")
	written, err := os.ReadFile(file)
	require.NoError(t, err)
	settings, secret, _ := strings.Cut(string(written), ":_authToken=")
	assert.Equal(t, "\ufefffund=false\r\n@acme:registry="+node.URL+"/main/npm/npm/\r\n"+strings.TrimPrefix(node.URL, "http:")+"/main/npm/npm/", settings)
	client := node.As(strings.TrimSpace(secret))
	client.PublishNPM("@acme/a", "1.0.0")
	client.Get("/api/v1/users").Want(http.StatusForbidden)
	sh.ok("setup yarn main/npm", `^    npmAuthToken: "lrd_`)
}

func TestHelpAndCompletion(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.ok("", "repositories")
	sh.ok("help tokens create", "larder tokens create prometheus")
	sh.ok("serve --help", "LARDER_LISTEN")
	sh.ok("version", "^larder ")
	sh.ok("--version", "^larder ")
	sh.ok("completion bash", "__complete")
	for words, want := range map[string]string{"pa": "packages", "repos res": "restore", "setup gr": "gradle", "tokens --us": "--user", "serve --da": "--data\n--database-url"} {
		assert.Equal(t, want, sh.ok("__complete "+words))
	}
}

func TestSetupOnTheServerNamesItsPublicAddress(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "", "--base-url=https://registry.test")
	newShell(t, "LARDER_DATA", node.Data, "LARDER_ADMIN_TOKEN", node.Token).ok("setup npm main/npm", "^registry=https://registry.test/main/npm/npm/$")
}

func TestServeRefusesAnAddressThatWouldLoseItsEnd(t *testing.T) {
	t.Parallel()
	sh := newShell(t, "LARDER_DATA", t.TempDir(), "LARDER_LISTEN", "127.0.0.1:0")
	for _, address := range []string{"/c#", "/what?", "/a#b"} {
		sh.fails("serve --storage-url file://"+t.TempDir()+address, "%23")
		sh.fails("serve --base-url https://registry.test"+address, "--base-url")
	}
}
