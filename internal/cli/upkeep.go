package cli

import (
	"fmt"
	"net/http"
	"strconv"

	"github.com/larder-registry/larder/internal/apiclient"
	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/lifecycle"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/progress"
	"github.com/larder-registry/larder/internal/units"
)

type trashCommands struct {
	List  listTrash  `cmd:"" default:"withargs" help:"List the versions that can be restored, the last deleted first." example:"trash main/npm"`
	Empty emptyTrash `cmd:"" help:"Purge a repository's trash now, for good." example:"trash empty main/npm"`
}

type listTrash struct {
	inRepository
	Package string `arg:"" optional:"" help:"Only this package's."`
}

func (c *listTrash) Run(s *session) error {
	return s.list(apiclient.Query(c.path()+"/trash", "package", c.Package), "package", "version", "size_bytes", "deleted_at", "purge_at", "went_along")
}

type emptyTrash struct{ inRepository }

func (c *emptyTrash) Run(s *session) error { return s.show(http.MethodDelete, c.path()+"/trash") }

type pendingCommand struct{ inRepository }

func (c *pendingCommand) Run(s *session) error {
	return s.list(c.path()+"/pending", "package", "path", "size_bytes", "uploaded_at", "expires_at")
}

// retentionFlags are part of a repository's settings.
type retentionFlags struct {
	KeepLast        *int            `json:"keep_last,omitzero" placeholder:"N" help:"Keep the last N releases of each package; 0 drops the rule."`
	KeepUsedWithin  *units.Duration `json:"keep_used_within,omitzero" placeholder:"DURATION" help:"Keep the versions that were used within this time."`
	KeepMatching    commaList       `json:"keep_matching,omitzero" placeholder:"PATTERN" help:"Keep the versions whose name or tag matches."`
	KeepSnapshots   *int            `json:"keep_snapshots,omitzero" placeholder:"N" help:"Keep the last N builds of each Maven snapshot."`
	KeepUntaggedFor *units.Duration `json:"keep_untagged_for,omitzero" placeholder:"DURATION" help:"Keep untagged manifests for this long after their last use."`
}

type retentionCommand struct {
	Repository *repositoryName `arg:"" optional:"" help:"Only this repository, which its managers may run."`
	DryRun     bool            `help:"List what would go, and change nothing."`
}

func (c *retentionCommand) Run(s *session) error {
	path := "/admin/retention"
	if c.Repository != nil {
		path = c.Repository.path() + "/retention"
	}
	report, err := post[lifecycle.RetentionReport](s, apiclient.Query(path, "dry_run", strconv.FormatBool(c.DryRun)))
	switch {
	case err != nil:
		return err
	case s.JSON:
		return printJSON(s.Out, report)
	case len(report.Items) > 0:
		err = printList(s, report.Items, []string{"namespace", "repository", "package", "version", "tags", "last_used_at"})
	}
	for _, problem := range report.Problems.Problems {
		s.say("Skipped %s", problem)
	}
	verb := "went"
	if c.DryRun {
		verb = "would go"
	}
	s.say("%d versions %s, which frees %s once they are purged.", report.Versions, verb, units.Bytes(report.FreedBytes))
	return err
}

type gcCommand struct {
	DryRun bool `help:"Count what is due, and change nothing."`
	Full   bool `help:"Look for orphans in the whole store."`
}

func (c *gcCommand) Run(s *session) error {
	return s.show(http.MethodPost, apiclient.Query("/admin/gc", "dry_run", strconv.FormatBool(c.DryRun), "full", strconv.FormatBool(c.Full)))
}

type verifyCommand struct{}

func (*verifyCommand) Run(s *session) error {
	total, err := post[lifecycle.VerifyReport](s, "/admin/verify?step=true")
	if err != nil {
		return err
	}
	bar := progress.Start(s.Err, "Verifying", total.TotalBytes, progress.Bytes)
	for bar.Add(total.Bytes); total.Next != "" && err == nil; {
		var step lifecycle.VerifyReport
		step, err = post[lifecycle.VerifyReport](s, apiclient.Query("/admin/verify", "step", "true", "cursor", total.Next))
		total.Blobs, total.Bytes, total.Next = total.Blobs+step.Blobs, total.Bytes+step.Bytes, step.Next
		total.Problems = append(total.Problems, step.Problems...)
		bar.Add(step.Bytes)
	}
	bar.Finish()
	lifecycle.SortDamage(total.Problems)
	switch {
	case err != nil:
	case s.JSON:
		err = printJSON(s.Out, total)
	case len(total.Problems) > 0:
		err = printList(s, total.Problems, []string{"namespace", "repository", "package", "path", "problem"})
	default:
		s.say("All %d blobs are whole.", total.Blobs)
	}
	if err == nil && len(total.Problems) > 0 {
		return fmt.Errorf("%d files are missing or damaged; pushing the same bytes again repairs them", len(total.Problems))
	}
	return err
}

type auditCommand struct {
	Place  *place `arg:"" optional:"" help:"NAMESPACE or NAMESPACE/REPOSITORY; by default everything."`
	Actor  string `placeholder:"USER" help:"Only what this user did."`
	Action string `placeholder:"ACTION" help:"Only this action, such as version.delete."`
	Last   int    `default:"50" help:"How many entries to show; 0 for all."`
}

func (c *auditCommand) Run(s *session) error {
	at := place{}
	if c.Place != nil {
		at = *c.Place
	}
	entries := []audit.Entry{}
	for cursor := ""; ; {
		page, err := fetch[paging.Page[audit.Entry]](s, apiclient.Query("/audit",
			"namespace", string(at.namespace), "repository", at.repository, "actor", c.Actor, "action", c.Action, "cursor", cursor))
		if err != nil {
			return err
		}
		if entries, cursor = append(entries, page.Items...), page.Next; c.Last > 0 && len(entries) >= c.Last {
			entries, cursor = entries[:c.Last], ""
		}
		if cursor == "" {
			return printList(s, entries, []string{"time", "actor", "action", "namespace", "repository", "target", "detail"})
		}
	}
}
