// Package npm speaks the npm registry's protocol.
package npm

import (
	"net/http"
	"strings"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/registry"
)

const formatName = "npm"

// Format serves /{namespace}/npm/{repository}/.
var Format = registry.Format{
	Name:            formatName,
	FirstRepository: "npm",
	SecretAfter:     "/-/user/token/",
	Routes:          routeNames(),
	Identify:        identify,
	Predecessor:     predecessor,
	Pull:            pull,
	Describe:        describe,
	Handler: func(reg *registry.Registry, users *auth.Service) httpx.Handler {
		return func(w http.ResponseWriter, r *http.Request, path []string) {
			req := &request{w: w, r: r, reg: reg, users: users}
			if err := req.serve(path); err != nil {
				refusal := httpx.Refuse(w, err)
				httpx.JSON(w, int(refusal.Kind), map[string]string{"error": refusal.Message}) // npm prints only this key.
			}
		}
	},
}

// route matches a path inside a repository. Each * is one segment, or two when
// the first is a scope, and is passed on in request.args.
type route struct {
	method  string
	pattern []string
	handle  func(*request) error
	// ungated routes bring their own credential.
	ungated bool
}

func on(method, pattern string, handle func(*request) error) route {
	return route{method: method, pattern: httpx.Segments(pattern), handle: handle}
}

func ungated(r route) route {
	r.ungated = true
	return r
}

var routes = []route{
	on(http.MethodGet, "*", (*request).packument),
	on(http.MethodGet, "*/-/*", (*request).tarball),
	on(http.MethodGet, "*/*", (*request).version),
	on(http.MethodPut, "*", (*request).publishOrDeprecate),
	on(http.MethodPut, "*/-rev/*", (*request).unpublishOmitted),
	on(http.MethodDelete, "*/-rev/*", (*request).unpublishAll),
	on(http.MethodDelete, "*/-/*/-rev/*", (*request).unpublishTarball),

	on(http.MethodGet, "-/package/*/dist-tags", (*request).tags),
	on(http.MethodPut, "-/package/*/dist-tags/*", (*request).setTag),
	on(http.MethodPost, "-/package/*/dist-tags/*", (*request).setTag),
	on(http.MethodDelete, "-/package/*/dist-tags/*", (*request).deleteTag),

	on(http.MethodGet, "-/npm/v1/attestations/*", (*request).attestations),
	on(http.MethodGet, "-/v1/search", (*request).search),
	on(http.MethodPost, "-/npm/v1/security/advisories/bulk", (*request).audit),
	on(http.MethodPost, "-/npm/v1/security/audits/quick", (*request).audit),
	on(http.MethodPost, "-/npm/v1/security/audits", (*request).audit),

	on(http.MethodGet, "", (*request).ping),
	on(http.MethodGet, "-/ping", (*request).ping),
	on(http.MethodGet, "-/whoami", (*request).whoami),
	ungated(on(http.MethodPost, "-/v1/login", (*request).browserLogin)),
	ungated(on(http.MethodGet, "-/v1/done/*", (*request).awaitLogin)),
	ungated(on(http.MethodPut, "-/user/*", (*request).login)),
	ungated(on(http.MethodDelete, "-/user/token/*", (*request).logout)),
}

func routeNames() (names []string) {
	for _, rt := range routes {
		names = append(names, rt.method+" /"+strings.Join(rt.pattern, "/"))
	}
	return names
}

func (rt *route) match(path, args []string) ([]string, bool) {
	for _, want := range rt.pattern {
		switch {
		case len(path) == 0, want != "*" && want != path[0]:
			return nil, false
		case want == "*" && path[0] == "-" && len(path) > 1 && path[1] != "-": // Else it is the package of that name.
			return nil, false
		case want == "*" && strings.HasPrefix(path[0], "@") && len(path) > 1:
			args, path = append(args, path[0]+"/"+path[1]), path[1:]
		case want == "*":
			args = append(args, path[0])
		}
		path = path[1:]
	}
	return args, len(path) == 0
}

// request is one call to a repository.
type request struct {
	w     http.ResponseWriter
	r     *http.Request
	reg   *registry.Registry
	users *auth.Service

	address    registry.Address
	repo       *registry.Reader // Nil on an ungated route.
	path, args []string         // The path inside the repository, and its wildcards.
}

func (req *request) serve(path []string) error {
	if len(path) < 3 {
		return fault.NotFound.Errorf("an npm repository's address is /NAMESPACE/npm/REPOSITORY/")
	}
	req.address = registry.Address{Namespace: path[0], Repository: path[2], Format: formatName}
	req.path = path[3:]
	rt := req.route(req.path)
	if !rt.ungated {
		caller, err := req.users.Authenticate(req.r)
		if err != nil {
			return err
		}
		if req.repo, err = req.reg.Open(req.r.Context(), caller, req.address); err != nil {
			return err
		}
	}
	return rt.handle(req)
}

func (req *request) route(path []string) route {
	method := req.r.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	room := make([]string, 0, 3)
	for i := range routes {
		if rt := &routes[i]; rt.method == method {
			if args, ok := rt.match(path, room); ok {
				req.args = args
				return *rt
			}
		}
	}
	return route{handle: func(*request) error {
		return fault.NotFound.Errorf("this registry has no such npm route")
	}}
}

// name returns the package that the path names.
func (req *request) name() string { return req.args[0] }

func (req *request) pkg() (*registry.Package, error) {
	return req.repo.Package(req.r.Context(), req.name())
}

// baseURL returns the repository's address, with a final slash.
func (req *request) baseURL() string {
	at := req.repo.Address()
	return req.reg.BaseURL(req.r) + "/" + at.Namespace + "/npm/" + at.Repository + "/"
}

// done answers a write. Yarn 1 reads "ok", and takes anything else as a failure.
func (req *request) done(status int, err error) error {
	if err == nil {
		httpx.JSON(req.w, status, map[string]bool{"ok": true, "success": true})
	}
	return err
}

func (req *request) ping() error {
	httpx.JSON(req.w, http.StatusOK, struct{}{})
	return nil
}
