package registry

import (
	"context"
	"errors"
	"time"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/names"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
	"github.com/larder-registry/larder/internal/upstream"
)

// Repository describes a repository to the people who manage it. Its counters
// follow events by about one drain interval.
type Repository struct {
	Name   string `json:"name,omitempty" doc:"Needed at creation, and fixed from then on."`
	Format string `json:"format,omitempty" doc:"npm, maven or oci. Needed at creation, and fixed from then on."`
	Kind   Kind   `json:"kind,omitempty" doc:"hosted (the default), remote or virtual. Fixed at creation."`
	Settings

	Upstream *upstream.Health `json:"upstream,omitempty" readOnly:"true" doc:"Remote: what this node has seen of its upstream."`

	ArtifactsCount   int64      `json:"artifacts_count" readOnly:"true" doc:"Live versions."`
	SizeBytes        int64      `json:"size_bytes" readOnly:"true" doc:"Its distinct blobs, those in the trash included."`
	DownloadsCount   int64      `json:"downloads_count" readOnly:"true"`
	CreatedAt        time.Time  `json:"created_at" readOnly:"true"`
	LastUpdatedAt    *time.Time `json:"last_updated_at" readOnly:"true" doc:"When its hosted content last changed."`
	LastReconciledAt *time.Time `json:"last_reconciled_at" readOnly:"true"`
	DeletedAt        *time.Time `json:"deleted_at,omitempty" readOnly:"true"`
}

func (reg *Registry) describe(repo *repository, row db.Repository) Repository {
	var health *upstream.Health
	if repo.kind == Remote {
		if from, err := reg.endpoint(repo); err == nil {
			health = new(from.Health())
		} else {
			health = &upstream.Health{Status: upstream.Failing, Error: fault.Of(err).Message}
		}
	}
	return Repository{
		Name: row.Name, Format: row.Format, Kind: repo.kind, Settings: repo.settings, Upstream: health,
		ArtifactsCount: row.ArtifactsCount, SizeBytes: row.SizeBytes, DownloadsCount: row.DownloadsCount,
		CreatedAt: row.CreatedAt.Time(), LastUpdatedAt: row.LastUpdatedAt.OrNil(),
		LastReconciledAt: row.LastReconciledAt.OrNil(), DeletedAt: row.DeletedAt.OrNil(),
	}
}

// Repositories lists, by name, the repositories of a namespace that the caller
// may read or, with deleted, those that they may restore.
func (reg *Registry) Repositories(ctx context.Context, by *auth.Principal, namespace string, deleted bool, page paging.Request) (paging.Page[Repository], error) {
	ns, err := reg.store.Read.NamespaceByName(ctx, names.Fold(namespace))
	if err != nil && !store.IsMissing(err) {
		return paging.Page[Repository]{}, err
	}
	need := auth.Viewer
	if deleted {
		need = auth.Admin
	}
	var unreadable error
	list, err := paging.List(page,
		func(after string, size int32) ([]db.Repository, error) {
			return reg.store.Read.ListRepositories(ctx, db.ListRepositoriesParams{NamespaceID: ns.ID, After: after, PageSize: size})
		},
		func(row db.Repository) (string, Repository, bool) {
			repo, err := reg.parseRepository(ns.Name, row)
			if err != nil {
				unreadable = err
				return row.Name, Repository{}, false
			}
			return row.Name, reg.describe(repo, row), repo.deleted == deleted && repo.roleOf(by) >= need
		})
	if err = errors.Join(err, unreadable); err == nil && len(list.Items) == 0 && (ns.ID == 0 || !by.Knows(ns.ID)) {
		err = noNamespace(by, namespace)
	}
	return list, err
}

// Describe returns the repository's present settings and counters.
func (rd *Reader) Describe(ctx context.Context) (Repository, error) {
	at := rd.repo.address
	repo, row, err := rd.reg.readRepository(ctx, rd.reg.store.Read, repositoryKey{at.Namespace, at.Repository})
	if err != nil {
		return Repository{}, err
	}
	return rd.reg.describe(repo, row), nil
}
