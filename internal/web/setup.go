package web

import (
	"cmp"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/setup"
)

// tokenPlaceholder stands in the settings until a token has been made.
const tokenPlaceholder = "YOUR_TOKEN"

type snippet = setup.Snippet

// snippetTab is what to copy for one client.
type snippetTab struct {
	Name     string
	Snippets []snippet
}

type setupPage struct {
	Tabs []snippetTab
	// Token is set on the answer that made it, and never again.
	Token      *auth.Token
	MayPublish bool
	TakesScope bool
}

func (v *visit) setupFor(token string) (p setupPage, _ error) {
	at := v.repo.Address()
	target := setup.Target{Server: v.Registry.BaseURL(v.r), Namespace: at.Namespace, Repository: at.Repository, Token: token}
	if scope := strings.Trim(v.text("scope"), " @/"); scope != "" && v.refusal == nil {
		target.Scope = "@" + scope
	}
	for _, client := range setup.Clients {
		if client.Format != at.Format {
			continue
		}
		settings, usage, err := client.Snippets(target)
		if err != nil {
			return p, fault.Invalid.Errorf("%v", err)
		}
		p.Tabs = append(p.Tabs, snippetTab{client.Name, []snippet{settings, usage}})
	}
	_, readOnly := v.repo.Target()
	p.MayPublish, p.TakesScope = readOnly == nil, at.Format == "npm"
	return p, nil
}

func (v *visit) setup() error {
	token := tokenPlaceholder
	if v.about.Visibility == registry.Public {
		token = ""
	}
	p, err := v.setupFor(token)
	if err != nil {
		return err
	}
	return show(v, "setup", "Set me up", p)
}

func (v *visit) setupWithToken() error {
	spec := auth.NewToken{Name: "Set me up: " + v.repo.Address().String(), Narrowing: auth.Narrowing{Role: auth.Viewer}}
	// Settings that cannot be worded must cost no token.
	_, unworded := v.setupFor(tokenPlaceholder)
	if err := cmp.Or(unworded, v.readToken(&spec)); err != nil {
		return err
	}
	token, err := v.Auth.CreateToken(v.ctx, v.caller, v.repo.Place(), spec)
	if err != nil {
		return err
	}
	p, err := v.setupFor(token.Secret)
	if err != nil {
		return err
	}
	p.Token = &token
	return show(v, "setup", "Set me up", p)
}

// clientsOf names the programs that can use a format.
func clientsOf(format string) string {
	var clients []string
	for _, client := range setup.Clients {
		if client.Format == format {
			clients = append(clients, client.Name)
		}
	}
	return english.WordSeries(clients, "and")
}
