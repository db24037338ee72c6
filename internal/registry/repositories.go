package registry

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/names"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// Repository describes a repository to the people who manage it. Its counters
// follow events by about one drain interval.
type Repository struct {
	Name   string `json:"name,omitempty" doc:"Needed at creation, and fixed from then on."`
	Format string `json:"format,omitempty" doc:"npm, maven or oci. Needed at creation, and fixed from then on."`
	Kind   Kind   `json:"kind,omitempty" doc:"hosted by default. Fixed at creation."`
	Settings

	ArtifactsCount   int64      `json:"artifacts_count" readOnly:"true" doc:"Live versions."`
	SizeBytes        int64      `json:"size_bytes" readOnly:"true" doc:"Its distinct blobs, those in the trash included."`
	DownloadsCount   int64      `json:"downloads_count" readOnly:"true"`
	CreatedAt        time.Time  `json:"created_at" readOnly:"true"`
	LastUpdatedAt    *time.Time `json:"last_updated_at" readOnly:"true" doc:"When its hosted content last changed."`
	LastReconciledAt *time.Time `json:"last_reconciled_at" readOnly:"true"`
	DeletedAt        *time.Time `json:"deleted_at,omitempty" readOnly:"true"`
}

func describe(repo *repository, row db.Repository) Repository {
	return Repository{
		Name: row.Name, Format: row.Format, Kind: repo.kind, Settings: repo.settings,
		ArtifactsCount: row.ArtifactsCount, SizeBytes: row.SizeBytes, DownloadsCount: row.DownloadsCount,
		CreatedAt: row.CreatedAt.Time(), LastUpdatedAt: row.LastUpdatedAt.OrNil(),
		LastReconciledAt: row.LastReconciledAt.OrNil(), DeletedAt: row.DeletedAt.OrNil(),
	}
}

// CreateRepository adds a repository. It takes an admin of the namespace.
func (reg *Registry) CreateRepository(ctx context.Context, by *auth.Principal, namespace string, spec Repository) (Repository, error) {
	ns, err := reg.findNamespace(ctx, by, namespace)
	if err != nil {
		return Repository{}, err
	}
	if by.Role(auth.Place{NamespaceID: ns.ID}) < auth.Admin {
		return Repository{}, by.Refuse("it takes the admin role on %s to create a repository", ns.Name)
	}
	err = reg.reconfigure(ctx, func(ctx context.Context, q *db.Queries) error { return reg.insertRepository(ctx, q, ns.ID, spec) })
	if err != nil {
		return Repository{}, err
	}
	rd, err := reg.Open(ctx, by, Address{Namespace: ns.Name, Repository: spec.Name})
	if err != nil {
		return Repository{}, err
	}
	return rd.Describe(ctx)
}

func (reg *Registry) insertRepository(ctx context.Context, q *db.Queries, namespaceID int64, spec Repository) error {
	known := make([]string, len(reg.formats))
	for i, format := range reg.formats {
		known[i] = format.Name
	}
	name, nameErr := names.Repository.Parse(spec.Name)
	format, formatErr := oneOf("format", spec.Format, known...)
	kind, kindErr := oneOf("kind", cmp.Or(spec.Kind, Hosted), Hosted)
	settings, settingsErr := encodeSettings(spec.Settings)
	if err := cmp.Or(nameErr, formatErr, kindErr, settingsErr); err != nil {
		return err
	}
	added, err := q.InsertRepository(ctx, db.InsertRepositoryParams{
		ID: reg.store.NewID(), NamespaceID: namespaceID, Name: name, Format: format, Kind: string(kind), Settings: settings, CreatedAt: db.Now(),
	})
	if err == nil && added == 0 {
		return fault.Conflict.Errorf("the repository %s already exists; a deleted one keeps its name while it can be restored", name)
	}
	return err
}

func encodeSettings(settings Settings) (string, error) {
	if err := settings.clean(); err != nil {
		return "", err
	}
	text, err := json.Marshal(settings)
	return string(text), err
}

// reconfigure runs a write that changes what the gate sees.
func (reg *Registry) reconfigure(ctx context.Context, body store.Tx) error {
	defer reg.epoch.Advance()
	return reg.store.Write(ctx, body)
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
			repo, err := parseRepository(ns.Name, row)
			if err != nil {
				unreadable = err
				return row.Name, Repository{}, false
			}
			return row.Name, describe(repo, row), repo.deleted == deleted && repo.roleOf(by) >= need
		})
	if err = errors.Join(err, unreadable); err == nil && len(list.Items) == 0 && (ns.ID == 0 || !by.Knows(ns.ID)) {
		err = noNamespace(by, namespace)
	}
	return list, err
}

// Describe returns the repository's present settings and counters.
func (rd *Reader) Describe(ctx context.Context) (Repository, error) {
	at := rd.repo.address
	row, err := rd.reg.store.Read.RepositoryByName(ctx, db.RepositoryByNameParams{Namespace: at.Namespace, Name: at.Repository})
	if err != nil {
		return Repository{}, err
	}
	repo, err := parseRepository(at.Namespace, row)
	if err != nil {
		return Repository{}, err
	}
	return describe(repo, row), nil
}

// Configure applies edit to the repository's settings. It takes a manager.
func (rd *Reader) Configure(ctx context.Context, edit func(*Repository) error) (Repository, error) {
	if err := rd.need(auth.Manager, "change its settings"); err != nil {
		return Repository{}, err
	}
	err := rd.reg.reconfigure(ctx, func(ctx context.Context, q *db.Queries) error {
		row, err := q.LockRepository(ctx, rd.repo.id)
		if err != nil {
			return err
		}
		repo, err := parseRepository(rd.repo.address.Namespace, row)
		if err != nil {
			return err
		}
		edited := describe(repo, row)
		if err := edit(&edited); err != nil {
			return err
		}
		if names.Fold(edited.Name) != row.Name || names.Fold(edited.Format) != row.Format || names.Fold(string(edited.Kind)) != row.Kind {
			return fault.Invalid.Errorf("a repository's name, format and kind cannot change")
		}
		settings, err := encodeSettings(edited.Settings)
		if err != nil {
			return err
		}
		return q.SetRepositorySettings(ctx, db.SetRepositorySettingsParams{ID: row.ID, Settings: settings})
	})
	if err != nil {
		return Repository{}, err
	}
	return rd.Describe(ctx)
}

// Delete puts the repository in the trash. It takes an admin.
func (rd *Reader) Delete(ctx context.Context) error {
	return rd.setDeleted(ctx, db.Now(), "delete it")
}

// RestoreRepository takes a repository out of the trash. It takes an admin.
func (reg *Registry) RestoreRepository(ctx context.Context, by *auth.Principal, at Address) (Repository, error) {
	rd, err := reg.openEvenDeleted(ctx, by, at)
	if err != nil {
		return Repository{}, err
	}
	if err := rd.setDeleted(ctx, 0, "restore it"); err != nil {
		return Repository{}, err
	}
	return rd.Describe(ctx)
}

func (rd *Reader) setDeleted(ctx context.Context, at db.Time, action string) error {
	if err := rd.need(auth.Admin, action); err != nil {
		return err
	}
	return rd.reg.reconfigure(ctx, func(ctx context.Context, q *db.Queries) error {
		return q.SetRepositoryDeleted(ctx, db.SetRepositoryDeletedParams{ID: rd.repo.id, DeletedAt: at})
	})
}
