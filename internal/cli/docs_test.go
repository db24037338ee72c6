package cli

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
)

var update = flag.Bool("update", false, "rewrite the generated tables in docs/")

func testParser(t *testing.T, args ...string) *kong.Kong {
	return newParser(&session{ctx: t.Context(), Streams: Streams{Getenv: func(string) string { return "" }}}, args)
}

// argumentsOf leaves out what a shell would take for a redirection.
func argumentsOf(example string) []string {
	example, _, _ = strings.Cut(strings.ReplaceAll(example, ">", "<"), "<")
	return strings.Fields(example)
}

func TestEveryRouteOfTheAPIHasACommand(t *testing.T) {
	t.Parallel()
	type document struct {
		Paths map[string]map[string]jsontext.Value `json:"paths"`
	}
	var uncalled sync.Map
	mock := http.NewServeMux()
	for path, methods := range apptest.Decode[document](apptest.Start(t, "").Get("/api/v1/openapi.json")).Paths {
		for method := range methods {
			route := strings.ToUpper(method) + " /api/v1" + strings.TrimPrefix(path, "/api/v1")
			uncalled.Store(route, true)
			mock.HandleFunc(route, func(w http.ResponseWriter, _ *http.Request) {
				uncalled.Delete(route)
				fmt.Fprint(w, "{}")
			})
		}
	}
	server := httptest.NewServer(mock)
	t.Cleanup(server.Close)
	variables := map[string]string{"LARDER_URL": server.URL, "HOME": t.TempDir()}
	for _, command := range testParser(t).Model.Leaves(true) {
		if isOffline(command) || command.Name == "login" || command.Name == "api" { // These name their own folder, server or route.
			continue
		}
		for example := range strings.SplitSeq(command.Tag.Get("example"), "; ") {
			Run(t.Context(), argumentsOf(example), Streams{strings.NewReader("secret"), io.Discard, io.Discard, func(name string) string { return variables[name] }})
		}
	}
	for route := range uncalled.Range {
		t.Errorf("no command's example calls %s", route)
	}
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	t.Parallel()
	for _, command := range testParser(t).Model.Leaves(true) {
		examples := command.Tag.Get("example")
		assert.NotEmpty(t, examples, commandName(command))
		for example := range strings.SplitSeq(examples, "; ") {
			args := argumentsOf(example)
			if parsed, err := testParser(t, args...).Parse(args); assert.NoError(t, err, example) {
				assert.Equal(t, commandName(command), commandName(parsed.Selected()))
			}
		}
	}
}

func TestDocsFollowTheCode(t *testing.T) {
	t.Parallel()
	commands, flags := "| Command | Does |\n|---|---|\n", "| Flag | Variable | Default | Meaning |\n|---|---|---|---|\n"
	for _, command := range testParser(t).Model.Leaves(true) {
		usage := commandName(command)
		for _, argument := range command.Positional {
			usage += " " + strings.ToUpper(strings.NewReplacer("<", "", ">", "").Replace(argument.ShortSummary()))
		}
		commands += fmt.Sprintf("| `%s` | %s |\n", usage, command.Help)
		for _, f := range command.Flags {
			if command.Name == "serve" && !f.Hidden {
				flags += strings.Replace(fmt.Sprintf("| `--%s` | `%s` | `%s` | %s |\n", f.Name, variableOf(f), f.Default, f.Help), " `` ", " ", 1)
			}
		}
	}
	const begin, end = "<!-- Written by make generate. -->\n", "<!-- End. -->\n"
	for page, table := range map[string]string{"../../docs/cli.md": commands, "../../docs/configuration.md": flags} {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		before, rest, _ := strings.Cut(string(text), begin)
		documented, after, found := strings.Cut(rest, end)
		require.True(t, found, page)
		if *update {
			require.NoError(t, os.WriteFile(page, []byte(before+begin+table+end+after), 0o644))
		} else {
			assert.Equal(t, table, documented, "%s is out of date: run make generate", page)
		}
	}
}
