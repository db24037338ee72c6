package npm

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/registry"
)

const (
	jsonType        = "application/json"
	abbreviatedType = "application/vnd.npm.install-v1+json"
)

// summaryFields of the latest version are repeated at the top of a packument.
var summaryFields = []string{"description", "keywords", "homepage", "repository", "bugs", "author", "license"}

// renderer builds one JSON document from a package.
type renderer func(ctx context.Context, pkg *registry.Package, contents *registry.Contents, base string) (object, error)

// everything is what a packument is built from.
var everything = registry.Selection{Parts: registry.WithVersions | registry.WithTags}

// view completes a view of the named package.
func (req *request) view(name string, view registry.View, render renderer) (*registry.Package, registry.View, error) {
	pkg, err := req.repo.Package(req.r.Context(), name)
	base := req.baseURL()
	view.BaseURL, view.MediaType = base, cmp.Or(view.MediaType, jsonType)
	view.Render = func(ctx context.Context, contents *registry.Contents) ([]byte, error) {
		document, err := render(ctx, pkg, contents, base)
		return document.encode(), err
	}
	return pkg, view, err
}

// show answers with a cached document about the named package.
func (req *request) show(name string, view registry.View, render renderer) error {
	pkg, view, err := req.view(name, view, render)
	if err != nil {
		return err
	}
	return pkg.ServeListing(req.w, req.r, view)
}

func (req *request) packument() error {
	if strings.Contains(req.r.URL.RawQuery, "write=true") {
		// The client will send it back, and a version that it lacks counts as unpublished.
		if target, err := req.repo.Target(); err == nil {
			req.repo = target
		}
	} else if strings.Contains(req.r.Header.Get("Accept"), abbreviatedType) {
		return req.show(req.name(), registry.View{Variant: "abbreviated", MediaType: abbreviatedType, Selection: everything}, abbreviatedPackument)
	}
	return req.show(req.name(), registry.View{Variant: "full", Selection: everything}, fullPackument)
}

func abbreviatedPackument(_ context.Context, _ *registry.Package, contents *registry.Contents, base string) (object, error) {
	document, err := packumentOf(contents, base, abbreviate)
	document.add("modified", timestamp(contents.UpdatedAt))
	return document, err
}

func fullPackument(ctx context.Context, pkg *registry.Package, contents *registry.Contents, base string) (object, error) {
	document, err := packumentOf(contents, base, func(manifest object) object { return manifest })
	if err != nil {
		return nil, err
	}
	document.add("_id", quote(contents.Name))
	if contents.Revision != 0 {
		document.add("_rev", quote(strconv.FormatInt(contents.Revision, 10)))
	}

	latest, err := latestOf(contents)
	if err != nil {
		return nil, err
	}
	readme, err := pkg.Readme(ctx, latest)
	if err != nil {
		return nil, err
	}
	manifest, err := parseObject(latest.Metadata)
	for _, field := range summaryFields {
		if value := manifest.get(field); value != nil {
			document.add(field, value)
		}
	}
	document.add("readme", quote(string(readme)))
	return document, err
}

// packumentOf builds what both forms share. Even the abbreviated one has the
// times, since clients with a minimum release age would otherwise ask again.
func packumentOf(contents *registry.Contents, base string, shape func(object) object) (object, error) {
	if len(contents.Versions) == 0 {
		return nil, unpublished(contents)
	}
	versions := make(object, 0, len(contents.Versions))
	times := object{{"created", timestamp(contents.CreatedAt)}, {"modified", timestamp(contents.UpdatedAt)}}
	for _, version := range contents.Versions {
		manifest, err := manifestOf(base, contents.Name, version)
		if err != nil {
			return nil, err
		}
		versions.add(version.Name, shape(manifest).encode())
		times.add(version.Name, timestamp(version.PublishedAt))
	}
	return object{
		{"name", quote(contents.Name)},
		{"dist-tags", tagsOf(contents).encode()},
		{"versions", versions.encode()},
		{"time", times.encode()},
	}, nil
}

func timestamp(t time.Time) jsontext.Value { return quote(t.UTC().Format("2006-01-02T15:04:05.000Z")) }

// latestOf returns the version that stands for a package: the one tagged
// latest or, where no publisher has set that tag, the last published.
func latestOf(contents *registry.Contents) (registry.Version, error) {
	if version, tagged := taggedIn(contents, latestTag); tagged {
		return version, nil
	}
	if len(contents.Versions) == 0 {
		return registry.Version{}, unpublished(contents)
	}
	return contents.Versions[len(contents.Versions)-1], nil
}

func taggedIn(contents *registry.Contents, tag string) (registry.Version, bool) {
	if t := slices.IndexFunc(contents.Tags, func(t registry.Tag) bool { return t.Name == tag }); t >= 0 {
		if v := slices.IndexFunc(contents.Versions, func(v registry.Version) bool { return v.Name == contents.Tags[t].Version }); v >= 0 {
			return contents.Versions[v], true
		}
	}
	return registry.Version{}, false
}

func unpublished(contents *registry.Contents) error {
	return fault.NotFound.Errorf("every version of %s was unpublished", contents.Name)
}

// version answers with the manifest of one version, named by number or by tag.
func (req *request) version() error {
	ref := req.args[1]
	view := registry.View{Variant: "version " + ref, Selection: everything}
	if number, err := cleanVersion(ref); err == nil {
		view.Selection = registry.Selection{Version: number}
	}
	return req.show(req.name(), view, func(ctx context.Context, pkg *registry.Package, contents *registry.Contents, base string) (object, error) {
		version, found := taggedIn(contents, ref)
		if view.Version != "" && len(contents.Versions) > 0 {
			version, found = contents.Versions[0], true
		}
		if !found {
			return nil, fault.NotFound.Errorf("%s has no version or tag %s in %s", pkg.Name(), ref, pkg.Address())
		}
		manifest, err := manifestOf(base, pkg.Name(), version)
		if err != nil {
			return nil, err
		}
		readme, err := pkg.Readme(ctx, version)
		if len(readme) > 0 {
			manifest.set("readme", quote(string(readme)))
		}
		return manifest, err
	})
}

func (req *request) tarball() error {
	pkg, err := req.pkg()
	if err != nil {
		return err
	}
	// Lock files made against some registries repeat the scope in the file's name.
	file, err := pkg.FileToServe(req.r.Context(), path.Base(req.args[1]))
	if err != nil {
		return err
	}
	return pkg.Serve(req.w, req.r, file)
}
