package api

import (
	"context"
	"net/http"

	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/paging"
)

func (a *api) auditRoutes() {
	type list struct {
		audit.Filter
		Namespace  string `query:"namespace" doc:"Only this namespace's entries, which its managers may read."`
		Repository string `query:"repository" doc:"Only this repository's entries, which its managers may read."`
	}
	handle(a, operation("list-audit", "GET /audit", http.StatusOK, "List who changed what, the newest first"),
		func(ctx context.Context, by *auth.Principal, in *list) (paging.Page[audit.Entry], error) {
			return a.Registry.Audit(ctx, by, in.Namespace, in.Repository, in.Filter)
		})
}
