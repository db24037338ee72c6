package api

import (
	"context"
	"net/http"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/registry"
)

// sceneRoutes are those that span all the repositories that the caller may read.
func (a *api) sceneRoutes() {
	type overview struct {
		Days int32 `query:"days" default:"30" doc:"How many days of downloads."`
	}
	handle(a, operation("get-overview", "GET /overview", http.StatusOK, "Sum up the repositories that you may read"),
		surveyed(a, func(ctx context.Context, scene *registry.Scene, in *overview) (registry.Overview, error) {
			return scene.Overview(ctx, in.Days)
		}))

	type list struct {
		paging.Request
		Sort registry.Order `query:"sort" doc:"name (the default), size, downloads or updated."`
	}
	handle(a, operation("list-all-repositories", "GET /repositories", http.StatusOK, "List the repositories that you may read, in all namespaces"),
		surveyed(a, func(_ context.Context, scene *registry.Scene, in *list) (paging.Page[registry.ListedRepository], error) {
			all, err := scene.Repositories(in.Sort)
			if err != nil {
				return paging.Page[registry.ListedRepository]{}, err
			}
			return paging.Slice(in.Request, all)
		}))

	type search struct {
		registry.Query
		paging.Request
	}
	handle(a, operation("search", "GET /search", http.StatusOK, "Find packages of any format, the best names first"),
		surveyed(a, func(ctx context.Context, scene *registry.Scene, in *search) (registry.Found, error) {
			return scene.Search(ctx, in.Query, in.Request)
		}))
}

// surveyed asks for credentials, or a client that forgot its token would take
// the public repositories for all there is.
func surveyed[In, Out any](a *api, run func(context.Context, *registry.Scene, *In) (Out, error)) func(context.Context, *auth.Principal, *In) (Out, error) {
	return func(ctx context.Context, caller *auth.Principal, in *In) (out Out, _ error) {
		if caller.IsAnonymous() {
			return out, auth.ErrSignIn
		}
		scene, err := a.Registry.Scene(ctx, caller)
		if err != nil {
			return out, err
		}
		return run(ctx, scene, in)
	}
}
