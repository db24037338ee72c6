// Package maven speaks the protocol of Maven repositories, as Maven, Gradle,
// sbt and Ivy use it.
package maven

import (
	"errors"
	"net/http"
	"strings"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/registry"
)

const formatName = "maven"

// Format serves /{namespace}/maven/{repository}/.
var Format = registry.Format{
	Name:            formatName,
	FirstRepository: "maven",
	Routes:          []string{"GET /*", "PUT /*"},
	Identify:        identify,
	NameColons:      1,
	Pull:            pull,
	Describe:        describe,
	Handler: func(reg *registry.Registry, users *auth.Service) httpx.Handler {
		return func(w http.ResponseWriter, r *http.Request, path []string) {
			req := &request{w: w, r: r, reg: reg}
			if err := req.serve(users, path); err != nil {
				refuse(w, err)
			}
		}
	},
}

// refuse answers with a problem document, which Maven 3.9 prints. With a 404,
// that Maven would take one for a broken repository rather than an absent file,
// and fail builds that only probe for it.
func refuse(w http.ResponseWriter, err error) {
	if errors.Is(err, fault.NotFound) {
		http.Error(w, httpx.Refuse(w, err).Message, http.StatusNotFound)
		return
	}
	httpx.Problem(w, err)
}

// request is one call to a repository.
type request struct {
	w    http.ResponseWriter
	r    *http.Request
	reg  *registry.Registry
	repo *registry.Reader
}

func (req *request) serve(users *auth.Service, path []string) error {
	if len(path) < 3 {
		return fault.NotFound.Errorf("a Maven repository's address is /NAMESPACE/maven/REPOSITORY/")
	}
	caller, err := users.Authenticate(req.r)
	if err != nil {
		return err
	}
	address := registry.Address{Namespace: path[0], Repository: path[2], Format: formatName}
	if req.repo, err = req.reg.Open(req.r.Context(), caller, address); err != nil {
		return err
	}
	switch {
	case httpx.IsRead(req.r):
		return req.get(path[3:])
	case req.r.Method == http.MethodPut:
		return req.put(path[3:])
	default:
		req.w.Header().Set("Allow", "GET, HEAD, PUT")
		return fault.Unsupported.Errorf("a Maven repository takes GET, HEAD and PUT; versions are deleted through /api/v1")
	}
}

// get lets a final slash decide between a file and a folder only where the path could be both.
func (req *request) get(path []string) error {
	at, notFile := locate(path)
	if notFile == nil && !req.endsInSlash() {
		return req.read(at)
	}
	err := req.browse(path)
	if notFile == nil && errors.Is(err, fault.NotFound) {
		return req.read(at)
	}
	return err
}

func (req *request) endsInSlash() bool { return strings.HasSuffix(req.r.URL.Path, "/") }
