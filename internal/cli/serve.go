package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/larder-registry/larder/internal/app"
	"github.com/larder-registry/larder/internal/datadir"
)

type serveCommand struct {
	app.Config `embed:""`
}

func (c *serveCommand) Run(ctx context.Context, streams Streams) error {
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
		c.welcome(streams.Out, node)
	}
	return node.Run(ctx)
}

// welcome tells a newcomer how to publish. Output that is not a terminal ends
// up in logs, so it gets only the token's whereabouts.
func (c *serveCommand) welcome(out io.Writer, node *app.App) {
	folder, _ := filepath.Abs(strings.TrimSpace(c.Data)) // It has just been used.
	token, whereabouts := "$LARDER_ADMIN_TOKEN", "The admin token is the one in LARDER_ADMIN_TOKEN."
	if node.NewAdminToken != "" {
		file := datadir.Dir(folder).Path(datadir.AdminToken)
		token, whereabouts = "$(cat "+shellWord(file)+")", "The admin token is in "+file+"."
		if isTerminal(out) {
			token = node.NewAdminToken
		}
	}
	registry := strings.TrimRight(cmp.Or(strings.TrimSpace(c.BaseURL), node.URL), "/") + "/main/npm/npm/"
	_, address, _ := strings.Cut(registry, ":")
	fmt.Fprintf(out, `
Larder is ready at %s
%s

Publish a first package from its folder:

  npm config set %s:_authToken "%s"
  npm publish --registry %s

Then see it, and its downloads:

  %s packages main/npm --data %s

`, node.URL, whereabouts, address, token, registry, shellWord(program()), shellWord(folder))
}

// program names this program so that a shell finds it from any folder.
func program() string {
	self, err := os.Executable()
	if found, _ := exec.LookPath("larder"); err != nil || found == self {
		return "larder"
	}
	return self
}

var bareWord = regexp.MustCompile(`^[\w./:@-]+$`)

func shellWord(text string) string {
	if bareWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
