// Package cli is the larder command.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/alecthomas/kong"
	"golang.org/x/term"
)

// commands is the tree that kong parses.
type commands struct {
	Serve serveCommand `cmd:"" help:"Run the registry."`
}

// Streams are the process's standard streams.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// Run runs one command line and returns the process's exit code.
func Run(ctx context.Context, args []string, streams Streams) int {
	parser := kong.Must(&commands{},
		kong.Name("larder"),
		kong.Description("An artifact registry for npm, Maven and OCI."),
		kong.DefaultEnvars("LARDER"),
		kong.Writers(streams.Out, streams.Err),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(streams),
	)
	command, err := parser.Parse(args)
	if err != nil {
		fmt.Fprintf(streams.Err, "larder: %v\nRun larder --help for the commands and their flags.\n", err)
		return 2
	}
	if err := command.Run(); err != nil {
		fmt.Fprintf(streams.Err, "larder: %v\n", err)
		return 1
	}
	return 0
}

func isTerminal(stream io.Writer) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
