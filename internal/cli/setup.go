package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/setup"
	"github.com/larder-registry/larder/internal/units"
)

func clientNames() string {
	names := make([]string, len(setup.Clients))
	for i, client := range setup.Clients {
		names[i] = client.Name
	}
	return strings.Join(names, ", ")
}

type setupCommand struct {
	Client string `arg:"" enum:"${clients}" help:"One of ${clients}."`
	inRepository
	Write     bool           `help:"Merge the settings into the client's file, and leave the rest of it alone."`
	File      string         `placeholder:"FILE" help:"The file for --write, in place of the one in your home folder."`
	Scope     string         `placeholder:"@SCOPE" help:"Use the repository only for the npm packages of this scope."`
	Role      auth.Role      `default:"contributor" help:"The highest role of the token."`
	ExpiresIn units.Duration `placeholder:"DURATION" help:"How long the token lasts. By default as long as your own."`
}

func (c *setupCommand) Run(s *session) error {
	client := setup.Named(c.Client)
	repo, err := fetch[registry.Repository](s, c.path())
	if err != nil {
		return err
	}
	if err := c.check(client, repo); err != nil {
		return err
	}
	target := setup.Target{Server: cmp.Or(s.client.PublicURL, s.client.URL), Namespace: string(c.Repository.namespace), Repository: c.Repository.repository}
	if scope := strings.Trim(c.Scope, " @/"); scope != "" {
		target.Scope = "@" + scope
	}
	deliver := func() error { return nil }
	if c.Write {
		if deliver, err = c.prepareWrite(s, client, &target); err != nil {
			return err
		}
	} else if _, _, err := client.Snippets(target); err != nil {
		return err
	}

	// The caller's own token may be the admin's, so the client gets one that reaches no further than it needs.
	if s.client.Secret != "" {
		token, err := s.newToken(auth.NewToken{
			Name: "larder setup " + c.Client, ExpiresIn: c.ExpiresIn,
			Narrowing: auth.Narrowing{Namespace: target.Namespace, Repository: target.Repository, Role: c.Role},
		})
		if err != nil {
			return err
		}
		target.Token = token.Secret
	}
	if err := deliver(); err != nil {
		return err
	}
	if client.Format == "npm" && repo.Kind == registry.Hosted && target.Scope == "" {
		s.say("%s will now look for every package in %s, which holds only what is published to it; --scope narrows that.", c.Client, c.Repository)
	}
	return c.print(s, client, target)
}

func (c *setupCommand) check(client setup.Client, repo registry.Repository) error {
	switch {
	case repo.Format != client.Format:
		return fmt.Errorf("%s needs a repository for %s, and %s is for %s", c.Client, client.Format, c.Repository, repo.Format)
	case c.Scope != "" && client.Format != "npm":
		return errors.New("--scope is for npm packages")
	case c.File != "" && !c.Write:
		return errors.New("--file goes with --write")
	}
	return nil
}

// prepareWrite tries the merge, so that a file that cannot take it costs no token.
func (c *setupCommand) prepareWrite(s *session, client setup.Client, target *setup.Target) (write func() error, _ error) {
	path := c.File
	if path == "" {
		if s.home() == "" {
			return nil, errNoHome
		}
		path = client.File(setup.Home{Folder: s.home(), Getenv: s.Getenv})
	}
	before, err := readOptional(path)
	if err == nil {
		_, err = client.Merge(before, *target)
	}
	if err != nil {
		return nil, fmt.Errorf("%s was left as it is: %w", path, err)
	}
	return func() error {
		after, err := client.Merge(before, *target)
		if err == nil {
			err = writePrivate(path, after)
		}
		if err == nil {
			s.say("Wrote the settings to %s.", path)
		}
		return err
	}, nil
}

// print puts the settings alone on standard output, so that they can be redirected to a file.
func (c *setupCommand) print(s *session, client setup.Client, target setup.Target) error {
	settings, usage, err := client.Snippets(target)
	if err != nil {
		return err
	}
	if c.Write {
		settings = setup.Snippet{}
	}
	if s.JSON {
		return printJSON(s.Out, struct {
			Settings setup.Snippet `json:"settings,omitzero"`
			Usage    setup.Snippet `json:"usage"`
		}{settings, usage})
	}
	if settings.Text != "" {
		fmt.Fprintf(s.Err, "\n%s:\n\n", settings.Title)
		_, err = fmt.Fprintln(s.Out, settings.Text)
	}
	fmt.Fprintf(s.Err, "\n%s:\n\n%s\n", usage.Title, usage.Text)
	return err
}
