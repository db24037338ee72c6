package web

import (
	"cmp"
	"slices"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/names"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/units"
)

// spareMembers is how many members can be added with one save.
const spareMembers = 3

// settingsPage is the form of a repository, new or not.
type settingsPage struct {
	registry.Repository
	Namespace string
	// Slots are the members in their order, and Targets those that could take writes.
	Slots   [][]choice
	Targets []string

	Formats, Namespaces []string
}

// fillMembers offers the repositories that a virtual one could have as members.
func (v *visit) fillMembers(p *settingsPage) error {
	if p.Kind != registry.Virtual {
		return nil
	}
	all, err := v.readable(registry.ByName)
	if err != nil {
		return err
	}
	// A member that the caller cannot read is still one, and must survive a save.
	candidates, targets := slices.Clone(p.Members), []string{p.PublishTo, ""}
	for _, repo := range all {
		if repo.Namespace == p.Namespace && repo.Format == p.Format && repo.Kind != registry.Virtual {
			if candidates = append(candidates, repo.Name); repo.Kind == registry.Hosted {
				targets = append(targets, repo.Name)
			}
		}
	}
	slices.Sort(candidates)
	slices.Sort(targets)
	candidates, p.Targets = slices.Compact(candidates), slices.Compact(targets)
	p.Targets[0] = "=Nowhere: it is read-only"

	members := p.Members
	if v.r.PostForm.Has("member") {
		members = v.members()
	}
	for i := range min(len(members)+spareMembers, max(len(candidates), 1), v.Registry.Limits.Members) {
		var chosen string
		if i < len(members) {
			chosen = members[i]
		}
		p.Slots = append(p.Slots, choices(chosen, append([]string{"=None"}, candidates...)))
	}
	return nil
}

func (v *visit) members() []string {
	return slices.DeleteFunc(slices.Clone(v.r.PostForm["member"]), func(name string) bool { return name == "" })
}

// readSettings applies the form to a repository, and leaves alone what other pages set.
func (v *visit) readSettings(repo *registry.Repository) error {
	repo.Description, repo.Visibility = v.text("description"), registry.Visibility(v.text("visibility"))
	switch repo.Kind {
	case registry.Virtual:
		repo.Members, repo.PublishTo, repo.MergeUpstream = v.members(), v.text("publish_to"), v.lines("merge_upstream")
	case registry.Remote:
		repo.Remote = cmp.Or(repo.Remote, &registry.RemoteSettings{})
		return v.readUpstream(repo.Remote)
	}
	return nil
}

func (v *visit) readUpstream(remote *registry.RemoteSettings) error {
	remote.URL, remote.Offline = v.text("url"), v.ticked("offline")
	remote.MinReleaseAge, remote.MinReleaseAgeExcept = 0, v.lines("min_release_age_except")
	// Saved credentials are never shown, so an empty field keeps its own.
	for name, field := range map[string]**string{"upstream_user": &remote.Username, "upstream_password": &remote.Password, "upstream_token": &remote.Token} {
		if typed := v.text(name); typed != "" || v.ticked("forget_credentials") {
			*field = &typed
		}
	}
	if remote.MetadataTTL = nil; v.text("metadata_ttl") != "" {
		remote.MetadataTTL = new(units.Duration)
	}
	return cmp.Or(
		v.parse("metadata_ttl", "Keep listings for", remote.MetadataTTL),
		v.parse("min_release_age", "Minimum release age", &remote.MinReleaseAge),
		v.parseSize("max_size", "Largest size", &remote.MaxSizeBytes),
	)
}

// draft is the repository that the address of the form for a new one asks for.
func (v *visit) draft() (p settingsPage, _ error) {
	for ns, err := range paging.All(func(page paging.Request) (paging.Page[registry.Namespace], error) {
		return v.Registry.Namespaces(v.ctx, v.caller, page)
	}) {
		if err != nil {
			return p, err
		}
		if v.caller.Role(ns.Place()) >= auth.Admin {
			p.Namespaces = append(p.Namespaces, ns.Name)
		}
	}
	if len(p.Namespaces) == 0 {
		return p, v.caller.Refuse("it takes the admin role on a namespace to create a repository")
	}
	if p.Namespace = p.Namespaces[0]; slices.Contains(p.Namespaces, registry.FirstNamespace) {
		p.Namespace = registry.FirstNamespace
	}
	p.Formats = v.Registry.Formats()
	p.Namespace, p.Format = cmp.Or(names.Fold(v.text("namespace")), p.Namespace), cmp.Or(names.Fold(v.text("format")), p.Formats[0])
	p.Kind, p.Visibility = cmp.Or(registry.Kind(names.Fold(v.text("kind"))), registry.Hosted), registry.Private
	return p, nil
}

func (v *visit) newRepository() error {
	p, err := v.draft()
	if err != nil {
		return err
	}
	if p.Kind == registry.Remote {
		p.Remote = &registry.RemoteSettings{}
	}
	if err := v.fillMembers(&p); err != nil {
		return err
	}
	return show(v, "new-repository", "New repository", p)
}

func (v *visit) createRepository() error {
	p, err := v.draft()
	if err != nil {
		return err
	}
	p.Name = v.text("name")
	if err := v.readSettings(&p.Repository); err != nil {
		return err
	}
	repo, err := v.Registry.CreateRepository(v.ctx, v.caller, p.Namespace, p.Repository)
	return v.done(err, v.repoLink(p.Namespace, repo.Name, "/setup"), "Created %s/%s. Now point a client at it.", p.Namespace, repo.Name)
}

func (v *visit) settings() error {
	p := settingsPage{Repository: v.about, Namespace: v.repo.Address().Namespace}
	if err := v.fillMembers(&p); err != nil {
		return err
	}
	return show(v, "settings", "Settings", p)
}

// configure saves one page's part of the settings.
func (v *visit) configure(edit func(*registry.Repository) error, notice string) error {
	_, err := v.repo.Configure(v.ctx, edit)
	return v.done(err, v.here(), "%s", notice)
}

func (v *visit) saveSettings() error { return v.configure(v.readSettings, "Saved the settings.") }

func (v *visit) deleteRepository() error {
	at := v.repo.Address()
	return v.done(v.repo.Delete(v.ctx), v.link("/namespaces/"+at.Namespace), "Deleted %s. It can be restored below for a while.", at)
}

func (v *visit) restoreRepository() error {
	at := registry.Address{Namespace: v.r.PathValue("namespace"), Repository: v.text("repository")}
	_, err := v.Registry.RestoreRepository(v.ctx, v.caller, at)
	return v.done(err, v.repoLink(at.Namespace, at.Repository, ""), "Restored %s.", at)
}
