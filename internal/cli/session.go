package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/larder-registry/larder/internal/apiclient"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/datadir"
)

// sessionFlags go with every command that calls a server.
type sessionFlags struct {
	URL  string `placeholder:"URL" help:"The server's address (LARDER_URL). The token comes from LARDER_TOKEN or larder login."`
	Data string `placeholder:"DIR" help:"The data folder of a server on this machine, to call it as admin (LARDER_DATA)."`
	JSON bool   `help:"Print JSON, for scripts."`
}

// session is one run of a command that calls a server.
type session struct {
	sessionFlags
	Streams
	ctx context.Context
	// client is set by connect.
	client apiclient.Client
	input  *bufio.Reader
}

func (s *session) variable(name string) string { return auth.CleanSecret(s.Getenv(name)) }

// connect chooses the server and the token. Flags come before variables, then
// the saved login, and last the data folder in the working directory.
func (s *session) connect() error {
	if s.client.URL != "" {
		return nil
	}
	address, folder := s.URL, s.Data
	if address == "" && folder == "" {
		address = s.variable("LARDER_URL")
	}
	folder = cmp.Or(folder, s.variable("LARDER_DATA"))
	saved, err := s.savedLogin()
	if err != nil {
		return err
	}
	if address == "" && folder == "" {
		address = saved.URL
	}
	if address != "" {
		if address, err = apiclient.CleanURL(address); err != nil {
			return err
		}
	}

	local, localErr := s.localServer(datadir.Dir(cmp.Or(folder, datadir.Default)))
	isLocal := localErr == nil && (address == "" || strings.Replace(address, "//localhost:", "//127.0.0.1:", 1) == local.URL)
	token := s.variable("LARDER_TOKEN")
	switch {
	case token != "" && address != "":
		s.client = apiclient.Client{URL: address, Secret: token}
	case address != "" && address == saved.URL && (!isLocal || folder == ""):
		s.client = apiclient.Client{URL: address, Secret: saved.Token}
	case isLocal:
		s.client = local
		s.client.Secret = cmp.Or(token, local.Secret)
	case address != "":
		s.client = apiclient.Client{URL: address}
	default:
		return localErr
	}
	return nil
}

// localServer is the only source of an admin token, and ties it to the address
// of the server that holds the folder now.
func (s *session) localServer(dir datadir.Dir) (apiclient.Client, error) {
	address, err := dir.RunningServer()
	if err != nil {
		return apiclient.Client{}, err
	}
	if address == "" {
		return apiclient.Client{}, fmt.Errorf("%w on the data folder %s", errNoServer, dir)
	}
	generated, tokenErr := dir.Read(datadir.AdminToken)
	public, publicErr := dir.Read(datadir.PublicURL)
	secret := cmp.Or(generated, s.variable("LARDER_ADMIN_TOKEN"))
	return apiclient.Client{URL: address, Secret: secret, Direct: true, PublicURL: public}, errors.Join(tokenErr, publicErr)
}

var errNoServer = errors.New("no server is running")

// advice returns a line that says what to do about an error, or nothing.
func (s *session) advice(err error) string {
	refusal, refused := errors.AsType[*apiclient.Error](err)
	unknown := refused && refusal.Status == http.StatusUnauthorized
	switch {
	case errors.Is(err, errNoServer):
		return "Start one with larder serve, name its folder with --data, or sign in to another with larder login URL.\n"
	case errors.Is(err, apiclient.ErrUnreachable):
		return "Check that the server is running, and its address: --url, LARDER_URL, or the one given to larder login.\n"
	case unknown && s.client.Direct:
		return "Set LARDER_ADMIN_TOKEN as the server has it, or LARDER_TOKEN to a token that works.\n"
	case unknown && s.variable("LARDER_TOKEN") != "":
		return "Set LARDER_TOKEN to a token that works, or unset it and run larder login.\n"
	case unknown:
		return "Sign in with larder login " + s.client.URL + ", or set LARDER_TOKEN.\n"
	case refused && refusal.Status == http.StatusNotFound && strings.HasPrefix(refusal.Message, "the repository"):
		return "larder repositories lists those that you may read, and with --deleted those in the trash.\n"
	case refused && refusal.Status == http.StatusForbidden:
		return "larder whoami shows who you are, and larder tokens shows how your token is narrowed.\n"
	}
	return ""
}
