package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

type npmClient struct {
	tool    string
	publish []string
	// needsLockfile is for a client that publishes only an installed project.
	needsLockfile bool
}

var (
	npm   = npmClient{tool: "npm", publish: []string{"publish"}}
	yarn1 = npmClient{tool: "yarn1", publish: []string{"publish", "--non-interactive"}}

	npmClients = []npmClient{
		npm,
		{tool: "pnpm10", publish: []string{"publish", "--no-git-checks"}},
		{tool: "pnpm12", publish: []string{"publish", "--no-git-checks"}},
		yarn1,
		{tool: "yarn4", publish: []string{"npm", "publish"}, needsLockfile: true},
		{tool: "bun", publish: []string{"publish"}},
	}
)

// An npmUser is a client with a home of its own, whose caches start empty and
// whose settings name no registry but the repository.
type npmUser struct {
	npmClient

	t          *testing.T
	path, home string
}

func (c npmClient) user(t *testing.T, repo repository) npmUser {
	t.Helper()
	registry := repo.URL + repo.path() + "/"
	npmrc := fmt.Sprintf("registry=%s\nupdate-notifier=false\nfund=false\n", registry)
	if repo.Token != "" {
		npmrc += fmt.Sprintf("%s:_authToken=%s\n", strings.TrimPrefix(registry, "http:"), repo.Token)
	}
	if c.tool == yarn1.tool {
		npmrc += "always-auth=true\n"
	}
	return npmUser{c, t, testenv.Need(t, c.tool), folder(t, map[string]string{
		".npmrc":                   npmrc,
		".config/pnpm/config.yaml": "updateNotifier: false\n",
		".yarnrc":                  fmt.Sprintf("registry %q\ndisable-self-update-check true\n", registry),
		".yarnrc.yml":              fmt.Sprintf(yarn4Settings, registry, repo.Token),
	})}
}

const yarn4Settings = `
npmRegistryServer: %q
npmAuthToken: %q
npmAlwaysAuth: true
npmMinimalAgeGate: 0
unsafeHttpWhitelist: [127.0.0.1]
enableTelemetry: false
nodeLinker: node-modules
`

// in returns a command of the client, to run in dir.
func (u npmUser) in(dir string, args ...string) rig.Command {
	return rig.Command{Path: u.path, Args: args, Dir: dir, Env: []string{
		"HOME=" + u.home, "DO_NOT_TRACK=1", "NO_COLOR=1",
		"YARN_CACHE_FOLDER=" + u.home + "/yarn-cache", // as root, yarn 1 would share one outside HOME
	}}
}

// run runs a command that needs no project, and must succeed.
func (u npmUser) run(args ...string) string {
	u.t.Helper()
	return strings.TrimSpace(succeed(u.t, u.in(u.home, args...)))
}

// publishing returns the command that publishes p from its sources.
func (u npmUser) publishing(p rig.NPMPackage) rig.Command {
	u.t.Helper()
	dir := project(u.t, p)
	if u.needsLockfile {
		succeed(u.t, u.in(dir, "install"))
	}
	return u.in(dir, u.publish...)
}

// install installs a new project with these dependencies, and returns its folder
// and what the client printed.
func (u npmUser) install(dependencies map[string]string) (dir, output string) {
	u.t.Helper()
	dir = project(u.t, rig.NPMPackage{Name: "app", Version: "0.0.0", Dependencies: dependencies})
	return dir, succeed(u.t, u.in(dir, "install"))
}

func project(t *testing.T, p rig.NPMPackage) string {
	t.Helper()
	return folder(t, map[string]string{"package.json": string(p.Manifest()), "index.js": string(p.Source())})
}

// requireInstalled has Node load the packages from a project.
func requireInstalled(t *testing.T, dir string, packages ...rig.NPMPackage) {
	t.Helper()
	for _, p := range packages {
		load := rig.Command{Path: testenv.Need(t, "node"), Args: []string{"--print", fmt.Sprintf("require(%q)", p.Name)}, Dir: dir}
		require.Equal(t, p.ID()+"\n", succeed(t, load))
	}
}

func (r repository) publishNPM(t *testing.T, packages ...rig.NPMPackage) {
	t.Helper()
	for _, p := range packages {
		require.NoError(t, r.PublishNPM(t.Context(), r.path(), p))
	}
}

// npmReason returns the part of a refusal that clients print.
func npmReason(t *testing.T, body string) string {
	t.Helper()
	var refusal struct{ Error string }
	require.NoError(t, json.Unmarshal([]byte(body), &refusal), body)
	require.NotEmpty(t, refusal.Error, body)
	return refusal.Error
}

func TestNPMClientsPublishAndInstall(t *testing.T) {
	t.Parallel()
	for _, client := range npmClients {
		t.Run(client.tool, func(t *testing.T) {
			t.Parallel()
			eachSetup(t, "npm", func(t *testing.T, repo repository) {
				plain := rig.NPMPackage{Name: "jam", Version: "1.2.3"}
				scoped := rig.NPMPackage{Name: "@pantry/honey", Version: "2.0.0"}
				publisher := client.user(t, repo)
				succeed(t, publisher.publishing(plain))
				succeed(t, publisher.publishing(scoped))
				// Only the packument tells a client of this one's dependency.
				repo.publishNPM(t,
					rig.NPMPackage{Name: "flour", Version: "1.0.0"},
					rig.NPMPackage{Name: "bread", Version: "1.0.0", Dependencies: map[string]string{"flour": "^1.0.0"}},
				)
				repo.requireDownloads(t, 0)

				dir, _ := client.user(t, repo).install(map[string]string{plain.Name: "^1.0.0", scoped.Name: "latest", "bread": "1.0.0"})
				requireInstalled(t, dir, plain, scoped)
				repo.requireDownloads(t, 4)
			})
		})
	}
}

// npm looks for the version before it publishes; yarn 1 leaves that to the server.
func TestNPMVersionCannotBeReplaced(t *testing.T) {
	t.Parallel()
	eachSetup(t, "npm", func(t *testing.T, repo repository) {
		first := rig.NPMPackage{Name: "jam", Version: "1.0.0"}
		second := rig.NPMPackage{Name: "jam", Version: "1.0.0", Description: "other bytes"}
		repo.publishNPM(t, first)
		reason := npmReason(t, requireStatus(t, http.StatusConflict, repo.PublishNPM(t.Context(), repo.path(), second)))

		require.Contains(t, fail(t, yarn1.user(t, repo).publishing(second)), reason)
		repo.requireTarball(t, first)
	})
}
