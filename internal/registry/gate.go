package registry

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/names"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// Address names a repository. An empty Format matches any.
type Address struct {
	Namespace  string
	Repository string
	Format     string
}

func (a Address) String() string { return a.Namespace + "/" + a.Repository }

type repositoryKey struct{ namespace, name string }

// repository is what requests need of a repository's row. It is immutable.
type repository struct {
	id          int64
	namespaceID int64
	address     Address
	kind        Kind
	settings    Settings
	deleted     bool
}

func parseRepository(namespace string, row db.Repository) (*repository, error) {
	repo := &repository{
		id: row.ID, namespaceID: row.NamespaceID, address: Address{namespace, row.Name, row.Format},
		kind: Kind(row.Kind), deleted: row.DeletedAt != 0,
	}
	if err := json.Unmarshal([]byte(row.Settings), &repo.settings); err != nil {
		return nil, fmt.Errorf("settings of %s: %w", repo.address, err)
	}
	return repo, nil
}

func (repo *repository) place() auth.Place {
	return auth.Place{NamespaceID: repo.namespaceID, RepositoryID: repo.id}
}

// roleOf is the caller's role, counting what a public repository gives everyone.
func (repo *repository) roleOf(caller *auth.Principal) auth.Role {
	role := caller.Role(repo.place())
	if repo.settings.Visibility == Public && !repo.deleted {
		return max(role, auth.Viewer)
	}
	return role
}

// Reader is one caller's access to one repository.
type Reader struct {
	reg    *Registry
	repo   *repository
	caller *auth.Principal
}

// Open is the gate. A repository that is absent, deleted or not the caller's to
// read fails alike: with fault.Unauthenticated for an anonymous caller, and
// fault.NotFound for any other.
func (reg *Registry) Open(ctx context.Context, caller *auth.Principal, at Address) (*Reader, error) {
	rd, err := reg.openEvenDeleted(ctx, caller, at)
	if err == nil && rd.repo.deleted {
		return nil, noRepository(caller, at)
	}
	return rd, err
}

func (reg *Registry) openEvenDeleted(ctx context.Context, caller *auth.Principal, at Address) (*Reader, error) {
	repo, err := reg.findRepository(ctx, repositoryKey{names.Fold(at.Namespace), names.Fold(at.Repository)})
	if err != nil && !store.IsMissing(err) {
		return nil, err
	}
	if err != nil || repo.roleOf(caller) < auth.Viewer {
		return nil, noRepository(caller, at)
	}
	if at.Format != "" && at.Format != repo.address.Format {
		return nil, caller.Hide("%s is a repository for %s, not for %s", repo.address, repo.address.Format, at.Format)
	}
	return &Reader{reg, repo, caller}, nil
}

func noRepository(caller *auth.Principal, at Address) error {
	return caller.Hide("the repository %.130q does not exist, or you may not read it", at)
}

func (reg *Registry) findRepository(ctx context.Context, key repositoryKey) (*repository, error) {
	load := func(ctx context.Context) (*repository, error) {
		row, err := reg.store.Read.RepositoryByName(ctx, db.RepositoryByNameParams{Namespace: key.namespace, Name: key.name})
		if err != nil {
			return nil, err
		}
		return parseRepository(key.namespace, row)
	}
	repo, err := reg.repositories.Get(ctx, key, reg.epoch.Stamp(), load)
	if err == nil && repo.deleted {
		return load(ctx) // Another node may just have restored it.
	}
	return repo, err
}

// Address returns the repository's address in its stored spelling.
func (rd *Reader) Address() Address { return rd.repo.address }

// Caller returns who opened the repository.
func (rd *Reader) Caller() *auth.Principal { return rd.caller }

// Place returns the repository as roles and tokens name it.
func (rd *Reader) Place() auth.Place { return rd.repo.place() }

// need fails with fault.Forbidden, or fault.Unauthenticated for an anonymous caller.
func (rd *Reader) need(role auth.Role, action string) error {
	if rd.repo.roleOf(rd.caller) < role {
		return rd.caller.Refuse("it takes the %s role on %s to %s", role, rd.repo.address, action)
	}
	return nil
}
