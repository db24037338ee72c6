package web

import (
	"fmt"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/lifecycle"
	"github.com/larder-registry/larder/internal/units"
)

// outcome is a task's report in words.
type outcome struct {
	Summary  string
	Problems []string
}

func (v *visit) maintenance() error { return show(v, "maintenance", "Maintenance", outcome{}) }

// runTask relies on its route, as the API does: these services know no callers.
func (v *visit) runTask() error {
	run, known := map[string]func() (outcome, error){
		"retention-preview": func() (outcome, error) { return v.retainAll(true) },
		"retention":         func() (outcome, error) { return v.retainAll(false) },
		"gc-preview":        func() (outcome, error) { return v.collect(true) },
		"gc":                func() (outcome, error) { return v.collect(false) },
		"verify":            v.verify,
		"reconcile":         v.reconcile,
	}[v.text("task")]
	if !known {
		return fault.Invalid.Errorf("there is no task %.40q", v.text("task"))
	}
	result, err := run()
	if err != nil {
		return err
	}
	result.Problems = result.Problems[:min(len(result.Problems), maxReported)]
	return show(v, "maintenance", "Maintenance", result)
}

func tense(dryRun bool) string {
	if dryRun {
		return "would remove"
	}
	return "removed"
}

func (v *visit) retainAll(dryRun bool) (outcome, error) {
	r, err := v.Lifecycle.Retain(v.ctx, dryRun)
	return outcome{fmt.Sprintf("Retention %s %s, with %s.", tense(dryRun), plural(r.Versions, "version"), units.Bytes(r.FreedBytes)), r.Problems.Problems}, err
}

func (v *visit) collect(dryRun bool) (outcome, error) {
	r, err := v.Lifecycle.Collect(v.ctx, lifecycle.CollectOptions{DryRun: dryRun})
	result := outcome{fmt.Sprintf("Collection %s %s from the trash, %s and %s, with %s.", tense(dryRun),
		plural(r.Versions, "version"), plural(r.Uploads+r.Parts, "unfinished upload"), plural(r.Blobs+r.Orphans, "unused object"), units.Bytes(r.FreedBytes)), r.Problems.Problems}
	if r.Refusal != "" {
		result.Problems = append(result.Problems, r.Refusal)
	}
	if r.HeldByBackup {
		result.Problems = append(result.Problems, "A backup is running, so the objects are left to the next run.")
	}
	return result, err
}

func (v *visit) verify() (outcome, error) {
	r, err := v.Lifecycle.Verify(v.ctx, lifecycle.VerifyOptions{})
	result := outcome{Summary: fmt.Sprintf("Hashed %s, with %s, and found %s.", plural(r.Blobs, "blob"), units.Bytes(r.Bytes), plural(int64(len(r.Problems)), "damaged file"))}
	for _, d := range r.Problems {
		result.Problems = append(result.Problems, fmt.Sprintf("%s/%s: %s of %s: %s", d.Namespace, d.Repository, d.Path, d.Package, d.Problem))
	}
	return result, err
}

func (v *visit) reconcile() (outcome, error) {
	r, err := v.Ledger.Reconcile(v.ctx)
	result := outcome{Summary: fmt.Sprintf("Recounted every namespace and repository, and repaired %s.", plural(int64(len(r.Drift)), "figure"))}
	for _, d := range r.Drift {
		result.Problems = append(result.Problems, fmt.Sprintf("%s: %s was %d, and is %d", d.Scope, d.Column, d.Stored, d.Counted))
	}
	return result, err
}
