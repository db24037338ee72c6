package registry

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/names"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// FirstNamespace is the one that the first start creates.
const FirstNamespace = "main"

// reservedNames are first segments that the server's own routes use.
var reservedNames = []string{"api", "debug", "healthz", "metrics", "readyz", "ui", "v2"}

// Namespace groups repositories, which share their bytes and a quota.
type Namespace struct {
	Name       string `json:"name,omitempty"`
	QuotaBytes int64  `json:"quota_bytes" required:"false" minimum:"0" doc:"The most deduplicated bytes that it may hold; 0 for no limit."`

	ComponentsCount       int64      `json:"components_count" readOnly:"true" doc:"Versions, those in the trash included."`
	DeduplicatedSizeBytes int64      `json:"deduplicated_size_bytes" readOnly:"true"`
	CreatedAt             time.Time  `json:"created_at" readOnly:"true"`
	LastReconciledAt      *time.Time `json:"last_reconciled_at" readOnly:"true"`

	id int64
}

// Place returns the namespace as roles and tokens name it.
func (ns Namespace) Place() auth.Place { return auth.Place{NamespaceID: ns.id} }

func namespaceOf(row db.Namespace) Namespace {
	return Namespace{
		Name: row.Name, QuotaBytes: row.QuotaBytes, ComponentsCount: row.ComponentsCount, DeduplicatedSizeBytes: row.DeduplicatedSizeBytes,
		CreatedAt: row.CreatedAt.Time(), LastReconciledAt: row.LastReconciledAt.OrNil(), id: row.ID,
	}
}

// Bootstrap gives a new installation its first namespace, with a repository
// for each format, and reports whether it was new.
func (reg *Registry) Bootstrap(ctx context.Context) (created bool, _ error) {
	err := reg.store.Write(ctx, func(ctx context.Context, q *db.Queries) error {
		id := reg.store.NewID()
		added, err := q.InsertNamespace(ctx, db.InsertNamespaceParams{ID: id, Name: FirstNamespace, CreatedAt: db.Now()})
		if created = added == 1; err != nil || !created {
			return err
		}
		for _, format := range reg.formats {
			row, err := reg.newRepository(id, Repository{Name: format.FirstRepository, Format: format.Name})
			if err == nil {
				_, err = q.InsertRepository(ctx, row)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return created, err
}

// CreateNamespace adds a namespace. A name in use fails with [fault.Conflict].
func (reg *Registry) CreateNamespace(ctx context.Context, by *auth.Principal, spec Namespace) (Namespace, error) {
	if err := by.NeedAdministrator("create namespaces"); err != nil {
		return Namespace{}, err
	}
	name, err := names.Namespace.Parse(spec.Name)
	if err != nil {
		return Namespace{}, err
	}
	if slices.Contains(reservedNames, name) {
		return Namespace{}, fault.Invalid.Errorf("the name %s is reserved for the server's own routes", name)
	}
	err = reg.store.Write(ctx, func(ctx context.Context, q *db.Queries) error {
		id := reg.store.NewID()
		switch added, err := q.InsertNamespace(ctx, db.InsertNamespaceParams{ID: id, Name: name, QuotaBytes: spec.QuotaBytes, CreatedAt: db.Now()}); {
		case err != nil:
			return err
		case added == 0:
			return fault.Conflict.Errorf("the namespace %s already exists", name)
		}
		return reg.record(ctx, q, by, audit.NamespaceCreate, auth.Place{NamespaceID: id}, name, fmt.Sprint("quota_bytes: ", spec.QuotaBytes))
	})
	if err != nil {
		return Namespace{}, err
	}
	return reg.Namespace(ctx, by, name)
}

// findNamespace hides a namespace in which the caller has no role at all.
func (reg *Registry) findNamespace(ctx context.Context, by *auth.Principal, name string) (db.Namespace, error) {
	row, err := reg.store.Read.NamespaceByName(ctx, names.Fold(name))
	if store.IsMissing(err) || err == nil && !by.Knows(row.ID) {
		return db.Namespace{}, noNamespace(by, name)
	}
	return row, err
}

func noNamespace(by *auth.Principal, name string) error {
	return by.Hide("the namespace %.64q does not exist, or you have no role in it", name)
}

// Namespace returns one namespace.
func (reg *Registry) Namespace(ctx context.Context, by *auth.Principal, name string) (Namespace, error) {
	row, err := reg.findNamespace(ctx, by, name)
	return namespaceOf(row), err
}

// Namespaces lists, by name, those in which the caller has a role.
func (reg *Registry) Namespaces(ctx context.Context, by *auth.Principal, page paging.Request) (paging.Page[Namespace], error) {
	if by.IsAnonymous() {
		return paging.Page[Namespace]{}, auth.ErrSignIn
	}
	return paging.List(page,
		func(after string, size int32) ([]db.Namespace, error) {
			return reg.store.Read.ListNamespaces(ctx, db.ListNamespacesParams{After: after, PageSize: size})
		},
		func(row db.Namespace) (string, Namespace, bool) { return row.Name, namespaceOf(row), by.Knows(row.ID) })
}

// UpdateNamespace applies edit to a namespace. Only its quota can change.
func (reg *Registry) UpdateNamespace(ctx context.Context, by *auth.Principal, name string, edit func(*Namespace) error) (Namespace, error) {
	row, err := reg.findNamespace(ctx, by, name)
	if err != nil {
		return Namespace{}, err
	}
	if err := by.NeedAdministrator("set quotas"); err != nil {
		return Namespace{}, err
	}
	edited := namespaceOf(row)
	if err := edit(&edited); err != nil {
		return Namespace{}, err
	}
	if names.Fold(edited.Name) != row.Name {
		return Namespace{}, fault.Invalid.Errorf("a namespace cannot be renamed")
	}
	row.QuotaBytes = edited.QuotaBytes
	return namespaceOf(row), reg.reconfigure(ctx, row.ID, func(ctx context.Context, q *db.Queries) error {
		if err := reg.record(ctx, q, by, audit.NamespaceUpdate, auth.Place{NamespaceID: row.ID}, row.Name, fmt.Sprint("quota_bytes: ", row.QuotaBytes)); err != nil {
			return err
		}
		return q.SetQuota(ctx, db.SetQuotaParams{ID: row.ID, QuotaBytes: row.QuotaBytes})
	})
}

// Place finds what a grant or a token is to be attached to: a repository, a
// namespace when repository is empty, or everything when both are.
func (reg *Registry) Place(ctx context.Context, by *auth.Principal, namespace, repository string) (auth.Place, error) {
	namespace, repository = names.Fold(namespace), names.Fold(repository)
	switch {
	case !names.Storable(namespace + repository):
		return auth.Place{}, fault.Invalid.Errorf("a name cannot hold control characters")
	case namespace == "" && repository == "":
		return auth.Place{}, nil
	case namespace == "":
		return auth.Place{}, fault.Invalid.Errorf("name the namespace of the repository %.64q too", repository)
	case repository == "":
		row, err := reg.findNamespace(ctx, by, namespace)
		return auth.Place{NamespaceID: row.ID}, err
	}
	rd, err := reg.Open(ctx, by, Address{Namespace: namespace, Repository: repository})
	if err != nil {
		return auth.Place{}, err
	}
	return rd.Place(), nil
}
