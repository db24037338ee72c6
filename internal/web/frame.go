package web

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/registry"
)

// frame is what every template has beside its own content.
type frame struct {
	Title, Theme string
	Caller       *auth.Principal
	// Notice says what the last action did, and Problem why this one failed.
	Notice, Problem string
	Repo            *repoFrame

	v *visit
}

// repoFrame is the repository that a page is in, and what the caller may do there.
type repoFrame struct {
	registry.Repository
	Namespace            string
	Manages, Administers bool
}

func (v *visit) frame(title string) frame {
	f := frame{Title: title, Theme: v.cookie(themeCookie), Caller: v.caller, Notice: v.takeNotice(), v: v}
	if v.refusal != nil {
		f.Problem = v.refusal.Message
	}
	if v.repo != nil {
		f.Repo = &repoFrame{v.about, v.repo.Address().Namespace, v.repo.Role() >= auth.Manager, v.repo.Role() >= auth.Admin}
	}
	return f
}

// Here is the page's address with some parameters changed, at the start of its list.
func (f frame) Here(changes ...string) string {
	return f.v.here(append([]string{"cursor", ""}, changes...)...)
}

// Within is the address of a page of the repository.
func (f frame) Within(path string, parameters ...string) string {
	return f.v.within(path, parameters...)
}

// Action is the address of one of the page's actions.
func (f frame) Action(suffix string, parameters ...string) string {
	return withQuery(f.v.root+f.v.path()+suffix, f.v.r.URL.Query(), parameters)
}

// Param returns a parameter of the address.
func (f frame) Param(name string) string { return f.v.r.URL.Query().Get(name) }

// Typed returns what a field was sent with, or else what is saved.
func (f frame) Typed(name, saved string) string {
	if f.v.r.PostForm.Has(name) {
		return f.v.r.PostForm.Get(name)
	}
	return saved
}

// Ticked is [frame.Typed] for a checkbox of the page's main form.
func (f frame) Ticked(name string, saved bool) bool {
	if f.v.r.Method == http.MethodPost && f.v.route.suffix == "" {
		return f.v.ticked(name)
	}
	return saved
}

// choice is an option of a list, or a link of a row of them.
type choice struct {
	Value, Label string
	Chosen       bool
}

// choices reads options that are each "value" or "value=Label".
func choices(chosen string, options []string) []choice {
	all := make([]choice, len(options))
	for i, option := range options {
		value, label, _ := strings.Cut(option, "=")
		all[i] = choice{value, cmp.Or(label, value), value == chosen}
	}
	return all
}

// Options are those of a select.
func (f frame) Options(name, saved string, options ...string) []choice {
	return f.Among(name, saved, options)
}

// Among is [frame.Options] for a list that a page has made.
func (f frame) Among(name, saved string, options []string) []choice {
	return choices(f.Typed(name, saved), options)
}

// Links are the ways to set one parameter of the page.
func (f frame) Links(name string, options ...string) []choice { return f.LinksAmong(name, options) }

// LinksAmong is [frame.Links] for a list that a page has made.
func (f frame) LinksAmong(name string, options []string) []choice {
	links := choices(f.Param(name), options)
	for i := range links {
		links[i].Value = f.Here(name, links[i].Value)
	}
	return links
}

// Tab is a link that is chosen on its own page, and on those whose paths begin as given.
func (f frame) Tab(label, address string, also ...string) choice {
	here := f.v.root + f.v.path()
	chosen := here == address
	for _, prefix := range also {
		chosen = chosen || strings.HasPrefix(here, prefix)
	}
	return choice{address, label, chosen}
}

type pager struct{ First, Next string }

// Pager links to the start of a list, and to the page at a cursor.
func (f frame) Pager(next string) (p pager) {
	if f.Param("cursor") != "" {
		p.First = f.Here()
	}
	if next != "" {
		p.Next = f.Here("cursor", next)
	}
	return p
}

// confirmation is a button that asks before it acts.
type confirmation struct{ ID, Label, Action, Question string }

// Confirm describes one.
func (f frame) Confirm(label, action, question string) confirmation {
	return confirmation{"confirm-" + fingerprint([]byte(action)), label, action, question}
}

// MayCreate reports whether the caller may create a repository somewhere.
func (f frame) MayCreate() bool { return f.Caller.HasRole(auth.Admin) }
