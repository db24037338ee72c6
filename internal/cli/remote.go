package cli

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/larder-registry/larder/internal/apiclient"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/units"
	"github.com/larder-registry/larder/internal/upstream"
)

// commaList is a flag that may be repeated. An empty value sends an empty list.
type commaList []string

func (l *commaList) UnmarshalText(text []byte) error {
	items := append(commaList{}, *l...)
	for item := range strings.SplitSeq(string(text), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	*l = items
	return nil
}

type virtualFlags struct {
	Members       commaList `json:"members,omitzero" placeholder:"NAME" help:"Hosted and remote repositories of its namespace, in order."`
	PublishTo     *string   `json:"publish_to,omitzero" placeholder:"NAME" help:"The hosted member that takes its writes."`
	MergeUpstream commaList `json:"merge_upstream,omitzero" placeholder:"PATTERN" help:"Names that remote members may supply although a hosted member holds them."`
}

type remoteFlags struct {
	Upstream      string  `json:"url,omitzero" placeholder:"URL" help:"The registry to cache. A new address clears the credentials."`
	Username      *string `json:"username,omitzero" xor:"credentials" placeholder:"NAME" help:"Sign in there with this name, and a password from LARDER_UPSTREAM_PASSWORD, a prompt or standard input."`
	AskToken      bool    `json:"-" xor:"credentials" help:"Sign in there with a token from LARDER_UPSTREAM_TOKEN, a prompt or standard input."`
	NoCredentials bool    `json:"-" xor:"credentials" help:"Forget the credentials."`
	Password      *string `json:"password,omitzero" kong:"-"`
	Token         *string `json:"token,omitzero" kong:"-"`

	MetadataTTL         *units.Duration `json:"metadata_ttl,omitzero" name:"metadata-ttl" placeholder:"DURATION" help:"How long listings and tags are used before it is asked again; 5m at first."`
	MinReleaseAge       *units.Duration `json:"min_release_age,omitzero" placeholder:"DURATION" help:"Neither list nor serve younger versions."`
	MinReleaseAgeExcept commaList       `json:"min_release_age_except,omitzero" placeholder:"RULE" help:"What may be of any age, as NAME or NAME@VERSION."`
	MaxSize             *units.Bytes    `json:"max_size_bytes,omitzero" placeholder:"SIZE" help:"Evict the cache down to this; 0 for no limit."`
	Offline             *bool           `json:"offline,omitzero" negatable:"" help:"Serve what is cached, and never contact the upstream."`
}

// readCredentials looks at a variable only when a flag asks for it, so that one
// left over from another command goes to no upstream.
func (f *remoteFlags) readCredentials(s *session) (err error) {
	read := func(what, variable string) (*string, error) {
		if secret := s.Getenv(variable); strings.TrimSpace(secret) != "" {
			return &secret, nil
		}
		secret, err := s.askSecret(what)
		return &secret, err
	}
	switch {
	case f.Username != nil:
		f.Password, err = read("Upstream's password", "LARDER_UPSTREAM_PASSWORD")
	case f.AskToken:
		f.Token, err = read("Upstream's token", "LARDER_UPSTREAM_TOKEN")
	case f.NoCredentials:
		f.Username, f.Password, f.Token = new(""), new(""), new("")
	}
	return err
}

// impliedKind is empty for a hosted repository.
func (c *repositorySettings) impliedKind() registry.Kind {
	switch {
	case c.Remote.Upstream != "":
		return registry.Remote
	case c.Members != nil:
		return registry.Virtual
	}
	return ""
}

type ruleArguments struct {
	inRepository
	Rules []string `arg:"" name:"rule" sep:"none" help:"NAME or NAME@VERSION, where * matches any run of characters."`
}

type blockRules struct{ ruleArguments }

func (c *blockRules) Run(s *session) error {
	return send(s, http.MethodPatch, c.path()+"/blocked", registry.BlockEdit{Add: c.Rules})
}

type unblockRules struct{ ruleArguments }

func (c *unblockRules) Run(s *session) error {
	return send(s, http.MethodPatch, c.path()+"/blocked", registry.BlockEdit{Remove: c.Rules})
}

type testUpstream struct{ inRepository }

func (c *testUpstream) Run(s *session) error {
	health, err := post[upstream.Health](s, c.path()+"/test")
	switch {
	case err != nil:
		return err
	case health.Status == upstream.Offline:
		return fmt.Errorf("%s is switched offline, so nothing was tested", c.Repository)
	case health.Status != upstream.Up:
		return errors.New(health.Error)
	case s.JSON:
		return printJSON(s.Out, health)
	}
	s.say("The upstream of %s answers.", c.Repository)
	return nil
}

type purgeUpstream struct{ inRepository }

func (c *purgeUpstream) Run(s *session) error {
	return s.perform(http.MethodPost, c.path()+"/purge", "%s will ask its upstream again for every listing, tag and miss.", c.Repository)
}

type releaseName struct{ inPackage }

func (c *releaseName) Run(s *session) error {
	return s.perform(http.MethodPost, apiclient.Query(c.path()+"/packages/release", "package", c.Package), "Remote members may now supply %s.", c.Package)
}

type explainCommand struct {
	inRepository
	Package string `arg:"" help:"NAME, or NAME@VERSION for one version or tag."`
}

func (c *explainCommand) Run(s *session) error {
	e, err := fetch[registry.Explanation](s, apiclient.Query(c.path()+"/explain", "package", c.Package))
	if err != nil {
		return err
	}
	if s.JSON {
		return printJSON(s.Out, e)
	}
	table := newTable(s.Out)
	fmt.Fprintln(table, "MEMBER\tKIND\tOUTCOME\tREASON")
	for _, step := range e.Members {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", harmless(step.Repository), harmless(string(step.Kind)), harmless(string(step.Outcome)), harmless(step.Reason))
		for _, reason := range step.Withheld {
			fmt.Fprintf(table, "\t\t%s\t%s\n", registry.Withheld, harmless(reason))
		}
	}
	return table.Flush()
}
