package registry

import (
	"context"
	"fmt"
	"net/url"

	"github.com/go-json-experiment/json"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/store/db"
)

type repositoryKey struct{ namespace, name string }

// repository is what requests need of a repository's row. It is immutable once it is cached.
type repository struct {
	id          int64
	namespaceID int64
	address     Address
	format      *Format
	kind        Kind
	settings    Settings
	deleted     bool
	// revision rises with each change of this repository, and namespaceRevision
	// with each change of any in the namespace.
	revision, namespaceRevision int64

	blocked, ageExempt []rule
	remote             *RemoteSettings // Nil unless it is remote.
	upstreamURL        *url.URL
	credentials        []byte // Sealed.
	members            []*repository
	alone              [1]*repository
}

func (reg *Registry) parseRepository(namespace string, row db.Repository) (*repository, error) {
	repo := &repository{
		id: row.ID, namespaceID: row.NamespaceID, address: Address{namespace, row.Name, row.Format}, format: reg.format(row.Format),
		kind: Kind(row.Kind), deleted: row.DeletedAt != 0, revision: row.Revision, credentials: row.Credentials,
	}
	if err := json.Unmarshal([]byte(row.Settings), &repo.settings); err != nil {
		return nil, fmt.Errorf("settings of %s: %w", repo.address, err)
	}
	repo.alone[0], repo.remote, repo.blocked = repo, repo.settings.Remote, parseRules(repo, repo.settings.Blocked)
	if repo.remote == nil {
		return repo, nil
	}
	var err error
	repo.ageExempt = parseRules(repo, repo.remote.MinReleaseAgeExcept)
	repo.upstreamURL, err = url.Parse(repo.remote.URL)
	return repo, err
}

// readRepository fails with a missing row. It leaves a virtual one without its members.
func (reg *Registry) readRepository(ctx context.Context, q *db.Queries, key repositoryKey) (*repository, db.Repository, error) {
	row, err := q.RepositoryByName(ctx, db.RepositoryByNameParams{Namespace: key.namespace, Name: key.name})
	if err != nil {
		return nil, row.Repository, err
	}
	repo, err := reg.parseRepository(key.namespace, row.Repository)
	if err == nil {
		repo.namespaceRevision = row.NamespaceRevision
	}
	return repo, row.Repository, err
}

func (reg *Registry) findRepository(ctx context.Context, key repositoryKey) (*repository, error) {
	load := func(ctx context.Context) (repo *repository, _ error) {
		// One snapshot, so that a public repository is never seen with a member that has become private.
		err := reg.store.Snapshot(ctx, func(ctx context.Context, q *db.Queries) (err error) {
			if repo, _, err = reg.readRepository(ctx, q, key); err != nil || repo.deleted {
				return err
			}
			for _, name := range repo.settings.Members {
				member, _, err := reg.readRepository(ctx, q, repositoryKey{key.namespace, name})
				if err != nil {
					return err
				}
				repo.members = append(repo.members, member)
			}
			return nil
		})
		return repo, err
	}
	repo, err := reg.repositories.Get(ctx, key, reg.epoch.Stamp(), load)
	if err == nil && repo.deleted {
		return load(ctx) // Another node may just have restored it.
	}
	return repo, err
}

func (repo *repository) weight() int {
	total := 1024 + 200*(len(repo.blocked)+len(repo.ageExempt))
	for _, member := range repo.members {
		total += member.weight()
	}
	return total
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
