package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/larder-registry/larder/internal/rig"
)

var maven = format{
	name: "maven", repository: "maven", path: "/main/maven/maven",
	peers: []host{{gitea, "/api/packages/bench/maven"}},
	rows: []row{
		{name: "file-20KB", prepare: mavenFile, target: 15, downloads: 1, references: []reference{staticFile(20_000, connections, 0)}},
		{name: "put-20KB", prepare: mavenPut, target: 4, references: []reference{syncedFiles(1, 20_000)}},
	},
}

// Gitea lets anyone read, which is its fastest, but takes writes only with a token.
var gitea = &peer{
	name: "Gitea",
	configure: func(_ context.Context, s *server) error {
		address, port, err := net.SplitHostPort(s.addr)
		if err != nil {
			return err
		}
		if err := s.writeFile("app.ini", fmt.Appendf(nil, giteaConfig, s.dir, address, port)); err != nil {
			return err
		}
		return s.serve("gitea", giteaCommand(s, "web"), "/api/healthz")
	},
	signIn: func(ctx context.Context, s *server) (err error) {
		command := giteaCommand(s, "admin", "user", "create",
			"--username=bench", "--email=bench@example.com", "--random-password", "--must-change-password=false", "--access-token")
		if command.Path, err = rig.Tool("gitea"); err != nil {
			return err
		}
		output, err := command.Run(ctx)
		_, rest, _ := strings.Cut(output, "Access token was successfully created... ")
		token, _, _ := strings.Cut(rest, "\n")
		s.writeAuth = "Bearer " + token
		return err
	},
}

func giteaCommand(s *server, args ...string) rig.Command {
	return rig.Command{
		Args: append([]string{"--work-path", s.dir, "--config", s.dir + "/app.ini"}, args...),
		Dir:  s.dir, Env: []string{"HOME=" + s.dir, "USER=nobody"}, Unprivileged: true,
	}
}

// Gitea could not write the secrets back to a file that it does not own, so
// they are given. They guard a throwaway server on loopback.
const giteaConfig = `
RUN_MODE = prod
WORK_PATH = %s
[server]
HTTP_ADDR = %s
HTTP_PORT = %s
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
INTERNAL_TOKEN = only-for-the-benchmark
[oauth2]
ENABLED = false
JWT_SECRET = AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA
[picture]
DISABLE_GRAVATAR = true
[log]
LEVEL = error
logger.router.MODE =
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
`

// newJar returns the path and content of a new artifact of 20 KB.
func newJar() (string, []byte) {
	name := newPackageName()
	return fmt.Sprintf("/com/example/%s/1.0/%[1]s-1.0.jar", name), noise(name, 20_000)
}

func mavenFile(_ context.Context, s site) (workload, error) {
	path, content := newJar()
	_, err := s.call(s.request(http.MethodPut, path, content), http.StatusCreated)
	return s.repeat(connections, s.request(http.MethodGet, path, nil), content), err
}

// mavenPut uploads new artifacts. A server that uses them up ends its pass early.
func mavenPut(_ context.Context, s site) (workload, error) {
	return func(_ context.Context, duration time.Duration) (load, error) {
		requests := make([]request, connections+int(2000*duration.Seconds()))
		for i := range requests {
			path, content := newJar()
			requests[i] = s.request(http.MethodPut, path, content)
		}
		return s.create(connections, requests), nil
	}, nil
}
