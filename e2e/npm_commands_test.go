package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/rig"
)

var (
	honey1 = rig.NPMPackage{Name: "@pantry/honey", Version: "1.0.0", Description: "Sweet and runny"}
	honey2 = rig.NPMPackage{Name: "@pantry/honey", Version: "2.0.0", Description: "Sweet and set"}
)

// withNPM runs test with npm, on a repository that holds honey1 and honey2.
func withNPM(t *testing.T, test func(*testing.T, repository, npmUser)) {
	t.Helper()
	eachSetup(t, "npm", func(t *testing.T, repo repository) {
		repo.publishNPM(t, honey1, honey2)
		test(t, repo, npm.user(t, repo))
	})
}

// An npmView is what `npm view` tells of a version.
type npmView struct {
	Version, Description, Deprecated string
	Versions                         []string
	Tags                             map[string]string `json:"dist-tags"`
	Dist                             struct{ Tarball string }
}

func (u npmUser) view(spec string) (view npmView) {
	u.t.Helper()
	output := u.run("view", "--json", spec)
	require.NoError(u.t, json.Unmarshal([]byte(output), &view), output)
	return view
}

func TestNPMViewAndSearch(t *testing.T) {
	t.Parallel()
	withNPM(t, func(t *testing.T, repo repository, user npmUser) {
		repo.publishNPM(t, rig.NPMPackage{Name: "jam", Version: "1.0.0"})

		view := user.view(honey2.Name)
		require.Equal(t, honey2.Description, view.Description)
		require.Equal(t, []string{"1.0.0", "2.0.0"}, view.Versions)
		require.Equal(t, repo.URL+repo.path()+honey2.TarballPath(), view.Dist.Tarball)

		found := user.run("search", "honey")
		require.Contains(t, found, honey2.Name)
		require.Contains(t, found, honey2.Description)
		require.NotContains(t, found, "jam")
		repo.requireDownloads(t, 0)
	})
}

func TestNPMDistTags(t *testing.T) {
	t.Parallel()
	withNPM(t, func(t *testing.T, _ repository, user npmUser) {
		user.run("dist-tag", "add", honey1.ID(), "stable")
		require.Equal(t, "latest: 2.0.0\nstable: 1.0.0", user.run("dist-tag", "ls", honey1.Name))
		dir, _ := user.install(map[string]string{honey1.Name: "stable"})
		requireInstalled(t, dir, honey1)

		user.run("dist-tag", "rm", honey1.Name, "stable")
		require.Equal(t, map[string]string{"latest": "2.0.0"}, user.view(honey1.Name).Tags)
	})
}

func TestNPMDeprecate(t *testing.T) {
	t.Parallel()
	withNPM(t, func(t *testing.T, _ repository, user npmUser) {
		const warning = "Crystallised; use 2.x"
		user.run("deprecate", honey1.ID(), warning)
		_, output := user.install(map[string]string{honey1.Name: honey1.Version})
		require.Contains(t, output, warning)
		require.Empty(t, user.view(honey2.ID()).Deprecated)

		user.run("deprecate", honey1.ID(), "")
		require.Empty(t, user.view(honey1.ID()).Deprecated)
	})
}

func TestNPMUnpublishOne(t *testing.T) {
	t.Parallel()
	withNPM(t, func(t *testing.T, repo repository, user npmUser) {
		user.run("unpublish", honey2.ID())
		dir, _ := user.install(map[string]string{honey1.Name: "latest"})
		requireInstalled(t, dir, honey1)
		repo.requireAbsent(t, honey2.TarballPath())
	})
}

func TestNPMUnpublishAll(t *testing.T) {
	t.Parallel()
	withNPM(t, func(t *testing.T, repo repository, user npmUser) {
		user.run("unpublish", "--force", honey1.Name)
		require.Contains(t, fail(t, user.in(user.home, "view", honey1.Name)), "E404")
		repo.requireAbsent(t, honey1.TarballPath())
		repo.requireAbsent(t, honey2.TarballPath())
	})
}

func TestNPMAuditIsRefusedRatherThanClean(t *testing.T) {
	t.Parallel()
	withNPM(t, func(t *testing.T, repo repository, user npmUser) {
		dir, output := user.install(map[string]string{honey2.Name: "^2.0.0"})
		requireInstalled(t, dir, honey2)
		require.NotContains(t, output, "0 vulnerabilities")

		_, err := repo.Do(t.Context(), http.MethodPost, repo.path()+"/-/npm/v1/security/advisories/bulk", strings.NewReader("{}"))
		var refusal *rig.StatusError
		require.ErrorAs(t, err, &refusal)
		output = fail(t, user.in(dir, "audit"))
		require.Contains(t, output, npmReason(t, refusal.Body))
		require.NotContains(t, output, "0 vulnerabilities")
	})
}

func TestNPMLoginAndLogout(t *testing.T) {
	t.Parallel()
	eachSetup(t, "npm", func(t *testing.T, repo repository) {
		const name, password = "cook", "a long enough password"
		ctx := t.Context()
		require.NoError(t, repo.API(ctx, http.MethodPost, "/users", map[string]string{"name": name, "password": password}, nil))
		require.NoError(t, repo.API(ctx, http.MethodPost, "/namespaces/main/grants", map[string]string{"user": name, "role": "contributor"}, nil))
		session := repo
		session.Token = ""
		user := npm.user(t, session)

		require.ErrorContains(t, user.login(name, "not the password"), "E401")
		require.NoError(t, user.login(name, password))
		require.Equal(t, name, user.run("whoami"))
		require.Contains(t, user.run("ping"), "PONG")
		succeed(t, user.publishing(honey1))

		session.Token = user.savedToken()
		_, err := session.Get(ctx, session.path()+honey1.Path())
		require.NoError(t, err)
		user.run("logout")
		// Other nodes learn of it within a second.
		require.Eventually(t, func() bool {
			_, err = session.Get(ctx, session.path()+honey1.Path())
			return err != nil
		}, time.Minute, 50*time.Millisecond)
		requireStatus(t, http.StatusUnauthorized, err)
	})
}

// login answers each prompt as it appears, since npm discards what is typed ahead.
func (u npmUser) login(name, password string) error {
	u.t.Helper()
	stdin, keyboard, err := os.Pipe()
	require.NoError(u.t, err)
	defer stdin.Close()
	defer keyboard.Close()
	command := u.in(u.home, "login", "--auth-type=legacy")
	command.Stdin = stdin
	process, err := command.Start()
	require.NoError(u.t, err)
	defer process.Kill()

	answer := func(prompt, text string) {
		asked := func() bool { return strings.Contains(process.Output(), prompt) }
		require.Eventually(u.t, asked, time.Minute, 10*time.Millisecond, prompt)
		_, err := fmt.Fprintln(keyboard, text)
		require.NoError(u.t, err)
	}
	answer("Username:", name)
	answer("Password:", password)
	require.NoError(u.t, keyboard.Close())
	return process.Wait()
}

func (u npmUser) savedToken() string {
	u.t.Helper()
	npmrc, err := os.ReadFile(filepath.Join(u.home, ".npmrc"))
	require.NoError(u.t, err)
	match := regexp.MustCompile(`:_authToken="?([^"\s]+)`).FindSubmatch(npmrc)
	require.NotNil(u.t, match, "no token in:\n%s", npmrc)
	return string(match[1])
}
