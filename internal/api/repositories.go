package api

import (
	"context"
	"net/http"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/registry"
)

const (
	namespacePath  = "/namespaces/{namespace}"
	repositoryPath = namespacePath + "/repositories/{repository}"
)

// InNamespace is the input of a route below a namespace.
type InNamespace struct {
	Namespace string `path:"namespace"`
}

// InRepository is the input of a route below a repository.
type InRepository struct {
	InNamespace
	Repository string `path:"repository"`
}

func (in InRepository) address() registry.Address {
	return registry.Address{Namespace: in.Namespace, Repository: in.Repository}
}

type addressed interface{ address() registry.Address }

// opened passes the repository that an operation names through the gate.
func opened[In addressed, Out any](a *api, run func(context.Context, *registry.Reader, *In) (Out, error)) func(context.Context, *auth.Principal, *In) (Out, error) {
	return func(ctx context.Context, caller *auth.Principal, in *In) (out Out, _ error) {
		repo, err := a.Registry.Open(ctx, caller, (*in).address())
		if err != nil {
			return out, err
		}
		return run(ctx, repo, in)
	}
}

func (a *api) namespaceRoutes() {
	handle(a, operation("create-namespace", "POST /namespaces", http.StatusCreated, "Create a namespace"),
		func(ctx context.Context, by *auth.Principal, in *struct{ Body registry.Namespace }) (registry.Namespace, error) {
			return a.Registry.CreateNamespace(ctx, by, in.Body)
		})
	handle(a, operation("list-namespaces", "GET /namespaces", http.StatusOK, "List the namespaces in which you have a role"),
		func(ctx context.Context, by *auth.Principal, page *paging.Request) (paging.Page[registry.Namespace], error) {
			return a.Registry.Namespaces(ctx, by, *page)
		})
	handle(a, operation("get-namespace", "GET "+namespacePath, http.StatusOK, "Show a namespace"),
		func(ctx context.Context, by *auth.Principal, in *InNamespace) (registry.Namespace, error) {
			return a.Registry.Namespace(ctx, by, in.Namespace)
		})

	type update struct {
		InNamespace
		Body patch[registry.Namespace]
	}
	handle(a, operation("update-namespace", "PATCH "+namespacePath, http.StatusOK, "Change a namespace's quota"),
		func(ctx context.Context, by *auth.Principal, in *update) (registry.Namespace, error) {
			return a.Registry.UpdateNamespace(ctx, by, in.Namespace, in.Body.apply)
		})
}

func (a *api) repositoryRoutes() {
	type create struct {
		InNamespace
		Body registry.Repository
	}
	handle(a, operation("create-repository", "POST "+namespacePath+"/repositories", http.StatusCreated, "Create a repository"),
		func(ctx context.Context, by *auth.Principal, in *create) (registry.Repository, error) {
			return a.Registry.CreateRepository(ctx, by, in.Namespace, in.Body)
		})

	type list struct {
		InNamespace
		paging.Request
		Deleted bool `query:"deleted" doc:"List those in the trash instead."`
	}
	handle(a, operation("list-repositories", "GET "+namespacePath+"/repositories", http.StatusOK, "List the repositories that you may read"),
		func(ctx context.Context, by *auth.Principal, in *list) (paging.Page[registry.Repository], error) {
			return a.Registry.Repositories(ctx, by, in.Namespace, in.Deleted, in.Request)
		})

	handle(a, operation("get-repository", "GET "+repositoryPath, http.StatusOK, "Show a repository"),
		opened(a, func(ctx context.Context, repo *registry.Reader, _ *InRepository) (registry.Repository, error) {
			return repo.Describe(ctx)
		}))

	type update struct {
		InRepository
		Body patch[registry.Repository]
	}
	handle(a, operation("update-repository", "PATCH "+repositoryPath, http.StatusOK, "Change the settings that the body names"),
		opened(a, func(ctx context.Context, repo *registry.Reader, in *update) (registry.Repository, error) {
			return repo.Configure(ctx, in.Body.apply)
		}))

	perform(a, operation("delete-repository", "DELETE "+repositoryPath, http.StatusNoContent, "Put a repository in the trash"),
		opened(a, func(ctx context.Context, repo *registry.Reader, _ *InRepository) (nothing, error) {
			return nothing{}, repo.Delete(ctx)
		}))
	handle(a, operation("restore-repository", "POST "+repositoryPath+"/restore", http.StatusOK, "Take a repository out of the trash"),
		func(ctx context.Context, by *auth.Principal, in *InRepository) (registry.Repository, error) {
			return a.Registry.RestoreRepository(ctx, by, in.address())
		})
}
