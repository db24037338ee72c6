package maven

import (
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"html"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/registry"
)

// pom is what people want to know of a project's descriptor.
type pom struct {
	Parent       coordinates   `xml:"parent"`
	Packaging    string        `xml:"packaging"`
	Name         string        `xml:"name"`
	Description  string        `xml:"description"`
	URL          string        `xml:"url"`
	Source       string        `xml:"scm>url"`
	Organization string        `xml:"organization>name"`
	Licenses     []string      `xml:"licenses>license>name"`
	Dependencies []coordinates `xml:"dependencies>dependency"`
	Properties   struct {
		All []struct {
			XMLName xml.Name
			Value   string `xml:",chardata"`
		} `xml:",any"`
	} `xml:"properties"`
}

type coordinates struct {
	Group    string `xml:"groupId"`
	Artifact string `xml:"artifactId"`
	Version  string `xml:"version"`
	Scope    string `xml:"scope"`
	Optional string `xml:"optional"`
}

// maxProperty keeps a descriptor that repeats a long property from growing as it is read.
const maxProperty = 200

var placeholder = regexp.MustCompile(`\$\{[^${}]+\}`)

var attachmentKinds = []struct{ suffix, kind, name string }{
	{".asc", registry.Signature, "OpenPGP"}, {".sig", registry.Signature, ""},
	{".sigstore", registry.Signature, "Sigstore"}, {".sigstore.json", registry.Signature, "Sigstore"},
	{"-cyclonedx.json", registry.SBOM, "CycloneDX"}, {"-cyclonedx.xml", registry.SBOM, "CycloneDX"}, {".spdx.json", registry.SBOM, "SPDX"},
}

func describe(ctx context.Context, s *registry.Specimen) (registry.Description, error) {
	group, artifact, _ := strings.Cut(s.Package, ":")
	own := coordinates{Group: group, Artifact: artifact, Version: cmp.Or(s.Series, s.Name)}
	p, err := readPOM(ctx, s)
	d := registry.Description{Install: own.recipes(strings.TrimSpace(p.Packaging))}
	for _, file := range s.Files {
		for _, a := range attachmentKinds {
			if strings.HasSuffix(file.Path, a.suffix) {
				d.Attachments = append(d.Attachments, registry.Attachment{Kind: a.kind, Type: a.name, Path: file.Path})
			}
		}
	}

	plain := p.resolver(own)
	d.Summary = plain(cmp.Or(p.Description, p.Name))
	d.Note("Licence", plain(strings.Join(p.Licenses, ", ")))
	d.Note("Organisation", plain(p.Organization))
	d.Note("Home page", plain(p.URL))
	d.Note("Source", plain(p.Source))
	d.Note("Packaging", plain(p.Packaging))
	if p.Parent.Artifact != "" {
		p.Parent.Scope = "parent"
		p.Dependencies = append(p.Dependencies, p.Parent)
	}
	for _, c := range p.Dependencies {
		scope := strings.TrimPrefix(plain(c.Scope), "compile")
		if plain(c.Optional) == "true" {
			scope = cmp.Or(scope, "optional")
		}
		d.Dependencies = append(d.Dependencies, registry.Dependency{Name: plain(c.Group) + ":" + plain(c.Artifact), Version: plain(c.Version), Scope: scope})
	}
	return d, err
}

// readPOM returns an empty one for a version that has none.
func readPOM(ctx context.Context, s *registry.Specimen) (p pom, _ error) {
	i := slices.IndexFunc(s.Files, func(file registry.VersionFile) bool { return strings.HasSuffix(file.Path, ".pom") })
	if i < 0 {
		return p, nil
	}
	body, err := s.Read(ctx, s.Files[i].Path)
	if err != nil {
		return p, err
	}
	if err := newDecoder(bytes.NewReader(body)).Decode(&p); err != nil {
		return pom{}, fault.Invalid.Errorf("%s cannot be read as XML: %.200v", s.Files[i].Path, err)
	}
	return p, nil
}

// resolver returns a function that fills in the descriptor's own properties, and
// joins lines. Those that it inherits stay as they are written.
func (p *pom) resolver(own coordinates) func(string) string {
	values := map[string]string{
		"${project.groupId}": own.Group, "${project.artifactId}": own.Artifact, "${project.version}": own.Version, "${project.parent.version}": p.Parent.Version,
	}
	for _, property := range p.Properties.All {
		values["${"+property.XMLName.Local+"}"] = property.Value
	}
	return func(text string) string {
		text = placeholder.ReplaceAllStringFunc(text, func(name string) string {
			if value := values[name]; value != "" && len(value) <= maxProperty {
				return value
			}
			return name
		})
		return strings.Join(strings.Fields(text), " ")
	}
}

func (c coordinates) recipes(packaging string) []registry.Recipe {
	var kind string
	if slices.Contains([]string{"pom", "war", "aar", "ear"}, packaging) {
		kind = "\n  <type>" + packaging + "</type>"
	}
	notation := strings.ReplaceAll(strconv.Quote(c.Group+":"+c.Artifact+":"+c.Version), "$", `\$`)
	return []registry.Recipe{
		{Client: "maven", Text: fmt.Sprintf("<dependency>\n  <groupId>%s</groupId>\n  <artifactId>%s</artifactId>\n  <version>%s</version>%s\n</dependency>",
			html.EscapeString(c.Group), html.EscapeString(c.Artifact), html.EscapeString(c.Version), kind)},
		{Client: "gradle", Text: "implementation(" + notation + ")"},
	}
}
