package web

import (
	"net/http"
	"slices"
	"strings"

	"github.com/larder-registry/larder/internal/auth"
)

// Route is one page, or one thing that can be done on it.
type Route struct {
	// Path is a pattern of [http.ServeMux], below /ui.
	Method, Path string
	Need         Need

	handle func(*visit) error
	// redraw shows an action's page again, with the refusal and what was typed.
	redraw func(*visit) error
	// suffix is what an action's path adds to its page's.
	suffix string
}

// Need is what a route asks before its handler runs, so that nobody is shown a
// form that is not for them. The services may ask more.
type Need struct {
	SignedIn, Administrator bool
	// Role is needed on the repository in the path. Everyone is a viewer of a public one.
	Role auth.Role
}

var (
	anyone        = Need{}
	signedIn      = Need{SignedIn: true}
	administrator = Need{SignedIn: true, Administrator: true}
	viewer        = Need{Role: auth.Viewer}
	manager       = Need{SignedIn: true, Role: auth.Manager}
	admin         = Need{SignedIn: true, Role: auth.Admin}
)

const (
	assetPath = "/static/{name}"
	inRepo    = "/r/{namespace}/{repository}"
)

// Routes lists them all.
var Routes = slices.Concat(
	page(assetPath, anyone, (*visit).asset),
	page("/", anyone, (*visit).overview,
		action("sign-out", anyone, (*visit).signOut),
		action("theme", anyone, (*visit).chooseTheme)),
	page("/downloads.csv", anyone, (*visit).exportOverview),
	page("/search", anyone, (*visit).search),

	page("/sign-in", anyone, (*visit).signInForm, action("", anyone, (*visit).signIn)),
	page(belowRoot(auth.LinkPath), anyone, (*visit).welcome, action("", anyone, (*visit).useLink)),
	page(belowRoot(auth.LoginPath), signedIn, (*visit).loginRequest, action("", signedIn, (*visit).answerLogin)),

	page("/repositories", anyone, (*visit).repositories),
	page("/repositories/new", signedIn, (*visit).newRepository, action("", signedIn, (*visit).createRepository)),
	page(inRepo, viewer, (*visit).repository,
		action("/test", manager, (*visit).testUpstream),
		action("/purge", manager, (*visit).purgeUpstream)),
	page(inRepo+"/package", viewer, (*visit).pkg,
		action("/delete", manager, (*visit).deleteContent),
		action("/block", manager, (*visit).block)),
	page(inRepo+"/file", viewer, (*visit).file),
	page(inRepo+"/downloads.csv", viewer, (*visit).exportDays),
	page(inRepo+"/packages.csv", viewer, (*visit).exportPackages),
	page(inRepo+"/versions.csv", viewer, (*visit).exportVersions),
	page(inRepo+"/setup", viewer, (*visit).setup, action("", Need{SignedIn: true, Role: auth.Viewer}, (*visit).setupWithToken)),
	page(inRepo+"/settings", manager, (*visit).settings,
		action("", manager, (*visit).saveSettings),
		action("/delete", admin, (*visit).deleteRepository)),
	page(inRepo+"/rules", manager, (*visit).rules, action("", manager, (*visit).saveRules)),
	page(inRepo+"/retention", manager, (*visit).retention,
		action("", manager, (*visit).saveRetention),
		action("/preview", manager, (*visit).previewRetention),
		action("/run", manager, (*visit).runRetention)),
	page(inRepo+"/trash", manager, (*visit).trash,
		action("/restore", manager, (*visit).restoreContent),
		action("/empty", admin, (*visit).emptyTrash)),
	page(inRepo+"/access", manager, (*visit).repositoryAccess,
		action("/grant", manager, (*visit).grant),
		action("/revoke", manager, (*visit).deleteGrant)),
	page(inRepo+"/audit", manager, (*visit).audit),

	page("/namespaces", signedIn, (*visit).namespaces, action("", administrator, (*visit).createNamespace)),
	page("/namespaces/{namespace}", signedIn, (*visit).namespace,
		action("/quota", administrator, (*visit).setQuota),
		action("/grant", signedIn, (*visit).grant),
		action("/revoke", signedIn, (*visit).deleteGrant),
		action("/restore", signedIn, (*visit).restoreRepository)),
	page("/namespaces/{namespace}/audit", signedIn, (*visit).audit),

	page("/account", signedIn, (*visit).user, action("/password", signedIn, (*visit).setPassword)),
	page("/tokens", signedIn, (*visit).tokens,
		action("", signedIn, (*visit).createToken),
		action("/revoke", signedIn, (*visit).revokeToken)),
	page("/users", administrator, (*visit).users, action("", administrator, (*visit).createUser)),
	page("/users/{user}", administrator, (*visit).user,
		action("", administrator, (*visit).saveUser),
		action("/password", administrator, (*visit).setPassword),
		action("/link", administrator, (*visit).createLink),
		action("/delete", administrator, (*visit).deleteUser)),
	page("/audit", administrator, (*visit).audit),
	page("/maintenance", administrator, (*visit).maintenance, action("", administrator, (*visit).runTask)),
)

// Patterns returns each route as "METHOD pattern".
func Patterns() []string {
	patterns := []string{"GET /"}
	for _, route := range Routes {
		patterns = append(patterns, route.Method+" /"+Root+route.Path)
	}
	return patterns
}

func belowRoot(path string) string { return strings.TrimPrefix(path, "/"+Root) }

func page(path string, need Need, show func(*visit) error, actions ...Route) []Route {
	for i := range actions {
		actions[i].Path, actions[i].redraw = path+actions[i].suffix, show
	}
	return append([]Route{{Method: http.MethodGet, Path: path, Need: need, handle: show}}, actions...)
}

func action(suffix string, need Need, do func(*visit) error) Route {
	return Route{Method: http.MethodPost, Need: need, handle: do, suffix: suffix}
}
