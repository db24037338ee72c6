// Package oci speaks the OCI Distribution protocol, version 1.1.
//
// An image name is a package. A manifest is a version, named by its digest,
// with one file at manifests/DIGEST. A blob is a part at blobs/DIGEST. So the
// path of a file is also the end of its address in any registry.
package oci

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/registry"
)

const formatName = "oci"

// Format serves /v2/{namespace}/{repository}/{image}/.
var Format = registry.Format{
	Name:             formatName,
	Root:             "v2",
	FirstRepository:  "images",
	Routes:           routeNames(),
	Identify:         identify,
	TagsNameVersions: true,
	VersionPath:      versionPath,
	Pull:             pull,
	Describe:         describe,
	Handler: func(reg *registry.Registry, users *auth.Service) httpx.Handler {
		return func(w http.ResponseWriter, r *http.Request, path []string) {
			req := &request{w: w, r: r, reg: reg, users: users}
			if err := req.serve(path[1:]); err != nil {
				req.refuse(err)
			}
		}
	},
}

// resource is one kind of address below an image.
type resource struct {
	// suffix ends the path. A * is any one segment, passed on in request.ref.
	suffix []string
	// unknown and invalid are the codes of refusals that bring none of their own.
	unknown, invalid code
	methods          methods
}

type methods map[string]func(*request) error

// resources are matched from the end, since an image's name may hold any of their words.
var resources = []resource{
	{[]string{"manifests", "*"}, manifestUnknown, manifestInvalid, methods{
		http.MethodGet:    (*request).getManifest,
		http.MethodPut:    writing((*request).putManifest),
		http.MethodDelete: (*request).deleteManifest,
	}},
	{[]string{"blobs", "uploads"}, blobUploadUnknown, blobUploadInvalid, methods{
		http.MethodPost: writing((*request).beginUpload),
	}},
	{[]string{"blobs", "*"}, blobUnknown, digestInvalid, methods{
		http.MethodGet:    (*request).getBlob,
		http.MethodDelete: (*request).deleteBlob,
	}},
	{[]string{"blobs", "uploads", "*"}, blobUploadUnknown, blobUploadInvalid, methods{
		http.MethodGet:    uploading((*request).showUpload),
		http.MethodPatch:  uploading((*request).continueUpload),
		http.MethodPut:    uploading((*request).finishUpload),
		http.MethodDelete: uploading((*request).cancelUpload),
	}},
	{[]string{"tags", "list"}, nameUnknown, paginationInvalid, methods{http.MethodGet: (*request).tags}},
	{[]string{"referrers", "*"}, nameUnknown, digestInvalid, methods{http.MethodGet: (*request).referrers}},
}

// general holds the addresses that name no image.
var general = map[string]methods{
	"":         {http.MethodGet: (*request).ping},
	"_catalog": {http.MethodGet: (*request).catalogue},
	tokenRoute: {http.MethodGet: (*request).getToken, http.MethodPost: (*request).postToken},
}

func routeNames() (names []string) {
	byPath := maps.Clone(general)
	for _, res := range resources {
		byPath["*/"+strings.Join(res.suffix, "/")] = res.methods
	}
	for path, allowed := range byPath {
		for method := range allowed {
			names = append(names, method+" /"+path)
		}
	}
	return names
}

// match returns what precedes the resource's suffix in path.
func (res *resource) match(path []string) (name []string, ok bool) {
	end := len(path) - len(res.suffix)
	if end < 0 {
		return nil, false
	}
	for i, want := range res.suffix {
		if want != "*" && want != path[end+i] {
			return nil, false
		}
	}
	return path[:end], true
}

// request is one call to the registry.
type request struct {
	w     http.ResponseWriter
	r     *http.Request
	reg   *registry.Registry
	users *auth.Service

	// These are set on a call about an image.
	resource *resource
	image    image
	ref      string
	repo     *registry.Reader
	// pushes are the images for which the caller's ticket was asked with the push action.
	pushes []string
}

func (req *request) serve(path []string) error {
	req.takePushes()
	if len(path) <= 1 {
		if allowed := general[strings.Join(path, "/")]; allowed != nil {
			return req.dispatch(allowed)
		}
	}
	for i := range resources {
		if name, ok := resources[i].match(path); ok {
			req.resource, req.ref = &resources[i], path[len(path)-1]
			return req.serveImage(name)
		}
	}
	return unsupported.of(fault.NotFound.Errorf("this registry has no such OCI route"))
}

func (req *request) serveImage(name []string) (err error) {
	if req.image, err = parseImage(name); err != nil {
		return err
	}
	caller, err := req.users.Authenticate(req.r)
	if err != nil {
		return err
	}
	if req.repo, err = req.reg.Open(req.r.Context(), caller, req.image.address); err != nil {
		return nameUnknown.when(fault.NotFound, err)
	}
	if err := req.aimHead(); err != nil {
		return err
	}
	return req.dispatch(req.resource.methods)
}

func (req *request) dispatch(allowed methods) error {
	method := req.r.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	if handle := allowed[method]; handle != nil {
		return handle(req)
	}
	req.w.Header().Set("Allow", strings.Replace(strings.Join(slices.Sorted(maps.Keys(allowed)), ", "), "GET", "GET, HEAD", 1))
	return fault.Unsupported.Errorf("this address does not take %.20s", method)
}

// writing gives a handler a writer.
func writing(handle func(*request, *registry.Writer) error) func(*request) error {
	return func(req *request) error {
		writer, err := req.repo.Writer()
		if err != nil {
			return err
		}
		defer writer.Close(req.r.Context())
		return handle(req, writer)
	}
}

func (req *request) pkg() (*registry.Package, error) {
	return req.repo.Package(req.r.Context(), req.image.name)
}

// location returns the address of a path below the image. It has no host, so
// it holds behind any proxy.
func (req *request) location(path string) string { return "/v2/" + req.image.String() + "/" + path }

// done answers with a bare status, unless there is an error.
func (req *request) done(status int, err error) error {
	if err == nil {
		req.w.WriteHeader(status)
	}
	return err
}
