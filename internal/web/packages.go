package web

import (
	"cmp"
	"context"
	"html/template"
	"mime"
	"path"
	"slices"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/upstream"
)

type repositoryPage struct {
	paging.Page[registry.ListedPackage]
	Chart chart
}

func (v *visit) repository() error {
	history, err := v.repo.History(v.ctx, "", "", v.days())
	if err != nil {
		return err
	}
	list, err := v.packages()
	if err != nil {
		return err
	}
	return show(v, "repository", "Packages", repositoryPage{list, newChart(history, v.within("/downloads.csv"))})
}

func (v *visit) packages() (list paging.Page[registry.ListedPackage], _ error) {
	at := v.repo.Address()
	if text := v.text("q"); text != "" {
		scene, err := v.Registry.Scene(v.ctx, v.caller)
		if err != nil {
			return list, err
		}
		found, err := scene.Search(v.ctx, registry.Query{Text: text, Namespace: at.Namespace, Repository: at.Repository}, v.page())
		return found.Page, err
	}
	summaries, err := v.repo.Packages(v.ctx, cmp.Or(registry.Order(v.text("sort")), registry.ByUpdate), v.page())
	for _, summary := range summaries.Items {
		list.Items = append(list.Items, registry.ListedPackage{Namespace: at.Namespace, Repository: at.Repository, Format: at.Format, PackageSummary: summary})
	}
	list.Next = summaries.Next
	return list, err
}

func (v *visit) testUpstream() error {
	health, err := v.repo.TestUpstream(v.ctx)
	if err == nil && health.Status != upstream.Up {
		err = fault.Conflict.Errorf("the upstream is %s: %s", health.Status, cmp.Or(health.Error, "it was not asked"))
		v.about.Upstream = &health
	}
	return v.done(err, v.here(), "The upstream answers.")
}

func (v *visit) purgeUpstream() error {
	return v.done(v.repo.Purge(v.ctx), v.here(), "The next request for each listing will ask the upstream again.")
}

type packagePage struct {
	registry.VersionDetails
	Overall registry.PackageSummary
	Chart   chart
	// Tab is empty for the first. What has no tab of its own is shown on that one.
	Tab        string
	Rendered   template.HTML
	ReadmeCut  bool
	Versions   paging.Page[registry.VersionSummary]
	RecipeTabs []snippetTab
}

// pkg shows a version or, without one, the package and its latest.
func (v *visit) pkg() (err error) {
	name, version := v.text("package"), v.text("version")
	p := packagePage{Tab: v.text("tab")}
	if p.Overall, err = v.repo.Summary(v.ctx, name); err != nil {
		return err
	}
	if p.VersionDetails, err = v.repo.Inspect(v.ctx, v.Registry.BaseURL(v.r), name, cmp.Or(version, p.Overall.Latest)); err != nil {
		return err
	}
	history, err := v.repo.History(v.ctx, name, version, v.days())
	if err != nil {
		return err
	}
	p.Chart = newChart(history, v.within("/downloads.csv", "package", name, "version", version))
	if p.Chart.Of = "this version"; version == "" {
		p.Chart.Of = "all versions"
	}
	for _, recipe := range p.Install {
		p.RecipeTabs = append(p.RecipeTabs, snippetTab{Name: recipe.Client, Snippets: []snippet{{Text: recipe.Text}}})
	}
	switch {
	case p.Tab == "versions":
		p.Versions, err = v.repo.Versions(v.ctx, name, v.page())
		groupParts(p.Versions.Items)
	case p.Tab == "" && p.Readme != "":
		p.Rendered, err = v.readmes.render(v.ctx, p.Readme)
		p.ReadmeCut = len(p.Readme) > maxReadme
	}
	if err != nil {
		return err
	}
	return show(v, "package", name, p)
}

// groupParts moves each image and signature below the version that it belongs to, if that is listed.
func groupParts(versions []registry.VersionSummary) {
	position := map[string]int{}
	for i, version := range versions {
		position[version.Version] = 2 * i
	}
	place := func(version registry.VersionSummary) int {
		if owner, listed := position[version.BelongsTo]; listed {
			return owner + 1
		}
		return position[version.Version]
	}
	slices.SortStableFunc(versions, func(a, b registry.VersionSummary) int { return place(a) - place(b) })
}

// file hands over a file, since a protocol's own routes know nothing of sessions.
func (v *visit) file() error {
	pkg, err := v.repo.Package(v.ctx, v.text("package"))
	if err != nil {
		return err
	}
	file, err := pkg.FileToServe(v.ctx, v.text("path"))
	if err != nil {
		return err
	}
	v.saveAs(path.Base(file.Path))
	if err = pkg.Serve(v.w, v.r, file); err != nil {
		v.w.Header().Del("Content-Disposition")
	}
	return err
}

func (v *visit) saveAs(name string) {
	v.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
}

// subject names the version in the form or, if it has none, the package.
func (v *visit) subject() string {
	if version := v.text("version"); version != "" {
		return v.text("package") + "@" + version
	}
	return v.text("package")
}

func (v *visit) deleteContent() error {
	err := v.repo.Remove(v.ctx, v.text("package"), func(ctx context.Context, c *registry.Change) error {
		if version := v.text("version"); version != "" {
			return c.Trash(ctx, version)
		}
		return c.TrashPackage(ctx)
	})
	if v.about.Kind != registry.Hosted {
		return v.done(err, v.within(""), "Removed %s.", v.subject())
	}
	return v.done(err, v.within("/trash", "package", v.text("package")), "Moved %s to the trash.", v.subject())
}

func (v *visit) block() error {
	_, err := v.repo.Configure(v.ctx, func(repo *registry.Repository) error {
		repo.Blocked = append(slices.Clip(repo.Blocked), v.subject())
		return nil
	})
	return v.done(err, v.here(), "Blocked %s.", v.subject())
}
