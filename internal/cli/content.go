package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/larder-registry/larder/internal/apiclient"
	"github.com/larder-registry/larder/internal/registry"
)

type packageCommands struct {
	List    packagesCommand `cmd:"" default:"withargs" help:"List a repository's packages." example:"packages main/npm; packages main/npm --sort downloads"`
	Delete  deletePackage   `cmd:"" help:"Put all of a package's versions in the trash." example:"packages delete main/npm express"`
	Restore restorePackage  `cmd:"" help:"Undo a package's last deletion." example:"packages restore main/npm express"`
}

type packagesCommand struct {
	inRepository
	Sort string `placeholder:"ORDER" help:"name, updated, or downloads, which leaves out those without any."`
}

func (c *packagesCommand) Run(s *session) error {
	return s.list(apiclient.Query(c.path()+"/packages", "sort", c.Sort), "name", "versions_count", "downloads_count", "updated_at", "description")
}

type deletePackage struct{ inPackage }

func (c *deletePackage) Run(s *session) error {
	return s.remove(apiclient.Query(c.path()+"/packages", "package", c.Package), "%s is deleted; larder trash %s lists what can be restored.", c.Package, c.Repository)
}

type restorePackage struct{ inPackage }

func (c *restorePackage) Run(s *session) error {
	return s.show(http.MethodPost, apiclient.Query(c.path()+"/packages/restore", "package", c.Package))
}

type searchCommand struct {
	Words  []string        `arg:"" name:"word" sep:"none" help:"What the name, description or keywords must all hold."`
	Format string          `placeholder:"FORMAT" help:"Only npm, maven or oci."`
	In     *repositoryName `placeholder:"REPOSITORY" help:"Only what this repository holds."`
}

func (c *searchCommand) Run(s *session) error {
	in := cmp.Or(c.In, &repositoryName{})
	return s.list(apiclient.Query("/search", "q", strings.Join(c.Words, " "), "format", c.Format, "namespace", string(in.namespace), "repository", in.repository),
		"name", "namespace", "repository", "latest", "downloads_count", "description")
}

type downloadsCommand struct {
	inRepository
	Package string `arg:"" optional:"" help:"Only this package's."`
	Version string `arg:"" optional:"" help:"Only this version's."`
}

func (c *downloadsCommand) Run(s *session) error {
	return s.list(apiclient.Query(c.path()+"/downloads", "package", c.Package, "version", c.Version), "date", "downloads")
}

type versionCommands struct {
	List    listVersions   `cmd:"" default:"withargs" help:"List a package's versions with their downloads, the last published first." example:"versions main/npm express"`
	Show    showVersion    `cmd:"" help:"Show a version's files, dependencies and platforms, and how to install it." example:"versions show main/npm express; versions show main/images app 1.0 --readme"`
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
	path := apiclient.Query(c.path()+"/versions", "package", c.Package)
	if s.JSON {
		return s.list(path)
	}
	versions, err := fetchAll[registry.VersionSummary](s, path)
	if err != nil {
		return err
	}
	for i, version := range versions {
		versions[i].DownloadsCount = version.AllDownloads()
	}
	return printList(s, versions, []string{"version", "size_bytes", "downloads_count", "last_downloaded_at", "published_at", "publisher", "tags", "deprecated"})
}

type showVersion struct {
	inPackage
	Version string `arg:"" optional:"" help:"A version or a tag; by default the latest."`
	Readme  bool   `help:"Print its README instead."`
}

func (c *showVersion) Run(s *session) error {
	path := inVersion{c.inPackage, c.Version}.route("/version")
	if s.JSON {
		return s.show(http.MethodGet, path)
	}
	version, err := fetch[registry.VersionDetails](s, path)
	if err != nil {
		return err
	}
	if c.Readme {
		return printText(s.Out, version.Readme)
	}
	var install strings.Builder
	for _, recipe := range version.Install {
		fmt.Fprintf(&install, "\nWith %s:\n%s\n", recipe.Client, recipe.Text)
	}
	version.Readme, version.Install = "", nil
	for i := range version.Files {
		file := &version.Files[i]
		file.MD5, file.SHA1, file.SHA512 = "", "", "" // One digest fits a line.
	}
	document, err := json.Marshal(version)
	if err != nil {
		return err
	}
	return errors.Join(s.printDocument(document), printText(s.Out, install.String()))
}

type deleteVersion struct{ inVersion }

func (c *deleteVersion) Run(s *session) error {
	return s.remove(c.route("/versions"), "%s %s is deleted; larder trash %s lists what can be restored.", c.Package, c.Version, c.Repository)
}

type restoreVersion struct{ inVersion }

func (c *restoreVersion) Run(s *session) error {
	return s.show(http.MethodPost, c.route("/versions/restore"))
}
