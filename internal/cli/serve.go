package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/larder-registry/larder/internal/app"
	"github.com/larder-registry/larder/internal/datadir"
	"github.com/larder-registry/larder/internal/names"
)

type serveCommand struct {
	app.Config `embed:""`
}

// ballastBytes are never touched, and make the collector wait for as much more
// garbage. Without them, it takes a fifth of each request on a small heap.
const ballastBytes = 16 << 20

func (c *serveCommand) Run(ctx context.Context, streams Streams) error {
	defer runtime.KeepAlive(make([]byte, ballastBytes))
	options := &slog.HandlerOptions{Level: c.LogLevel}
	var handler slog.Handler = slog.NewJSONHandler(streams.Err, options)
	if c.LogFormat == "text" || c.LogFormat == "auto" && isTerminal(streams.Err) {
		handler = slog.NewTextHandler(streams.Err, options)
	}
	node, err := app.Open(ctx, c.Config, slog.New(handler))
	if err != nil {
		return err
	}
	if node.FirstStart || node.NewAdminToken != "" {
		c.welcome(ctx, streams.Out, node)
	}
	return node.Run(ctx)
}

// welcome tells a newcomer how to publish. Output that is not a terminal ends
// up in logs, so it gets no secret.
func (c *serveCommand) welcome(ctx context.Context, out io.Writer, node *app.App) {
	folder, _ := filepath.Abs(strings.TrimSpace(c.Data)) // It has just been used.
	token, whereabouts := "$LARDER_ADMIN_TOKEN", "The admin token is the one in LARDER_ADMIN_TOKEN."
	if node.NewAdminToken != "" {
		file := datadir.Dir(folder).Path(datadir.AdminToken)
		token, whereabouts = "$(cat "+names.ShellWord(file)+")", "The admin token is in "+file+"."
		if isTerminal(out) {
			token = node.NewAdminToken
		}
	}
	signIn := fmt.Sprintf("For a link that signs you in to its pages, run:\n\n  %s users link admin --data %s", names.ShellWord(program()), names.ShellWord(folder))
	if isTerminal(out) {
		if link, err := node.SignInLink(ctx); err == nil { // Otherwise that command will name the cause.
			signIn = "Sign in with this link, which works once and for an hour:\n\n  " + link
		}
	}
	registry := node.PublicURL() + "/main/npm/npm/"
	_, address, _ := strings.Cut(registry, ":")
	fmt.Fprintf(out, `
Larder is ready at %s
%s

%s

Or publish a first package from its folder:

  npm config set %s:_authToken "%s"
  npm publish --registry %s

Then see it, and its downloads:

  %s packages main/npm --data %s

`, node.URL, whereabouts, signIn, address, token, registry, names.ShellWord(program()), names.ShellWord(folder))
}

// program names this program so that a shell finds it from any folder.
func program() string {
	self, err := os.Executable()
	if found, _ := exec.LookPath("larder"); err != nil || found == self {
		return "larder"
	}
	return self
}
