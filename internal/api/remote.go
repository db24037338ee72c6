package api

import (
	"context"
	"net/http"

	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/upstream"
)

// Purged is the answer to a purge.
type Purged struct {
	Repository string `json:"repository"`
}

// remoteRoutes are those about upstreams, and about how members and rules decide.
func (a *api) remoteRoutes() {
	handle(a, operation("test-upstream", "POST "+repositoryPath+"/test", http.StatusOK, "Contact a remote repository's upstream now"),
		opened(a, func(ctx context.Context, repo *registry.Reader, _ *InRepository) (upstream.Health, error) {
			return repo.TestUpstream(ctx)
		}))
	handle(a, operation("purge-upstream", "POST "+repositoryPath+"/purge", http.StatusOK, "Outdate the listings and misses that a remote repository remembers"),
		opened(a, func(ctx context.Context, repo *registry.Reader, _ *InRepository) (Purged, error) {
			return Purged{repo.Address().Repository}, repo.Purge(ctx)
		}))

	type block struct {
		InRepository
		Body registry.BlockEdit
	}
	handle(a, operation("update-blocked", "PATCH "+repositoryPath+"/blocked", http.StatusOK, "Add and remove blocked rules, and leave the others"),
		opened(a, func(ctx context.Context, repo *registry.Reader, in *block) (registry.Repository, error) {
			return repo.Configure(ctx, in.Body.Apply)
		}))

	type explain struct {
		InPackage
		Version string `query:"version" doc:"One version or tag of it."`
	}
	handle(a, operation("explain", "GET "+repositoryPath+"/explain", http.StatusOK, "Tell which member serves a package, or which rule hides it"),
		opened(a, func(ctx context.Context, repo *registry.Reader, in *explain) (registry.Explanation, error) {
			return repo.Explain(ctx, typed(in.Package), typed(in.Version))
		}))

	perform(a, operation("release-name", "POST "+repositoryPath+"/packages/release", http.StatusNoContent, "Let upstreams supply a name whose hosted versions are all deleted"),
		opened(a, func(ctx context.Context, repo *registry.Reader, in *InPackage) (nothing, error) {
			return nothing{}, repo.Edit(ctx, typed(in.Package), func(ctx context.Context, c *registry.Change) error { return c.Release(ctx) })
		}))
}
