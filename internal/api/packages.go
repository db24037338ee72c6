package api

import (
	"context"
	"net/http"
	"strings"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/registry"
)

// InPackage is the input of a route about one package.
type InPackage struct {
	InRepository
	Package string `query:"package" required:"true"`
}

// InVersion is the input of a route about one version.
type InVersion struct {
	InPackage
	Version string `query:"version" required:"true"`
}

// RestoredVersion names a version that is back from the trash.
type RestoredVersion struct {
	Package string `json:"package"`
	Version string `json:"version"`
}

func (a *api) packageRoutes() {
	type packages struct {
		InRepository
		paging.Request
		Sort registry.Order `query:"sort" doc:"name (the default), updated, or downloads, which leaves out those without any."`
	}
	handle(a, operation("list-packages", "GET "+repositoryPath+"/packages", http.StatusOK, "List packages"),
		opened(a, func(ctx context.Context, repo *registry.Reader, in *packages) (paging.Page[registry.PackageSummary], error) {
			return repo.Packages(ctx, in.Sort, in.Request)
		}))

	type versions struct {
		InPackage
		paging.Request
	}
	handle(a, operation("list-versions", "GET "+repositoryPath+"/versions", http.StatusOK, "List a package's versions, the last published first"),
		opened(a, func(ctx context.Context, repo *registry.Reader, in *versions) (paging.Page[registry.VersionSummary], error) {
			return repo.Versions(ctx, typed(in.Package), in.Request)
		}))

	type version struct {
		InPackage
		Version string `query:"version" doc:"A version or a tag; by default the latest."`
	}
	handle(a, operation("get-version", "GET "+repositoryPath+"/version", http.StatusOK, "Show a version's files, dependencies, platforms and README"),
		func(ctx context.Context, by *auth.Principal, in *version) (registry.VersionDetails, error) {
			repo, err := a.Registry.Open(ctx, by, in.address())
			if err != nil {
				return registry.VersionDetails{}, err
			}
			return repo.Inspect(ctx, a.baseURL(ctx), typed(in.Package), typed(in.Version))
		})

	perform(a, operation("delete-version", "DELETE "+repositoryPath+"/versions", http.StatusNoContent, "Put a version in the trash, or evict it from a cache"),
		opened(a, func(ctx context.Context, repo *registry.Reader, in *InVersion) (nothing, error) {
			return nothing{}, in.edit(ctx, repo, (*registry.Change).Trash)
		}))
	handle(a, operation("restore-version", "POST "+repositoryPath+"/versions/restore", http.StatusOK, "Take a version out of the trash"),
		opened(a, func(ctx context.Context, repo *registry.Reader, in *InVersion) (RestoredVersion, error) {
			return RestoredVersion{in.Package, in.Version}, in.edit(ctx, repo, (*registry.Change).Restore)
		}))

	type downloads struct {
		InRepository
		paging.Request
		Package string `query:"package" doc:"Only this package's."`
		Version string `query:"version" doc:"With package: only this version's."`
	}
	handle(a, operation("list-downloads", "GET "+repositoryPath+"/downloads", http.StatusOK, "List downloads by day, oldest first"),
		opened(a, func(ctx context.Context, repo *registry.Reader, in *downloads) (paging.Page[registry.DailyDownloads], error) {
			return repo.Downloads(ctx, typed(in.Package), typed(in.Version), in.Request)
		}))
}

func (in *InVersion) edit(ctx context.Context, repo *registry.Reader, apply func(*registry.Change, context.Context, string) error) error {
	return repo.Remove(ctx, typed(in.Package), func(ctx context.Context, c *registry.Change) error {
		return apply(c, ctx, typed(in.Version))
	})
}

// typed trims a name from the query. It makes a copy, since a cache may keep the name and must not keep the query.
func typed(name string) string { return strings.Clone(strings.TrimSpace(name)) }
