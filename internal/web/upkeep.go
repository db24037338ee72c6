package web

import (
	"cmp"
	"context"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/lifecycle"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/registry"
)

// maxReported is how many of a report's items a page lists.
const maxReported = 200

func (v *visit) rules() error {
	var explained *registry.Explanation
	if name := v.text("explain"); name != "" {
		explanation, err := v.repo.Explain(v.ctx, name, "")
		if err != nil {
			return err
		}
		explained = &explanation
	}
	return show(v, "rules", "Rules", explained)
}

func (v *visit) saveRules() error {
	return v.configure(func(repo *registry.Repository) error {
		repo.Blocked, repo.ImmutableTags = v.lines("blocked"), v.lines("immutable_tags")
		return nil
	}, "Saved the rules.")
}

func (v *visit) retention() error { return v.showRetention(nil) }

func (v *visit) showRetention(report *lifecycle.RetentionReport) error {
	if report != nil {
		report.Items = report.Items[:min(len(report.Items), maxReported)]
	}
	return show(v, "retention", "Retention", report)
}

func (v *visit) readRetention() (rules registry.Retention, _ error) {
	rules.KeepMatching = v.lines("keep_matching")
	err := cmp.Or(
		v.parse("keep_last", "Keep the last", (*number)(&rules.KeepLast)),
		v.parse("keep_used_within", "Keep what was used within", &rules.KeepUsedWithin),
		v.parse("keep_snapshots", "Keep the last builds", (*number)(&rules.KeepSnapshots)),
		v.parse("keep_untagged_for", "Keep untagged manifests for", &rules.KeepUntaggedFor),
	)
	return rules, err
}

func (v *visit) saveRetention() error {
	return v.configure(func(repo *registry.Repository) (err error) {
		repo.Retention, err = v.readRetention()
		return err
	}, "Saved the retention rules.")
}

func (v *visit) previewRetention() error {
	rules, err := v.readRetention()
	if err != nil {
		return err
	}
	report, err := v.Lifecycle.Preview(v.ctx, v.repo, rules)
	if err != nil {
		return err
	}
	return v.showRetention(&report)
}

func (v *visit) runRetention() error {
	report, err := v.Lifecycle.RetainIn(v.ctx, v.repo, false)
	if err != nil {
		return err
	}
	return v.showRetention(&report)
}

func (v *visit) trash() error {
	var p struct {
		paging.Page[registry.TrashedVersion]
		Pending paging.Page[registry.PendingPart]
	}
	var err error
	if p.Page, err = v.repo.Trashed(v.ctx, v.r.URL.Query().Get("package"), v.page()); err != nil {
		return err
	}
	if p.Pending, err = v.repo.PendingParts(v.ctx, paging.Request{Limit: pageSize}); err != nil {
		return err
	}
	return show(v, "trash", "Trash", p)
}

func (v *visit) restoreContent() error {
	name, version := v.text("package"), v.text("version")
	err := v.repo.Edit(v.ctx, name, func(ctx context.Context, c *registry.Change) error {
		if version != "" {
			return c.Restore(ctx, version)
		}
		_, err := c.RestorePackage(ctx)
		return err
	})
	return v.done(err, v.within("/package", "package", name, "version", version), "Restored %s.", v.subject())
}

func (v *visit) emptyTrash() error {
	report, err := v.Lifecycle.EmptyTrash(v.ctx, v.repo)
	if problems := report.Problems.Problems; err == nil && len(problems) > 0 {
		err = fault.Conflict.Errorf("%s went, and some could not: %s", plural(report.Versions, "version"), problems[0])
	}
	return v.done(err, v.within("/trash"), "Purged %s for good.", plural(report.Versions, "version"))
}
