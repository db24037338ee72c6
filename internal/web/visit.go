package web

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/names"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/registry"
)

const (
	pageSize  = 50
	maxNotice = 600

	sessionCookie = "larder-session"
	noticeCookie  = "larder-notice"
	themeCookie   = "larder-theme"
)

// visit is one request for a page.
type visit struct {
	*site
	w      http.ResponseWriter
	r      *http.Request
	ctx    context.Context
	route  Route
	caller *auth.Principal

	// repo and about are set where the path names a repository.
	repo  *registry.Reader
	about registry.Repository
	// refusal is set while a page is drawn again after its action failed.
	refusal *fault.Error
}

// show answers with a page of the named template.
func show[T any](v *visit, template, title string, content T) error {
	var page bytes.Buffer
	err := v.pages()[template].Execute(&page, struct {
		frame
		Page T
	}{v.frame(title), content})
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if v.refusal != nil {
		v.w.WriteHeader(int(v.refusal.Kind))
	}
	_, _ = page.WriteTo(v.w) // Nobody is left to tell.
	return nil
}

// refuse never answers 401, whose challenge would open the browser's own dialog.
func (v *visit) refuse(err error) {
	if errors.Is(err, fault.Unauthenticated) {
		err = fault.Forbidden.Because(err, "%s", fault.Of(err).Message)
	}
	v.refusal = httpx.Refuse(v.w, err)
}

// fail answers with a page of its own, or sends a stranger to sign in.
func (v *visit) fail(err error) {
	if errors.Is(err, fault.Unauthenticated) && v.caller.IsAnonymous() {
		_ = v.redirect(v.link("/sign-in", "next", v.here()))
		return
	}
	v.refuse(err)
	title := map[fault.Kind]string{fault.NotFound: "Nothing here", fault.Forbidden: "Not allowed"}[v.refusal.Kind]
	if err := show(v, "failure", cmp.Or(title, "That did not work"), v.w.Header().Get("X-Request-Id")); err != nil {
		httpx.Problem(v.w, err)
	}
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	return nil
}

// done ends an action: unless it failed, the browser goes to a page that says what happened.
func (v *visit) done(err error, to, format string, args ...any) error {
	if err != nil {
		return err
	}
	v.setCookie(noticeCookie, url.QueryEscape(names.Excerpt(fmt.Sprintf(format, args...), maxNotice)), time.Now().Add(time.Minute))
	return v.redirect(to)
}

func (v *visit) takeNotice() string {
	notice, _ := url.QueryUnescape(v.cookie(noticeCookie))
	if notice != "" {
		v.setCookie(noticeCookie, "", time.Time{})
	}
	return notice
}

// path is that of the page, also during one of its actions.
func (v *visit) path() string { return strings.TrimSuffix(v.r.URL.EscapedPath(), v.route.suffix) }

// here is the page's address, with some of its parameters changed.
func (v *visit) here(changes ...string) string {
	return withQuery(v.root+v.path(), v.r.URL.Query(), changes)
}

// link returns the address of a page, with parameters given as name, value, name, value.
func (s *site) link(path string, parameters ...string) string {
	return withQuery(s.root+path, url.Values{}, parameters)
}

func (s *site) repoLink(namespace, repository, path string, parameters ...string) string {
	return s.link("/r/"+url.PathEscape(namespace)+"/"+url.PathEscape(repository)+path, parameters...)
}

// within is [site.link] below the repository.
func (v *visit) within(path string, parameters ...string) string {
	at := v.repo.Address()
	return v.repoLink(at.Namespace, at.Repository, path, parameters...)
}

func withQuery(path string, query url.Values, changes []string) string {
	for i := 0; i < len(changes); i += 2 {
		if query.Set(changes[i], changes[i+1]); changes[i+1] == "" {
			query.Del(changes[i])
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

func (v *visit) page() paging.Request {
	return paging.Request{Limit: pageSize, Cursor: v.r.URL.Query().Get("cursor")}
}

func (v *visit) secure() bool { return strings.HasPrefix(v.Registry.BaseURL(v.r), "https:") }

// cookieName has the prefix, where it can, that keeps sibling hosts from setting the cookie.
func (v *visit) cookieName(name string) string {
	if v.secure() {
		return "__Host-" + name
	}
	return name
}

func (v *visit) cookie(name string) string {
	if cookie, err := v.r.Cookie(v.cookieName(name)); err == nil {
		return cookie.Value
	}
	return ""
}

// setCookie deletes one whose value is empty.
func (v *visit) setCookie(name, value string, until time.Time) {
	cookie := &http.Cookie{
		Name: v.cookieName(name), Value: value, Path: v.root, MaxAge: -1, HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: v.secure(),
	}
	if cookie.Secure {
		cookie.Path = "/" // The prefix demands it.
	}
	if value != "" {
		cookie.MaxAge = max(int(time.Until(until).Seconds()), 1)
	}
	http.SetCookie(v.w, cookie)
}
