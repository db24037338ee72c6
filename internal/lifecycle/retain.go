package lifecycle

import (
	"context"
	"time"

	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/registry"
)

const maxListed = 10_000

// Expired is a version that retention removed, or would remove.
type Expired struct {
	Namespace  string    `json:"namespace"`
	Repository string    `json:"repository"`
	Package    string    `json:"package"`
	Version    string    `json:"version"`
	Tags       []string  `json:"tags,omitempty"`
	LastUsedAt time.Time `json:"last_used_at"`
	Evicted    bool      `json:"evicted,omitempty" doc:"It was cached, and skips the trash."`
}

// RetentionReport tells what retention removed, or would remove.
type RetentionReport struct {
	DryRun     bool      `json:"dry_run"`
	Versions   int64     `json:"versions"`
	FreedBytes int64     `json:"freed_bytes" doc:"By how much the repositories shrink once these are purged."`
	Items      []Expired `json:"items" doc:"The first 10,000 versions."`
	Problems
}

func (r *RetentionReport) add(at registry.Address, item Expired) {
	if r.Versions++; len(r.Items) < maxListed {
		item.Namespace, item.Repository = at.Namespace, at.Repository
		r.Items = append(r.Items, item)
	}
}

// Retain applies every repository's retention rules, and evicts from the caches.
func (s *Service) Retain(ctx context.Context, dryRun bool) (RetentionReport, error) {
	ids, err := s.Store.Read.LiveRepositoryIDs(ctx)
	if err != nil {
		return RetentionReport{}, err
	}
	return s.retain(ctx, ids, dryRun, nil)
}

// RetainIn is [Service.Retain] for one repository. It takes a manager.
func (s *Service) RetainIn(ctx context.Context, repo *registry.Reader, dryRun bool) (RetentionReport, error) {
	return s.retainIn(ctx, repo, dryRun, nil)
}

// Preview is a dry run of [Service.RetainIn] under rules that need not be saved.
func (s *Service) Preview(ctx context.Context, repo *registry.Reader, rules registry.Retention) (RetentionReport, error) {
	if err := repo.CleanRetention(&rules); err != nil {
		return RetentionReport{}, err
	}
	return s.retainIn(ctx, repo, true, &rules)
}

func (s *Service) retainIn(ctx context.Context, repo *registry.Reader, dryRun bool, supposed *registry.Retention) (RetentionReport, error) {
	if by := repo.Caller(); by.Role(repo.Place()) < auth.Manager {
		return RetentionReport{}, by.Refuse("it takes the manager role on %s to run its retention", repo.Address())
	}
	return s.retain(ctx, []int64{repo.Place().RepositoryID}, dryRun, supposed)
}

func (s *Service) retain(ctx context.Context, repositoryIDs []int64, dryRun bool, supposed *registry.Retention) (RetentionReport, error) {
	report := RetentionReport{DryRun: dryRun, Items: []Expired{}, Problems: Problems{[]string{}}}
	// Last use and sizes travel with the counters.
	if _, err := s.Ledger.Drain(ctx); err != nil {
		return report, err
	}
	err := s.eachRepository(ctx, repositoryIDs, audit.Retention, &report.Problems, func(steward *registry.Steward) error {
		if supposed != nil {
			steward.Suppose(*supposed)
		}
		switch {
		case steward.Kind == registry.Remote:
			return s.evict(ctx, steward, &report)
		case steward.Settings.Retention.IsZero():
			return nil
		}
		return s.expire(ctx, steward, &report)
	})
	return report, err
}

func (s *Service) expire(ctx context.Context, steward *registry.Steward, report *RetentionReport) error {
	choose := func(rules registry.Retention, versions []*registry.Holding) []*registry.Holding {
		return expired(rules, versions, time.Now())
	}
	savings := steward.Savings()
	return s.inAllPackages(ctx, steward, &report.Problems, func(pkg string) (bool, error) {
		// Most packages have nothing due, and are not locked.
		due, err := steward.Foresee(ctx, pkg, choose)
		if err == nil && len(due) > 0 && !report.DryRun {
			due, err = steward.Expire(ctx, pkg, choose)
		}
		if err != nil {
			return false, err
		}
		for _, version := range due {
			report.add(steward.Address, Expired{Package: pkg, Version: version.Name, Tags: version.Tags, LastUsedAt: version.UsedAt})
			freed, err := savings.Without(ctx, pkg, version.Name)
			if report.FreedBytes += freed; err != nil {
				return false, err
			}
		}
		return false, nil
	})
}
