package cli

import (
	"fmt"
	"net/http"

	"github.com/larder-registry/larder/internal/apiclient"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/units"
)

type userCommands struct {
	List     listUsers   `cmd:"" default:"withargs" help:"List users." example:"users"`
	Show     showUser    `cmd:"" help:"Show a user." example:"users show alice"`
	Create   createUser  `cmd:"" help:"Create a user." example:"users create alice --ask-password; users create ci"`
	Update   updateUser  `cmd:"" help:"Disable, enable, promote or demote a user." example:"users update alice --disabled; users update alice --no-disabled --administrator"`
	Password setPassword `cmd:"" help:"Set a password, from a prompt or standard input." example:"users password alice"`
	Link     linkUser    `cmd:"" help:"Print a link that signs a browser in as a user, once." example:"users link admin"`
	Delete   deleteUser  `cmd:"" help:"Delete a user, with their grants and tokens." example:"users delete alice"`
}

type ofUser struct {
	User userName `arg:"" json:"-" help:"The user's name."`
}

type listUsers struct{}

func (*listUsers) Run(s *session) error {
	return s.list("/users", "name", "administrator", "disabled", "created_at")
}

type showUser struct{ ofUser }

func (c *showUser) Run(s *session) error { return s.show(http.MethodGet, c.User.path()) }

type createUser struct {
	ofUser
	AskPassword   bool `help:"Read a password from a prompt or standard input. Without one, the user signs in with tokens only."`
	Administrator bool `help:"Let the user administer the whole instance."`
}

func (c *createUser) Run(s *session) (err error) {
	user := auth.NewUser{Name: string(c.User), Administrator: c.Administrator}
	if c.AskPassword {
		if user.Password, err = s.askNewPassword(); err != nil {
			return err
		}
	}
	return send(s, http.MethodPost, "/users", user)
}

type updateUser struct {
	ofUser
	Administrator *bool `json:"administrator,omitzero" negatable:"" help:"Whether the user administers the whole instance."`
	Disabled      *bool `json:"disabled,omitzero" negatable:"" help:"Whether the user's password and tokens are refused."`
}

func (c *updateUser) Run(s *session) error { return send(s, http.MethodPatch, c.User.path(), c) }

type setPassword struct{ ofUser }

func (c *setPassword) Run(s *session) error {
	self, err := fetch[auth.User](s, "/user")
	if err != nil {
		return err
	}
	var change auth.UserChange
	if !self.Administrator && self.Name == string(c.User) {
		if change.CurrentPassword, err = s.askSecret("Current password"); err != nil {
			return err
		}
	}
	password, err := s.askNewPassword()
	if err != nil {
		return err
	}
	change.Password = &password
	return send(s, http.MethodPatch, c.User.path(), change)
}

type linkUser struct{ ofUser }

func (c *linkUser) Run(s *session) error { return s.show(http.MethodPost, c.User.path()+"/link") }

type deleteUser struct{ ofUser }

func (c *deleteUser) Run(s *session) error { return s.remove(c.User.path(), "Deleted %s.", c.User) }

type grantCommands struct {
	List   listGrants  `cmd:"" default:"withargs" help:"List the grants in a namespace, or on one repository." example:"grants; grants list main/npm"`
	Create createGrant `cmd:"" help:"Give a user a role." example:"grants create main alice viewer; grants create main/npm ci contributor"`
	Delete deleteGrant `cmd:"" help:"Take a role away." example:"grants delete main 129779688550604802"`
}

type listGrants struct {
	Place place `arg:"" default:"main" help:"NAMESPACE or NAMESPACE/REPOSITORY; main by default."`
}

func (c *listGrants) Run(s *session) error {
	return s.list(apiclient.Query(c.Place.namespace.path()+"/grants", "repository", c.Place.repository), "id", "user", "role", "repository")
}

type createGrant struct {
	Place      place     `arg:"" json:"-" help:"NAMESPACE or NAMESPACE/REPOSITORY."`
	User       userName  `arg:"" json:"user" help:"The user's name."`
	Role       auth.Role `arg:"" json:"role" help:"viewer, contributor, manager or admin."`
	Repository string    `kong:"-" json:"repository,omitzero"`
}

func (c *createGrant) Run(s *session) error {
	c.Repository = c.Place.repository
	return send(s, http.MethodPost, c.Place.namespace.path()+"/grants", c)
}

type deleteGrant struct {
	Place place   `arg:"" help:"The grant's namespace."`
	ID    auth.ID `arg:"" help:"The grant's id, as the list shows it."`
}

func (c *deleteGrant) Run(s *session) error {
	return s.remove(c.Place.namespace.path()+"/grants/"+c.ID.String(), "Deleted the grant.")
}

type tokenCommands struct {
	List   listTokens  `cmd:"" default:"withargs" help:"List tokens." example:"tokens; tokens list --user ci"`
	Create createToken `cmd:"" help:"Create a token, and print it once." example:"tokens create deploy --user ci --only main/npm --role contributor --expires-in 90d; tokens create prometheus --metrics-only"`
	Revoke revokeToken `cmd:"" help:"Revoke a token, and those made with it." example:"tokens revoke 129779688550604802"`
}

type listTokens struct {
	User userName `placeholder:"NAME" help:"Whose tokens; by default your own."`
}

func (c *listTokens) Run(s *session) error {
	return s.list(apiclient.Query("/tokens", "user", string(c.User)),
		"id", "name", "namespace", "repository", "role", "metrics_only", "created_at", "expires_at")
}

type createToken struct {
	Name        string         `arg:"" help:"What the token is for."`
	User        userName       `placeholder:"NAME" help:"Its owner; by default you."`
	Only        place          `placeholder:"PLACE" help:"The only NAMESPACE or NAMESPACE/REPOSITORY that it reaches."`
	Role        auth.Role      `help:"The highest role that it has: viewer, contributor, manager or admin."`
	ExpiresIn   units.Duration `placeholder:"DURATION" help:"Such as 12h or 90d. By default it lasts as long as the token that makes it."`
	MetricsOnly bool           `help:"It reads /metrics and nothing else."`
}

func (c *createToken) Run(s *session) error {
	token, err := s.newToken(auth.NewToken{
		Name: c.Name, User: string(c.User), ExpiresIn: c.ExpiresIn,
		Narrowing: auth.Narrowing{Namespace: string(c.Only.namespace), Repository: c.Only.repository, Role: c.Role, MetricsOnly: c.MetricsOnly},
	})
	switch {
	case err != nil:
		return err
	case s.JSON:
		return printJSON(s.Out, token)
	}
	_, err = fmt.Fprintln(s.Out, harmless(token.Secret))
	return err
}

func (s *session) newToken(spec auth.NewToken) (auth.Token, error) {
	if err := s.connect(); err != nil {
		return auth.Token{}, err
	}
	token, err := apiclient.Send[auth.Token](s.ctx, s.client, http.MethodPost, "/tokens", spec)
	if err != nil {
		return token, err
	}
	expiry := "does not expire"
	if token.ExpiresAt != nil {
		expiry = "expires on " + localTime(*token.ExpiresAt)
	}
	s.say("Made token %s for %s. It %s.", token.ID, token.User, expiry)
	return token, nil
}

type revokeToken struct {
	ID auth.ID `arg:"" help:"The token's id, as the list shows it."`
}

func (c *revokeToken) Run(s *session) error {
	return s.remove("/tokens/"+c.ID.String(), "Revoked the token, and any that were made with it.")
}
