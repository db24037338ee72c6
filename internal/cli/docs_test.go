package cli

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the generated tables in docs/")

func testParser(t *testing.T, args ...string) *kong.Kong {
	return newParser(&session{ctx: t.Context(), Streams: Streams{Getenv: func(string) string { return "" }}}, args)
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	t.Parallel()
	for _, command := range testParser(t).Model.Leaves(true) {
		examples := command.Tag.Get("example")
		assert.NotEmpty(t, examples, commandName(command))
		for example := range strings.SplitSeq(examples, "; ") {
			example, _, _ = strings.Cut(strings.ReplaceAll(example, ">", "<"), "<")
			args := strings.Fields(example)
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
