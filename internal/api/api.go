// Package api is the management API. It maps routes to the services, which
// hold every rule and permission check.
package api

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/larder-registry/larder/internal/accounting"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/lifecycle"
	"github.com/larder-registry/larder/internal/registry"
)

// Prefix begins every path of the API.
const Prefix = "/api/v1"

// maxEntries bounds a list in a body, since each entry may earn an error of its own.
const maxEntries = 2000

// Services are what the API stands on.
type Services struct {
	Registry  *registry.Registry
	Auth      *auth.Service
	Ledger    *accounting.Ledger
	Lifecycle *lifecycle.Service
}

type api struct {
	Services
	huma huma.API
}

// call is what an operation needs of its request beyond its input.
type call struct {
	w      http.ResponseWriter
	r      *http.Request
	caller *auth.Principal
}

type callKey struct{}

// Handler returns the API's routes.
func Handler(services Services) httpx.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		httpx.Problem(w, fault.NotFound.Errorf("the API has no such %s route; %s/openapi.json lists them all", r.Method, Prefix))
	})
	a := &api{services, humago.NewWithPrefix(mux, Prefix, config())}
	a.namespaceRoutes()
	a.repositoryRoutes()
	a.packageRoutes()
	a.remoteRoutes()
	a.userRoutes()
	a.grantRoutes()
	a.tokenRoutes()
	a.adminRoutes()
	a.trashRoutes()
	a.upkeepRoutes()
	a.auditRoutes()
	a.sceneRoutes()

	return func(w http.ResponseWriter, r *http.Request, path []string) {
		r, err := a.admit(w, r, path)
		if err != nil {
			httpx.Problem(w, err)
			return
		}
		mux.ServeHTTP(w, r)
	}
}

func config() huma.Config {
	config := huma.DefaultConfig("Larder", "1")
	// The documentation page would load scripts from another host.
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
	config.Transformers = []huma.Transformer{withoutValues}
	config.Servers = []*huma.Server{{URL: Prefix}}
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{
		"token": {Type: "http", Scheme: "bearer"},
		"basic": {Type: "http", Scheme: "basic", Description: "A token under any user name, or a user's password."},
	}
	config.Security = []map[string][]string{{"token": {}}, {"basic": {}}}
	return config
}

// withoutValues keeps a refusal from repeating the body, with any password in it.
func withoutValues(_ huma.Context, _ string, answer any) (any, error) {
	if problem, ok := answer.(*huma.ErrorModel); ok {
		for _, detail := range problem.Errors {
			detail.Value = nil
		}
	}
	return answer, nil
}

// admit authenticates r, and returns it with a clean path and a plain JSON body.
func (a *api) admit(w http.ResponseWriter, r *http.Request, path []string) (*http.Request, error) {
	caller, err := a.Auth.Authenticate(r)
	if err == nil {
		err = caller.NeedCredential()
	}
	if err != nil {
		return nil, err
	}
	if caller.IsAnonymous() && !httpx.IsRead(r) {
		return nil, auth.ErrSignIn
	}
	body, err := io.ReadAll(transform.NewReader(a.Registry.Limits.Request.Reader(r.Body), unicode.BOMOverride(transform.Nop)))
	if err == nil {
		err = httpx.CheckEntries(body, maxEntries)
	}
	if err != nil {
		return nil, err
	}
	r = r.Clone(context.WithValue(r.Context(), callKey{}, call{w, r, caller}))
	r.URL.Path, r.URL.RawPath = "/"+strings.Join(path, "/"), ""
	r.Body = io.NopCloser(bytes.NewReader(body))
	r.Header.Set("Content-Type", "application/json") // curl calls any body a form.
	return r, nil
}

// baseURL returns the server's address as the caller should use it.
func (a *api) baseURL(ctx context.Context) string {
	c, _ := ctx.Value(callKey{}).(call)
	return a.Registry.BaseURL(c.r)
}

// answer is the output of an operation that has a body.
type answer[T any] struct{ Body T }

// nothing is the input or result of an operation that has none.
type nothing struct{}

// operation builds the description of a route from "METHOD /path" and its summary.
func operation(id, route string, status int, summary string) huma.Operation {
	method, path, _ := strings.Cut(route, " ")
	return huma.Operation{
		OperationID: id, Method: method, Path: path, DefaultStatus: status, Summary: summary,
		MaxBodyBytes: -1, BodyReadTimeout: -1, // admit has read the body.
		// A misspelt filter or dry_run must not make a deletion wider than was meant.
		RejectUnknownQueryParameters: method != http.MethodGet,
	}
}

// handle registers an operation that answers with a document.
func handle[In, Out any](a *api, op huma.Operation, run func(context.Context, *auth.Principal, *In) (Out, error)) {
	register(a, op, func(ctx context.Context, caller *auth.Principal, in *In) (*answer[Out], error) {
		out, err := run(ctx, caller, in)
		return &answer[Out]{out}, err
	})
}

// perform registers an operation that answers without a body.
func perform[In any](a *api, op huma.Operation, run func(context.Context, *auth.Principal, *In) (nothing, error)) {
	register(a, op, func(ctx context.Context, caller *auth.Principal, in *In) (*nothing, error) {
		out, err := run(ctx, caller, in)
		return &out, err
	})
}

func register[In, Out any](a *api, op huma.Operation, run func(context.Context, *auth.Principal, *In) (*Out, error)) {
	huma.Register(a.huma, op, func(ctx context.Context, in *In) (*Out, error) {
		c, _ := ctx.Value(callKey{}).(call)
		out, err := run(ctx, c.caller, in)
		if err != nil {
			refusal := httpx.Refuse(c.w, err)
			return nil, huma.NewError(int(refusal.Kind), refusal.Message)
		}
		return out, nil
	})
}
