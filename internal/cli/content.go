package cli

import (
	"net/http"

	"github.com/larder-registry/larder/internal/apiclient"
)

type packageCommands struct {
	List    packagesCommand `cmd:"" default:"withargs" help:"List a repository's packages." example:"packages main/npm"`
	Delete  deletePackage   `cmd:"" help:"Put all of a package's versions in the trash." example:"packages delete main/npm express"`
	Restore restorePackage  `cmd:"" help:"Undo a package's last deletion." example:"packages restore main/npm express"`
}

type packagesCommand struct{ inRepository }

func (c *packagesCommand) Run(s *session) error {
	return s.list(c.path()+"/packages", "name", "versions_count", "downloads_count", "updated_at", "description")
}

type downloadsCommand struct {
	inRepository
	Package string `arg:"" optional:"" help:"Only this package's."`
}

func (c *downloadsCommand) Run(s *session) error {
	return s.list(apiclient.Query(c.path()+"/downloads", "package", c.Package), "date", "downloads")
}

type versionCommands struct {
	List    listVersions   `cmd:"" default:"withargs" help:"List a package's versions with their downloads, the last published first." example:"versions main/npm express"`
	Delete  deleteVersion  `cmd:"" help:"Put a version in the trash." example:"versions delete main/npm express 5.1.0"`
	Restore restoreVersion `cmd:"" help:"Take a version out of the trash." example:"versions restore main/npm express 5.1.0"`
}

type inPackage struct {
	inRepository
	Package string `arg:"" help:"The package's name."`
}

type inVersion struct {
	inPackage
	Version string `arg:"" help:"The version, as the list shows it."`
}

func (in inVersion) route(route string) string {
	return apiclient.Query(in.path()+route, "package", in.Package, "version", in.Version)
}

type listVersions struct{ inPackage }

func (c *listVersions) Run(s *session) error {
	return s.list(apiclient.Query(c.path()+"/versions", "package", c.Package),
		"version", "size_bytes", "downloads_count", "last_downloaded_at", "published_at", "publisher", "deprecated")
}

type deleteVersion struct{ inVersion }

func (c *deleteVersion) Run(s *session) error {
	return s.remove(c.route("/versions"), "%s %s is in the trash; larder versions restore brings it back.", c.Package, c.Version)
}

type restoreVersion struct{ inVersion }

func (c *restoreVersion) Run(s *session) error {
	return s.show(http.MethodPost, c.route("/versions/restore"))
}
