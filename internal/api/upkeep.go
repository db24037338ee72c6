package api

import (
	"context"
	"net/http"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/lifecycle"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/registry"
)

// DryRun is the input of a task that can be tried out.
type DryRun struct {
	DryRun bool `query:"dry_run" doc:"Report what would go, and change nothing."`
}

// RestoredPackage names the versions that are back from the trash.
type RestoredPackage struct {
	Package  string   `json:"package"`
	Versions []string `json:"versions"`
}

func (a *api) trashRoutes() {
	perform(a, operation("delete-package", "DELETE "+repositoryPath+"/packages", http.StatusNoContent, "Put all of a package's versions in the trash"),
		opened(a, func(ctx context.Context, repo *registry.Reader, in *InPackage) (nothing, error) {
			return nothing{}, repo.Remove(ctx, typed(in.Package), func(ctx context.Context, c *registry.Change) error { return c.TrashPackage(ctx) })
		}))
	handle(a, operation("restore-package", "POST "+repositoryPath+"/packages/restore", http.StatusOK, "Undo a package's last deletion"),
		opened(a, func(ctx context.Context, repo *registry.Reader, in *InPackage) (RestoredPackage, error) {
			restored := RestoredPackage{Package: typed(in.Package)}
			err := repo.Edit(ctx, restored.Package, func(ctx context.Context, c *registry.Change) (err error) {
				restored.Versions, err = c.RestorePackage(ctx)
				return err
			})
			return restored, err
		}))

	type list struct {
		InRepository
		paging.Request
	}
	type trash struct {
		InRepository
		paging.Request
		Package string `query:"package" doc:"Only this package's."`
	}
	handle(a, operation("list-trash", "GET "+repositoryPath+"/trash", http.StatusOK, "List the versions that can be restored, the last deleted first"),
		opened(a, func(ctx context.Context, repo *registry.Reader, in *trash) (paging.Page[registry.TrashedVersion], error) {
			return repo.Trashed(ctx, typed(in.Package), in.Request)
		}))
	handle(a, operation("empty-trash", "DELETE "+repositoryPath+"/trash", http.StatusOK, "Purge the trash now, for good"),
		opened(a, func(ctx context.Context, repo *registry.Reader, _ *InRepository) (lifecycle.PurgeReport, error) {
			return a.Lifecycle.EmptyTrash(ctx, repo)
		}))
	handle(a, operation("list-pending", "GET "+repositoryPath+"/pending", http.StatusOK, "List uploaded layers whose manifest has not come"),
		opened(a, func(ctx context.Context, repo *registry.Reader, in *list) (paging.Page[registry.PendingPart], error) {
			return repo.PendingParts(ctx, in.Request)
		}))
}

func (a *api) upkeepRoutes() {
	type retain struct {
		InRepository
		DryRun
	}
	handle(a, operation("run-retention", "POST "+repositoryPath+"/retention", http.StatusOK, "Apply this repository's retention rules now"),
		opened(a, func(ctx context.Context, repo *registry.Reader, in *retain) (lifecycle.RetentionReport, error) {
			return a.Lifecycle.RetainIn(ctx, repo, in.DryRun.DryRun)
		}))
	task(a, "retention", "Apply all retention rules, and evict from the caches",
		func(ctx context.Context, in *DryRun) (lifecycle.RetentionReport, error) {
			return a.Lifecycle.Retain(ctx, in.DryRun)
		})
	task(a, "gc", "Purge the trash that is due, and free unused bytes",
		func(ctx context.Context, in *lifecycle.CollectOptions) (lifecycle.CollectReport, error) {
			return a.Lifecycle.Collect(ctx, *in)
		})
	task(a, "verify", "Hash what is stored, and list the files that are missing or damaged",
		func(ctx context.Context, in *lifecycle.VerifyOptions) (lifecycle.VerifyReport, error) {
			return a.Lifecycle.Verify(ctx, *in)
		})
	handle(a, operation("accept-store", "POST /admin/accept-store", http.StatusOK, "Let collection run again after a deliberate restore"),
		func(ctx context.Context, by *auth.Principal, _ *nothing) (lifecycle.AcceptReport, error) {
			return a.Lifecycle.AcceptStore(ctx, by)
		})
}
