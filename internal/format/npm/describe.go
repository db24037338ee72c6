package npm

import (
	"cmp"
	"context"
	"strings"

	"github.com/larder-registry/larder/internal/names"
	"github.com/larder-registry/larder/internal/registry"
)

var dependencyScopes = []struct{ field, scope string }{
	{"dependencies", ""}, {"peerDependencies", "peer"}, {"optionalDependencies", "optional"}, {"devDependencies", "dev"},
}

func describe(_ context.Context, s *registry.Specimen) (registry.Description, error) {
	manifest, err := parseObject(s.Metadata)
	if err != nil {
		return registry.Description{}, err
	}
	d := registry.Description{
		Summary: manifest.text("description"), Readme: cmp.Or(string(s.Readme), manifest.text("readme")), Keywords: keywordsOf(manifest), Install: recipes(s),
	}
	// Each of these is written as text by some, and as an object by others.
	either := func(field, key string) string { return cmp.Or(manifest.text(field), manifest.child(field).text(key)) }
	d.Note("Licence", either("license", "type"))
	d.Note("Author", either("author", "name"))
	d.Note("Home page", manifest.text("homepage"))
	d.Note("Source", strings.TrimPrefix(either("repository", "url"), "git+"))
	d.Note("Node.js", manifest.child("engines").text("node"))
	for _, hook := range []string{"preinstall", "install", "postinstall"} {
		d.Note("Runs at "+hook, manifest.child("scripts").text(hook))
	}
	for _, kind := range dependencyScopes {
		for _, entry := range manifest.child(kind.field) {
			d.Dependencies = append(d.Dependencies, registry.Dependency{Name: entry.name, Version: textOf(entry.value), Scope: kind.scope})
		}
	}
	for _, file := range s.Files {
		if strings.HasSuffix(file.Path, provenanceSuffix) {
			claim := manifest.child("dist").child("attestations").child("provenance").text("predicateType")
			d.Attachments = append(d.Attachments, registry.Attachment{Kind: registry.Attestation, Type: claim, Path: file.Path})
		}
	}
	return d, nil
}

// recipes name the repository, or a client without settings would install the public package of that name.
func recipes(s *registry.Specimen) []registry.Recipe {
	spec, setting := names.ShellWord(s.Package+"@"+s.Name), "registry="+s.URL()
	if scope, _, scoped := strings.Cut(s.Package, "/"); scoped {
		setting = scope + ":" + setting
	}
	if strings.HasPrefix(s.Package, "-") {
		spec = "-- " + spec
	}
	return []registry.Recipe{
		{Client: "npm", Text: "npm install " + names.ShellWord("--"+setting) + " " + spec},
		{Client: "pnpm", Text: "pnpm add " + names.ShellWord("--config."+setting) + " " + spec},
	}
}
