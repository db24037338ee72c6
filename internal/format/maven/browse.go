package maven

import (
	"context"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/registry"
)

// maxEntries bounds a page. Ivy and Gradle read versions from it and would not
// follow a link to a second one.
const maxEntries = 10_000

// folderPage has the plain relative links that those tools parse.
var folderPage = template.Must(template.New("").Funcs(template.FuncMap{"link": link}).Parse(`<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>{{.Title}}</title>
<h1>{{.Title}}</h1>
<pre>
{{if .HasParent}}<a href="../">../</a>
{{end}}{{range .Entries}}<a href="{{link .}}">{{.}}</a>
{{end}}</pre>
{{if .Cut}}<p>This folder has more than the {{len .Entries}} entries shown.</p>
{{end}}</html>
`))

func link(entry string) template.URL {
	return template.URL((&url.URL{Path: entry}).String()) //nolint:gosec // A relative path, escaped just here.
}

// browse lists a folder. It fails with [fault.NotFound] for an empty one, other than the root.
func (req *request) browse(folder []string) error {
	if err := checkSegments(folder); err != nil {
		return fault.NotFound.Errorf("%v", err)
	}
	entries, err := req.entries(req.r.Context(), folder)
	if err != nil {
		return err
	}
	title := path.Join(req.repo.Address().String(), path.Join(folder...))
	if len(entries) == 0 && len(folder) > 0 {
		return fault.NotFound.Errorf("there is no file or folder %s", title)
	}
	if !req.endsInSlash() {
		// A relative address also holds behind a proxy that adds a prefix.
		req.w.Header().Set("Location", "./"+url.PathEscape(path.Base(req.r.URL.Path))+"/")
		req.w.WriteHeader(http.StatusFound)
		return nil
	}

	var page strings.Builder
	err = folderPage.Execute(&page, struct {
		Title          string
		Entries        []string
		HasParent, Cut bool
	}{title, entries[:min(len(entries), maxEntries)], len(folder) > 0, len(entries) > maxEntries})
	if err == nil {
		req.w.Header().Set("Content-Security-Policy", "default-src 'none'")
		req.send("text/html; charset=utf-8", page.String())
	}
	return err
}

// entries gathers all that a folder can be at once: a group, an artifact, a
// version, and one of Ivy's folders in a version. Folders end in a slash.
func (req *request) entries(ctx context.Context, folder []string) ([]string, error) {
	entries, err := req.groupEntries(ctx, folder)
	if err != nil {
		return nil, err
	}
	for owned := max(0, len(folder)-2); owned <= len(folder); owned++ {
		files := registry.Branch{Separators: "/", Limit: maxEntries + 1}
		for _, inner := range folder[owned:] {
			files.Prefix += inner + "/"
		}
		children, err := req.repo.FileChildren(ctx, packageAt(folder[:owned]), files)
		if err != nil {
			return nil, err
		}
		entries = append(entries, children...)
	}
	if err := req.findMetadata(ctx, folder); err == nil {
		entries = append(entries, metadataName)
	} else if !errors.Is(err, fault.NotFound) {
		return nil, err
	}
	slices.Sort(entries)
	return slices.Compact(entries), nil
}

func (req *request) groupEntries(ctx context.Context, folder []string) ([]string, error) {
	subgroups := registry.Branch{Separators: ".:", Limit: 2*maxEntries + 1} // Each can come with either separator.
	artifacts := registry.Branch{Prefix: groupAt(folder) + ":", Limit: maxEntries + 1}
	if len(folder) > 0 {
		subgroups.Prefix = groupAt(folder) + "."
	}
	var entries []string
	for _, branch := range []registry.Branch{subgroups, artifacts} {
		children, err := req.repo.PackageChildren(ctx, branch)
		if err != nil {
			return nil, err
		}
		for _, child := range children {
			// Only a group's part can hold a slash, which stands for a dot.
			entries = append(entries, strings.ReplaceAll(strings.TrimRight(child, branch.Separators), "/", ".")+"/")
		}
	}
	return entries, nil
}

func (req *request) findMetadata(ctx context.Context, folder []string) error {
	at, err := locate(append(slices.Clip(folder), metadataName))
	if err != nil {
		return fault.NotFound.Errorf("%v", err)
	}
	pkg, err := req.repo.Package(ctx, at.pkg)
	if err == nil {
		_, err = pkg.Listing(ctx, metadataView(at))
	}
	return err
}
