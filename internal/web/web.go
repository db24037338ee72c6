// Package web is the pages. Like the API, it maps routes to the services, which
// hold every rule and permission check.
package web

import (
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/larder-registry/larder/internal/api"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/names"
	"github.com/larder-registry/larder/internal/registry"
)

// Root is the first segment of every page's path.
const Root = "ui"

type site struct {
	api.Services
	// root is where browsers find the pages, after any prefix that a proxy strips.
	root    string
	pages   func() map[string]*template.Template
	readmes readmes
}

// Handler returns the pages. baseURL is the server's public address, if it has been told one.
func Handler(services api.Services, baseURL string) httpx.Handler {
	base, _ := url.Parse(baseURL) // The settings have been checked.
	s := &site{Services: services, root: base.Path + "/" + Root, readmes: newReadmes()}
	s.pages = sync.OnceValue(s.parsePages)

	mux := http.NewServeMux()
	for _, route := range Routes {
		pattern := route.Path
		if pattern == "/" {
			pattern = "/{$}"
		}
		mux.HandleFunc(route.Method+" "+pattern, func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, route) })
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.serve(w, r, Route{handle: func(*visit) error { return fault.NotFound.Errorf("there is no such page") }})
	})
	return func(w http.ResponseWriter, r *http.Request, path []string) {
		if len(path) == 0 {
			http.Redirect(w, r, s.root+"/", http.StatusFound)
			return
		}
		r = r.Clone(r.Context())
		r.URL.Path, r.URL.RawPath = "/"+strings.Join(path[1:], "/"), ""
		mux.ServeHTTP(w, r)
	}
}

func (s *site) serve(w http.ResponseWriter, r *http.Request, route Route) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	// Under no-referrer a form's Origin would be null, and taken for another site's.
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")

	v := &visit{site: s, w: w, r: r, ctx: r.Context(), route: route, caller: auth.Anonymous}
	err := v.admit()
	if err == nil {
		err = route.handle(v)
		if kind := fault.Of(err).Kind; err != nil && route.redraw != nil && kind < fault.Internal {
			v.refuse(err)
			err = route.redraw(v)
		}
	}
	if err != nil {
		v.fail(err)
	}
}

// admit finds the caller and the repository, and reads the form. Only the
// session's cookie counts: a browser would repeat Basic credentials after a sign-out.
func (v *visit) admit() (err error) {
	if secret := v.cookie(sessionCookie); secret != "" && v.route.Path != assetPath {
		if v.caller, err = v.Auth.Session(v.ctx, secret); err != nil {
			return err
		}
	}
	need := v.route.Need
	if v.caller.IsAnonymous() && (need.SignedIn || need.Role > auth.Viewer) {
		return auth.ErrSignIn
	}
	if need.Administrator && !v.caller.IsAdministrator() {
		return v.caller.Refuse("this takes an instance administrator")
	}
	if name := v.r.PathValue("repository"); name != "" {
		if err := v.open(registry.Address{Namespace: v.r.PathValue("namespace"), Repository: name}); err != nil {
			return err
		}
	}
	return v.readForm()
}

func (v *visit) open(at registry.Address) error {
	repo, err := v.Registry.Open(v.ctx, v.caller, at)
	if err != nil {
		return err
	}
	if role := v.route.Need.Role; repo.Role() < role {
		return v.caller.Refuse("this takes the %s role on %s", role, repo.Address())
	}
	if v.about, err = repo.Describe(v.ctx); err == nil {
		v.repo = repo
	}
	return err
}

func (v *visit) readForm() error {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, int64(v.Registry.Limits.Request.Bytes))
	if err := v.Registry.Limits.Request.Check(v.r.ContentLength); err != nil {
		return err
	}
	if err := v.r.ParseForm(); err != nil {
		return fault.Invalid.Because(err, "the form cannot be read, or is past the limit of %s", v.Registry.Limits.Request.Setting)
	}
	for _, values := range v.r.PostForm {
		if !names.Storable(strings.Join(values, " ")) {
			return fault.Invalid.Errorf("the form holds a NUL, or bytes that are not UTF-8")
		}
	}
	return nil
}
