package npm

import (
	"context"
	"errors"
	"path"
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

// show answers with a cached document about the named package.
func (req *request) show(name string, view registry.View, render renderer) error {
	pkg, err := req.repo.Package(req.r.Context(), name)
	if err != nil {
		return err
	}
	base := req.baseURL()
	view.BaseURL = base
	view.Render = func(ctx context.Context, contents *registry.Contents) ([]byte, error) {
		document, err := render(ctx, pkg, contents, base)
		return document.encode(), err
	}
	return pkg.ServeListing(req.w, req.r, view)
}

func (req *request) packument() error {
	const parts = registry.WithVersions | registry.WithTags
	// A client that means to write the document back needs all of it.
	if strings.Contains(req.r.Header.Get("Accept"), abbreviatedType) && !strings.Contains(req.r.URL.RawQuery, "write=true") {
		return req.show(req.name(), registry.View{Variant: "abbreviated", MediaType: abbreviatedType, Parts: parts}, abbreviatedPackument)
	}
	return req.show(req.name(), registry.View{Variant: "full", MediaType: jsonType, Parts: parts}, fullPackument)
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
	document.add("_rev", quote(strconv.FormatInt(contents.Revision, 10)))

	latest, err := latestOf(ctx, pkg)
	if err != nil {
		return nil, err
	}
	manifest, err := parseObject(latest.Metadata)
	for _, field := range summaryFields {
		if value := manifest.get(field); value != nil {
			document.add(field, value)
		}
	}
	document.add("readme", quote(string(latest.Readme)))
	return document, err
}

// packumentOf builds what both forms share. Even the abbreviated one has the
// times, since clients with a minimum release age would otherwise ask again.
func packumentOf(contents *registry.Contents, base string, shape func(object) object) (object, error) {
	if len(contents.Versions) == 0 {
		return nil, fault.NotFound.Errorf("every version of %s was unpublished", contents.Name)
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
func latestOf(ctx context.Context, pkg *registry.Package) (registry.Version, error) {
	name, err := pkg.Tagged(ctx, latestTag)
	if errors.Is(err, fault.NotFound) {
		name, err = pkg.Newest(ctx)
	}
	if err != nil {
		return registry.Version{}, err
	}
	return pkg.Version(ctx, name)
}

// version answers with the manifest of one version, named by number or by tag.
func (req *request) version() error {
	ref := req.args[1]
	return req.show(req.name(), registry.View{Variant: "version " + ref, MediaType: jsonType},
		func(ctx context.Context, pkg *registry.Package, _ *registry.Contents, base string) (object, error) {
			name, err := cleanVersion(ref)
			if err != nil {
				if name, err = pkg.Tagged(ctx, ref); err != nil {
					return nil, err
				}
			}
			version, err := pkg.Version(ctx, name)
			if err != nil {
				return nil, err
			}
			manifest, err := manifestOf(base, pkg.Name(), version)
			if len(version.Readme) > 0 {
				manifest.set("readme", quote(string(version.Readme)))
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
	file, err := pkg.File(req.r.Context(), path.Base(req.args[1]))
	if err != nil {
		return err
	}
	return pkg.Serve(req.w, req.r, file)
}
