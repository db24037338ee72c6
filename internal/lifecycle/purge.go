package lifecycle

import (
	"context"
	"time"

	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// eachRepository visits repositories, and skips one that fails or has been purged.
func (s *Service) eachRepository(ctx context.Context, ids []int64, by audit.Actor, problems *Problems, visit func(*registry.Steward) error) error {
	for _, id := range ids {
		steward, err := s.Registry.Steward(ctx, id, by)
		what := "a repository"
		if err == nil {
			what, err = steward.Address.String(), visit(steward)
		} else if store.IsMissing(err) {
			continue
		}
		if err := s.skip(ctx, problems, what, err); err != nil {
			return err
		}
	}
	return nil
}

// inPackages repeats a step in each of some packages, and skips one that fails.
func (s *Service) inPackages(ctx context.Context, steward *registry.Steward, names []string, problems *Problems, step func(pkg string) (more bool, _ error)) error {
	for _, name := range names {
		err := paced(ctx, func() (bool, error) { return step(name) })
		if err := s.skip(ctx, problems, name+" in "+steward.Address.String(), err); err != nil {
			return err
		}
	}
	return nil
}

// inAllPackages is inPackages for a whole repository.
func (s *Service) inAllPackages(ctx context.Context, steward *registry.Steward, problems *Problems, work func(pkg string) (more bool, _ error)) error {
	for after := ""; ; {
		names, err := s.Store.Read.PackageNames(ctx, db.PackageNamesParams{RepositoryID: steward.RepositoryID, After: after, PageSize: step})
		if err != nil || len(names) == 0 {
			return err
		}
		if err := s.inPackages(ctx, steward, names, problems, work); err != nil {
			return err
		}
		after = names[len(names)-1]
	}
}

// inDuePackages is inPackages for the packages of any repositories.
func (s *Service) inDuePackages(ctx context.Context, due []db.DueTrashRow, by audit.Actor, problems *Problems, step func(*registry.Steward, string) (more bool, _ error)) error {
	var ids []int64
	names := map[int64][]string{}
	for _, pkg := range due {
		if names[pkg.RepositoryID] == nil {
			ids = append(ids, pkg.RepositoryID)
		}
		names[pkg.RepositoryID] = append(names[pkg.RepositoryID], pkg.Name)
	}
	return s.eachRepository(ctx, ids, by, problems, func(steward *registry.Steward) error {
		return s.inPackages(ctx, steward, names[steward.RepositoryID], problems, func(pkg string) (bool, error) { return step(steward, pkg) })
	})
}

func (c *collection) purgeRepositories(ctx context.Context) error {
	before := c.trashEnded()
	ids, err := c.Store.Read.DueRepositories(ctx, db.At(before))
	if err != nil || c.DryRun {
		c.report.Repositories = int64(len(ids))
		return err
	}
	return c.eachRepository(ctx, ids, audit.Server, &c.report.Problems, func(steward *registry.Steward) error {
		begun, err := steward.BeginPurge(ctx, before)
		c.Auth.Reload()
		if err != nil || !begun {
			return err
		}
		err = c.inAllPackages(ctx, steward, &c.report.Problems, func(pkg string) (bool, error) {
			purged, more, err := steward.PurgePackage(ctx, pkg)
			if err == nil {
				c.report.Versions += int64(purged)
			}
			return more, err
		})
		if err != nil {
			return err
		}
		c.report.Repositories++
		return steward.FinishPurge(ctx)
	})
}

func (c *collection) purgeTrash(ctx context.Context) error {
	before := c.trashEnded()
	due, err := c.Store.Read.DueTrash(ctx, db.At(before))
	if err != nil || c.DryRun {
		for _, pkg := range due {
			c.report.Versions += pkg.Due
		}
		return err
	}
	return c.purgeVersions(ctx, due, before, audit.Server, &c.report.Versions, &c.report.Problems)
}

func (s *Service) purgeVersions(ctx context.Context, due []db.DueTrashRow, before time.Time, by audit.Actor, count *int64, problems *Problems) error {
	return s.inDuePackages(ctx, due, by, problems, func(steward *registry.Steward, pkg string) (bool, error) {
		purged, err := steward.PurgeTrash(ctx, pkg, before)
		if err == nil {
			*count += int64(purged)
		}
		return purged == step, err
	})
}

// PurgeReport tells what emptying a trash removed.
type PurgeReport struct {
	Versions int64 `json:"versions"`
	Problems
}

// EmptyTrash purges now what is in a repository's trash. It takes an admin.
func (s *Service) EmptyTrash(ctx context.Context, repo *registry.Reader) (PurgeReport, error) {
	report, by, now := PurgeReport{Problems: Problems{[]string{}}}, repo.Caller(), time.Now()
	if by.Role(repo.Place()) < auth.Admin {
		return report, by.Refuse("it takes the admin role on %s to empty its trash", repo.Address())
	}
	all, err := s.Store.Read.DueTrash(ctx, db.At(now))
	if err != nil {
		return report, err
	}
	var due []db.DueTrashRow
	for _, pkg := range all {
		if pkg.RepositoryID == repo.Place().RepositoryID {
			due = append(due, pkg)
		}
	}
	err = s.purgeVersions(ctx, due, now, by.Actor(), &report.Versions, &report.Problems)
	return report, err
}

func (c *collection) expireParts(ctx context.Context) error {
	before := c.graceEnded()
	rows, err := c.Store.Read.DueParts(ctx, db.At(before))
	if err != nil {
		return err
	}
	due := make([]db.DueTrashRow, len(rows))
	for i, row := range rows {
		if due[i] = db.DueTrashRow(row); c.DryRun {
			c.report.Parts += row.Due
		}
	}
	if c.DryRun {
		return nil
	}
	return c.inDuePackages(ctx, due, audit.Server, &c.report.Problems, func(steward *registry.Steward, pkg string) (bool, error) {
		seen, erased, err := steward.ExpireParts(ctx, pkg, before)
		if err == nil {
			c.report.Parts += int64(erased)
		}
		return seen == step, err
	})
}
