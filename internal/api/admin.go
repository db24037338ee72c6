package api

import (
	"context"
	"net/http"

	"github.com/larder-registry/larder/internal/accounting"
	"github.com/larder-registry/larder/internal/auth"
)

func (a *api) adminRoutes() {
	task(a, "drain", "Apply the counts that are still on their way",
		func(ctx context.Context, _ *nothing) (accounting.DrainReport, error) { return a.Ledger.Drain(ctx) })
	task(a, "reconcile", "Recount sizes and artifact counts, and repair any drift",
		func(ctx context.Context, _ *nothing) (accounting.ReconcileReport, error) {
			return a.Ledger.Reconcile(ctx)
		})
}

// task registers background work that an administrator can run now.
func task[In, Report any](a *api, name, summary string, run func(context.Context, *In) (Report, error)) {
	handle(a, operation(name, "POST /admin/"+name, http.StatusOK, summary),
		func(ctx context.Context, by *auth.Principal, in *In) (report Report, _ error) {
			if err := by.NeedAdministrator("run " + name); err != nil {
				return report, err
			}
			return run(ctx, in)
		})
}
