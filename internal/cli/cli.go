// Package cli is the larder command.
//
// A command is a field of [commands], or of one of its groups, whose type holds
// its arguments and flags and has a Run method. Two tags are Larder's own:
//
//   - example holds command lines for the help, with "; " between them.
//   - offline marks a command that calls no server. Each of its flags is also a
//     variable, and it does without the flags of a [session].
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"golang.org/x/term"
)

// commands is the tree that kong parses.
type commands struct {
	Serve serveCommand `cmd:"" group:"Start" offline:"" help:"Run the registry." example:"serve; serve --listen :8080 --base-url https://registry.example.com"`

	Login  loginCommand  `cmd:"" group:"Start" help:"Sign in to a server, and stay signed in." example:"login https://registry.example.com --user alice; login https://registry.example.com < token.txt"`
	Logout logoutCommand `cmd:"" group:"Start" help:"Forget the login, and revoke the token that it made." example:"logout"`
	Whoami whoamiCommand `cmd:"" group:"Start" help:"Show who you are signed in as." example:"whoami"`
	Setup  setupCommand  `cmd:"" group:"Start" help:"Print or write a client's settings, with a new token for one repository." example:"setup npm main/npm --scope @acme --write; setup maven main/maven"`

	Stats     statsCommand     `cmd:"" group:"Content" help:"Show downloads and storage at a glance." example:"stats"`
	Search    searchCommand    `cmd:"" group:"Content" help:"Find packages of any format, in all that you may read." example:"search left pad; search app --in main/images"`
	Packages  packageCommands  `cmd:"" group:"Content" help:"List, delete and restore a repository's packages."`
	Versions  versionCommands  `cmd:"" group:"Content" help:"List, show, delete and restore a package's versions."`
	Downloads downloadsCommand `cmd:"" group:"Content" help:"List downloads by day, in UTC." example:"downloads main/npm; downloads main/npm express"`
	Explain   explainCommand   `cmd:"" group:"Content" help:"Tell which member serves a package, or which rule hides it." example:"explain main/all express; explain main/all express@5.1.0"`

	Trash     trashCommands    `cmd:"" group:"Storage" help:"List and empty a repository's trash."`
	Pending   pendingCommand   `cmd:"" group:"Storage" help:"List uploaded layers whose manifest has not come." example:"pending main/images"`
	Retention retentionCommand `cmd:"" group:"Storage" help:"Apply the retention rules now, or list what they would remove." example:"retention main/images --dry-run; retention"`
	Verify    verifyCommand    `cmd:"" group:"Storage" help:"Hash all that is stored, and list the files that are missing or damaged." example:"verify"`
	Backup    backupCommand    `cmd:"" group:"Storage" offline:"" help:"Copy a default installation, also while it runs." example:"backup --data ./larder-data --to /mnt/backup/larder"`
	Restore   restoreCommand   `cmd:"" group:"Storage" offline:"" help:"Make a data folder from a backup." example:"restore --from /mnt/backup/larder --data ./larder-data"`

	Repositories repositoryCommands `cmd:"" group:"Manage" aliases:"repos" help:"List, create, change and delete repositories."`
	Namespaces   namespaceCommands  `cmd:"" group:"Manage" help:"List, create and change namespaces."`
	Users        userCommands       `cmd:"" group:"Manage" help:"List, create, change and delete users."`
	Grants       grantCommands      `cmd:"" group:"Manage" help:"Give roles to users, and take them away."`
	Tokens       tokenCommands      `cmd:"" group:"Manage" help:"List, create and revoke tokens."`
	Audit        auditCommand       `cmd:"" group:"Manage" help:"List who changed what, the newest first." example:"audit main/npm --action version.delete"`
	Admin        adminCommands      `cmd:"" group:"Manage" help:"Run background work now."`
	Migrate      migrateCommand     `cmd:"" group:"Manage" offline:"" help:"Copy a stopped server's data folder into PostgreSQL and S3." example:"migrate --database-url postgres://db/larder --storage-url s3://bucket/larder?region=eu-west-1"`

	API        apiCommand        `cmd:"" group:"Other" name:"api" help:"Call any route of the management API." example:"api GET /openapi.json; api PATCH /namespaces/main < change.json"`
	Completion completionCommand `cmd:"" group:"Other" offline:"" help:"Print the completion script for a shell." example:"completion bash >> ~/.bashrc"`
	Version    versionCommand    `cmd:"" group:"Other" offline:"" help:"Print this program's version." example:"version"`
}

