package cli

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"

	"github.com/larder-registry/larder/internal/apiclient"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/units"
)

type repositoryCommands struct {
	List    listRepositories  `cmd:"" default:"withargs" help:"List the repositories that you may read." example:"repositories; repositories --sort size; repositories main --deleted"`
	Show    showRepository    `cmd:"" help:"Show a repository's settings and counters." example:"repositories show main/npm"`
	Create  createRepository  `cmd:"" help:"Create a repository." example:"repositories create main/web --format npm; repositories create main/hub --format oci --upstream https://docker.io; repositories create main/all --format oci --members images,hub --publish-to images"`
	Update  updateRepository  `cmd:"" help:"Change the settings that the flags name." example:"repositories update main/web --visibility public; repositories update main/hub --username alice < password.txt"`
	Delete  deleteRepository  `cmd:"" help:"Put a repository in the trash." example:"repositories delete main/web"`
	Restore restoreRepository `cmd:"" help:"Take a repository out of the trash." example:"repositories restore main/web"`

	Block   blockRules    `cmd:"" help:"Withdraw packages or versions, cached copies included." example:"repositories block main/all left-pad@1.3.0"`
	Unblock unblockRules  `cmd:"" help:"Take rules out of the blocked list." example:"repositories unblock main/all left-pad@1.3.0"`
	Test    testUpstream  `cmd:"" help:"Contact a remote repository's upstream now." example:"repositories test main/hub"`
	Purge   purgeUpstream `cmd:"" help:"Have a remote repository ask its upstream again. Cached files stay." example:"repositories purge main/hub"`
	Release releaseName   `cmd:"" help:"Let upstreams supply a name whose hosted versions are all deleted." example:"repositories release main/npm left-pad"`
}

// repositorySettings are flags and a request's body at once. One that is not given is not sent.
type repositorySettings struct {
	Visibility  string    `json:"visibility,omitzero" placeholder:"WHO" help:"private, or public for anyone to read."`
	Description *string   `json:"description,omitzero" placeholder:"TEXT" help:"What the repository is for."`
	Blocked     commaList `json:"blocked,omitzero" placeholder:"RULE" help:"All that is neither listed nor served, as NAME or NAME@VERSION."`

	ImmutableTags commaList `json:"immutable_tags,omitzero" placeholder:"PATTERN" help:"Tags that cannot be moved or deleted once they are set."`

	Remote       remoteFlags `json:"remote,omitzero" embed:"" group:"Remote"`
	virtualFlags `group:"Virtual"`

	Retention retentionFlags `json:"retention,omitzero" embed:"" group:"Retention"`
}

type listRepositories struct {
	Namespace namespaceName `arg:"" optional:"" help:"Only this namespace's, by name."`
	Deleted   bool          `xor:"list" help:"List those in the trash instead, of main unless you name a namespace."`
	Sort      string        `xor:"list" placeholder:"ORDER" help:"name, size, downloads or updated."`
}

func (c *listRepositories) Run(s *session) error {
	columns := []string{"namespace", "name", "format", "kind", "visibility", "artifacts_count", "size_bytes", "downloads_count", "last_updated_at"}
	switch {
	case c.Namespace == "" && !c.Deleted:
		return s.list(apiclient.Query("/repositories", "sort", c.Sort), columns...)
	case c.Sort != "":
		return errors.New("--sort orders the repositories of all namespaces; leave out the namespace")
	}
	return s.list(apiclient.Query(cmp.Or(c.Namespace, registry.FirstNamespace).path()+"/repositories", "deleted", strconv.FormatBool(c.Deleted)), columns[1:]...)
}

type showRepository struct{ inRepository }

func (c *showRepository) Run(s *session) error { return s.show(http.MethodGet, c.path()) }

type createRepository struct {
	inRepository
	Name   string        `json:"name" kong:"-"`
	Format string        `json:"format" required:"" placeholder:"FORMAT" help:"npm, maven or oci."`
	Kind   registry.Kind `json:"kind,omitzero" help:"hosted, remote or virtual. By default --upstream or --members decides."`
	repositorySettings
}

func (c *createRepository) Run(s *session) error {
	if err := c.Remote.readCredentials(s); err != nil {
		return err
	}
	c.Name, c.Kind = c.Repository.repository, cmp.Or(c.Kind, c.impliedKind())
	return send(s, http.MethodPost, c.Repository.namespace.path()+"/repositories", c)
}

type updateRepository struct {
	inRepository
	repositorySettings
}

func (c *updateRepository) Run(s *session) error {
	if err := c.Remote.readCredentials(s); err != nil {
		return err
	}
	return send(s, http.MethodPatch, c.path(), c)
}

type deleteRepository struct{ inRepository }

func (c *deleteRepository) Run(s *session) error {
	return s.remove(c.path(), "%s is in the trash; larder repositories restore brings it back.", c.Repository)
}

type restoreRepository struct{ inRepository }

func (c *restoreRepository) Run(s *session) error {
	return s.show(http.MethodPost, c.path()+"/restore")
}

type namespaceCommands struct {
	List   listNamespaces  `cmd:"" default:"withargs" help:"List the namespaces in which you have a role." example:"namespaces"`
	Show   showNamespace   `cmd:"" help:"Show a namespace." example:"namespaces show main"`
	Create createNamespace `cmd:"" help:"Create a namespace." example:"namespaces create acme"`
	Update updateNamespace `cmd:"" help:"Change a namespace's quota." example:"namespaces update acme --quota 50GiB"`
}

type namespaceSettings struct {
	Name  namespaceName `arg:"" json:"name" help:"The namespace."`
	Quota *units.Bytes  `json:"quota_bytes,omitzero" placeholder:"SIZE" help:"The most that it may store; 0 for no limit."`
}

var namespaceColumns = []string{"name", "components_count", "deduplicated_size_bytes", "quota_bytes"}

type listNamespaces struct{}

func (*listNamespaces) Run(s *session) error { return s.list("/namespaces", namespaceColumns...) }

type showNamespace struct {
	Name namespaceName `arg:"" help:"The namespace."`
}

func (c *showNamespace) Run(s *session) error { return s.show(http.MethodGet, c.Name.path()) }

type createNamespace struct{ namespaceSettings }

func (c *createNamespace) Run(s *session) error { return send(s, http.MethodPost, "/namespaces", c) }

type updateNamespace struct{ namespaceSettings }

func (c *updateNamespace) Run(s *session) error { return send(s, http.MethodPatch, c.Name.path(), c) }
