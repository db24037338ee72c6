package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/larder-registry/larder/internal/apiclient"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/durable"
	"github.com/larder-registry/larder/internal/units"
)

// login is what larder login keeps.
type login struct {
	URL   string `json:"url"`
	Token string `json:"token"`
	// Made is the token's id if the login made it, and so may revoke it.
	Made auth.ID `json:"made,omitzero"`
}

func (s *session) home() string { return cmp.Or(s.Getenv("HOME"), s.Getenv("USERPROFILE")) }

var errNoHome = errors.New("HOME is not set, so there is nowhere to keep settings")

// loginFile is empty for a user without a home.
func (s *session) loginFile() string {
	folder := s.Getenv("XDG_CONFIG_HOME")
	if folder == "" && s.home() == "" {
		return ""
	}
	return filepath.Join(cmp.Or(folder, filepath.Join(s.home(), ".config")), "larder", "login.json")
}

func (s *session) savedLogin() (saved login, _ error) {
	text, err := readOptional(s.loginFile())
	if err != nil || text == "" {
		return saved, err
	}
	if json.Unmarshal([]byte(strings.TrimPrefix(text, "\ufeff")), &saved) != nil {
		return saved, fmt.Errorf("%s is damaged; run larder login again, or delete it", s.loginFile())
	}
	return saved, nil
}

// readOptional takes an absent file as an empty one.
func readOptional(path string) (string, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(text), err
}

// writePrivate replaces a file, or the one that it links to, with one that only its owner can read.
func writePrivate(path, text string) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := durable.MakeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	return durable.Replace(path, text)
}

type loginCommand struct {
	Server    string         `arg:"" optional:"" help:"The server's address; by default LARDER_URL, or that of the last login."`
	User      userName       `placeholder:"NAME" help:"Sign in with this user's password. Without it, a token is asked for."`
	ExpiresIn units.Duration `default:"90d" help:"How long a login by password lasts."`
}

func (c *loginCommand) Run(s *session) (err error) {
	if s.loginFile() == "" {
		return errNoHome
	}
	last, _ := s.savedLogin() // A damaged one is about to be replaced.
	var saved login
	if saved.URL, err = apiclient.CleanURL(cmp.Or(c.Server, s.URL, s.variable("LARDER_URL"), last.URL)); err != nil {
		return err
	}
	what := "Token"
	if c.User != "" {
		what = "Password"
	}
	secret, err := s.askSecret(what)
	if err != nil {
		return err
	}
	s.client = apiclient.Client{URL: saved.URL, User: string(c.User), Secret: secret}
	self, err := fetch[auth.User](s, "/user")
	if err != nil {
		return fmt.Errorf("not signed in: %s", err) //nolint:errorlint // The usual advice would be to sign in.
	}
	if saved.Token = auth.CleanSecret(secret); c.User != "" {
		token, err := s.newToken(auth.NewToken{Name: "larder login", ExpiresIn: c.ExpiresIn})
		if err != nil {
			return err
		}
		saved.Token, saved.Made = token.Secret, token.ID
	}
	text, err := json.Marshal(saved)
	if err == nil {
		err = writePrivate(s.loginFile(), string(text)+"\n")
	}
	if err == nil {
		s.say("Signed in to %s as %s. The token is kept in %s.", saved.URL, self.Name, s.loginFile())
	}
	if err == nil && last.Made != 0 {
		// Revoking it would also end the tokens that were made with it.
		s.say("Token %s of your last login at %s still works; larder tokens revoke %[1]s ends it.", last.Made, last.URL)
	}
	return err
}

type logoutCommand struct{}

func (*logoutCommand) Run(s *session) error {
	saved, err := s.savedLogin()
	if err != nil {
		return err
	}
	if saved.URL == "" {
		s.say("You are not signed in.")
		return nil
	}
	if saved.Made != 0 {
		s.client = apiclient.Client{URL: saved.URL, Secret: saved.Token}
		err = (&revokeToken{saved.Made}).Run(s)
		// A token that is refused has ended already.
		if refusal, refused := errors.AsType[*apiclient.Error](err); err != nil && (!refused || refusal.Status != http.StatusUnauthorized) {
			s.say("Token %s still works, since it could not be revoked: %v", saved.Made, err)
		}
	}
	if err = os.Remove(s.loginFile()); err == nil {
		s.say("Signed out of %s.", saved.URL)
	}
	return err
}

type whoamiCommand struct{}

func (*whoamiCommand) Run(s *session) error {
	err := s.show(http.MethodGet, "/user")
	if err == nil && !s.JSON {
		s.say("The server is %s.", s.client.URL)
	}
	return err
}
