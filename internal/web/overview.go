package web

import (
	"slices"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/names"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/registry"
)

// storageRows is how many repositories the overview names.
const storageRows = 8

type overviewPage struct {
	registry.Overview
	Chart chart
	// Largest leaves out virtual repositories, which hold nothing.
	Largest []registry.ListedRepository
	// Starters are where a first package could go.
	Starters      []registry.ListedRepository
	NeedsPassword bool
}

func (v *visit) overview() error {
	scene, err := v.Registry.Scene(v.ctx, v.caller)
	if err != nil {
		return err
	}
	var p overviewPage
	if p.Overview, err = scene.Overview(v.ctx, v.days()); err != nil {
		return err
	}
	if p.RepositoriesCount == 0 && v.caller.IsAnonymous() {
		return auth.ErrSignIn
	}
	bySize, err := scene.Repositories(registry.BySize)
	if err != nil {
		return err
	}
	for _, repo := range bySize {
		if repo.SizeBytes > 0 && len(p.Largest) < storageRows {
			p.Largest = append(p.Largest, repo)
		}
		if !slices.ContainsFunc(p.Starters, func(other registry.ListedRepository) bool { return other.Format == repo.Format }) {
			p.Starters = append(p.Starters, repo)
		}
	}
	if !v.caller.IsAnonymous() {
		user, err := v.Auth.User(v.ctx, v.caller, "")
		if err != nil {
			return err
		}
		p.NeedsPassword = !user.HasPassword && v.caller.MaySetFirstPassword()
	}
	p.Chart = newChart(p.Downloads, v.link("/downloads.csv", "days", v.text("days")))
	return show(v, "overview", "Overview", p)
}

// formatChoices are the options of a filter by format.
func (v *visit) formatChoices() []string { return append([]string{"=All"}, v.Registry.Formats()...) }

func (v *visit) search() error {
	p := struct {
		registry.Found
		Formats []string
	}{Formats: v.formatChoices()}
	scene, err := v.Registry.Scene(v.ctx, v.caller)
	if err == nil && v.text("q") != "" {
		p.Found, err = scene.Search(v.ctx, registry.Query{Text: v.text("q"), Format: v.text("format")}, v.page())
	}
	if err != nil {
		return err
	}
	return show(v, "search", "Search", p)
}

func (v *visit) readable(order registry.Order) ([]registry.ListedRepository, error) {
	scene, err := v.Registry.Scene(v.ctx, v.caller)
	if err != nil {
		return nil, err
	}
	return scene.Repositories(order)
}

func (v *visit) repositories() error {
	all, err := v.readable(registry.Order(v.text("sort")))
	if err != nil {
		return err
	}
	format, namespace := names.Fold(v.text("format")), names.Fold(v.text("namespace"))
	list, err := paging.Slice(v.page(), slices.DeleteFunc(all, func(repo registry.ListedRepository) bool {
		return format != "" && repo.Format != format || namespace != "" && repo.Namespace != namespace
	}))
	if err != nil {
		return err
	}
	return show(v, "repositories", "Repositories", struct {
		paging.Page[registry.ListedRepository]
		Formats []string
	}{list, v.formatChoices()})
}
