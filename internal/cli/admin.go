package cli

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/alecthomas/kong"
)

type adminCommands struct {
	Drain       task      `cmd:"" help:"Apply the counts that are still on their way." example:"admin drain"`
	Reconcile   task      `cmd:"" help:"Recount sizes and artifact counts, and repair any drift." example:"admin reconcile"`
	GC          gcCommand `cmd:"" name:"gc" help:"Purge the trash that is due, and free unused bytes." example:"admin gc --dry-run"`
	AcceptStore task      `cmd:"" help:"Let collection run again after a deliberate restore of the database." example:"admin accept-store"`
}

// task runs the route below /admin that has the command's name.
type task struct{}

func (*task) Run(s *session, command *kong.Context) error {
	return s.show(http.MethodPost, "/admin/"+command.Selected().Name)
}

type apiCommand struct {
	Method string `arg:"" help:"GET, POST, PATCH or DELETE."`
	Path   string `arg:"" help:"A path below /api/v1, with any query. A POST or PATCH takes its body from standard input."`
}

func (c *apiCommand) Run(s *session) (err error) {
	var body []byte
	method := strings.ToUpper(c.Method)
	if _, typed := s.terminal(); !typed && (method == http.MethodPost || method == http.MethodPatch) {
		if body, err = io.ReadAll(s.In); err != nil {
			return err
		}
	}
	answer, err := s.do(method, "/"+strings.TrimPrefix(strings.TrimLeft(c.Path, "/"), "api/v1/"), body)
	if err != nil || answer == nil {
		return err
	}
	return printJSON(s.Out, answer)
}

type versionCommand struct{}

func (*versionCommand) Run(streams Streams) error {
	version := "(unknown)"
	if build, ok := debug.ReadBuildInfo(); ok {
		version = build.Main.Version
	}
	_, err := fmt.Fprintf(streams.Out, "larder %s %s %s/%s\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
