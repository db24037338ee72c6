package cli

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// completeCommand is what the scripts run, with the words up to the cursor.
const completeCommand = "__complete"

var completionScripts = map[string]string{
	"bash": `_larder() { COMPREPLY=($("$1" __complete "${COMP_WORDS[@]:1:COMP_CWORD}")); }
complete -o default -F _larder larder
`,
	"zsh": `_larder() { compadd -- ${(f)"$(larder __complete "${(@)words[2,CURRENT]}")"} || _files }
compdef _larder larder
`,
	"fish": `complete -c larder -f -a '(larder __complete (commandline -opc)[2..] (commandline -ct | string collect -a))'
`,
}

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (c *completionCommand) Run(streams Streams) error {
	_, err := io.WriteString(streams.Out, completionScripts[c.Shell])
	return err
}

// complete returns the commands, flags and fixed values that the last word may become.
func complete(words []string) []string {
	if len(words) == 0 {
		words = []string{""}
	}
	typed, last := words[:len(words)-1], words[len(words)-1]
	node, arguments := newParser(&session{ctx: context.Background()}, typed).Model.Node, 0
	for _, word := range typed {
		if i := slices.IndexFunc(node.Children, func(c *kong.Node) bool { return c.Name == word || slices.Contains(c.Aliases, word) }); i >= 0 {
			node, arguments = node.Children[i], 0
		} else if !strings.HasPrefix(word, "-") {
			arguments++
		}
	}
	var candidates []string
	switch {
	case strings.HasPrefix(last, "-"):
		for _, flag := range slices.Concat(cmp.Or(node.DefaultCmd, node).AllFlags(true)...) {
			candidates = append(candidates, "--"+flag.Name)
		}
	case arguments < len(node.Positional) && node.Positional[arguments].Enum != "":
		candidates = node.Positional[arguments].EnumSlice()
	case arguments == 0 || node.Parent == nil:
		for _, child := range node.Children {
			candidates = append(candidates, child.Name)
		}
	}
	return slices.DeleteFunc(candidates, func(word string) bool { return !strings.HasPrefix(word, last) })
}