// Streams are the process's standard streams and its environment.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
	Getenv   func(string) string
}

// Run runs one command line and returns the process's exit code.
func Run(ctx context.Context, args []string, streams Streams) int {
	if len(args) == 0 || args[0] == "help" {
		args = append(slices.Clone(args[min(1, len(args)):]), "--help")
	}
	if args[0] == "--version" {
		args = []string{"version"}
	}
	if args[0] == completeCommand {
		fmt.Fprint(streams.Out, strings.Join(complete(args[1:]), "\n"))
		return 0
	}
	s := &session{ctx: ctx, Streams: streams}
	parser, helped := newParser(s, args), false
	parser.Exit = func(int) { helped = true }
	command, err := parser.Parse(args)
	if helped {
		return 0
	}
	if err == nil && isOffline(command.Selected()) && strings.HasPrefix(args[0], "-") {
		err = fmt.Errorf("put the flags after %q", command.Selected().Name)
	}
	if err != nil {
		fmt.Fprintf(streams.Err, "larder: %s\n%s", harmless(err.Error()), usageHint(err))
		return 2
	}
	if err := command.Run(); err != nil {
		fmt.Fprintf(streams.Err, "larder: %s\n%s", harmless(strings.ReplaceAll(err.Error(), "\n", "; ")), s.advice(err))
		return 1
	}
	return 0
}

// usageHint is about the command that a refused command line got as far as.
func usageHint(err error) string {
	name, examples := "larder", ""
	if parse, ok := errors.AsType[*kong.ParseError](err); ok && parse.Context != nil && parse.Context.Selected() != nil {
		name, examples = commandName(parse.Context.Selected()), examplesOf(parse.Context.Selected())
	}
	if examples != "" {
		examples = "\n" + examples + "\n\n"
	}
	return examples + "Run " + name + " --help for how to use it.\n"
}

func examplesOf(command *kong.Node) string {
	lines := command.Tag.Get("example")
	if lines == "" {
		return ""
	}
	return "For example:\n\n    larder " + strings.ReplaceAll(lines, "; ", "\n    larder ")
}

func commandName(node *kong.Node) string {
	if node.Parent == nil {
		return node.Name
	}
	return commandName(node.Parent) + " " + node.Name
}

func isOffline(node *kong.Node) bool { return node.Tag != nil && node.Tag.Has("offline") }

func newParser(s *session, args []string) *kong.Kong {
	parser := kong.Must(&commands{},
		kong.Name("larder"),
		kong.Description("An artifact registry for npm, Maven and OCI."),
		kong.HelpOptions{Compact: true, NoExpandSubcommands: true, FlagsLast: true},
		kong.Writers(s.Out, s.Err),
		kong.Vars{"clients": clientNames()},
		kong.Embed(&s.sessionFlags),
		kong.Resolvers(fromVariables(s.Getenv)),
		kong.BindTo(s.ctx, (*context.Context)(nil)),
		kong.Bind(s.Streams, s),
	)
	root := parser.Model.Node
	for _, command := range root.Leaves(false) {
		command.Detail = examplesOf(command)
		if isOffline(command) && len(args) > 0 && args[0] == command.Name {
			root.Flags = []*kong.Flag{parser.Model.HelpFlag}
			command.Detail = strings.TrimSpace(variablesNote(command) + "\n\n" + command.Detail)
		}
	}
	return parser
}

func variablesNote(command *kong.Node) string {
	if len(command.Flags) == 0 {
		return ""
	}
	return fmt.Sprintf("Each flag is also a variable: --%s is %s.", command.Flags[0].Name, variableOf(command.Flags[0]))
}

func variableOf(flag *kong.Flag) string {
	return "LARDER_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// fromVariables fills in the flags of the offline command that runs, and of no
// other, so that a server's variables cannot break a client's command. An empty
// variable, which is what a compose file makes of an absent one, sets nothing.
func fromVariables(getenv func(string) string) kong.ResolverFunc {
	return func(_ *kong.Context, parent *kong.Path, flag *kong.Flag) (any, error) {
		if parent.Command == nil || !isOffline(parent.Command) {
			return nil, nil
		}
		if value := strings.TrimSpace(getenv(variableOf(flag))); value != "" {
			return value, nil
		}
		return nil, nil
	}
}

func isTerminal(stream io.Writer) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
