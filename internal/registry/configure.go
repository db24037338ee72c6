package registry

import (
	"cmp"
	"context"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/names"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
	"github.com/larder-registry/larder/internal/upstream"
)

// reconfigure runs a write that changes what the gate sees. Raising the
// namespace's revision locks it, and tells the other nodes.
func (reg *Registry) reconfigure(ctx context.Context, namespaceID int64, body store.Tx) error {
	defer reg.epoch.Advance()
	return reg.store.Write(ctx, func(ctx context.Context, q *db.Queries) error {
		if err := q.ReviseNamespace(ctx, namespaceID); err != nil {
			return err
		}
		return body(ctx, q)
	})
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
	row, err := reg.newRepository(ns.ID, spec)
	if err != nil {
		return Repository{}, err
	}
	at := Address{Namespace: ns.Name, Repository: row.Name}
	err = reg.reconfigure(ctx, ns.ID, func(ctx context.Context, q *db.Queries) error {
		added, err := q.InsertRepository(ctx, row)
		switch {
		case err != nil:
			return err
		case added == 0:
			return fault.Conflict.Errorf("the repository %s already exists; a deleted one keeps its name while it can be restored", row.Name)
		case Kind(row.Kind) == Virtual:
			if err := reg.checkMembership(ctx, q, by, at, ns.ID, nil); err != nil {
				return err
			}
		}
		return reg.record(ctx, q, by, audit.RepositoryCreate, auth.Place{NamespaceID: ns.ID, RepositoryID: row.ID}, row.Name, row.Settings)
	})
	if err != nil {
		return Repository{}, err
	}
	rd, err := reg.Open(ctx, by, at)
	if err != nil {
		return Repository{}, err
	}
	return rd.Describe(ctx)
}

func (reg *Registry) newRepository(namespaceID int64, spec Repository) (db.InsertRepositoryParams, error) {
	name, nameErr := names.Repository.Parse(spec.Name)
	format, formatErr := oneOf("format", spec.Format, reg.Formats()...)
	kind, kindErr := oneOf("kind", cmp.Or(spec.Kind, Hosted), Hosted, Remote, Virtual)
	if err := cmp.Or(nameErr, formatErr, kindErr); err != nil {
		return db.InsertRepositoryParams{}, err
	}
	settings, credentials, err := reg.encodeSettings(&repository{format: reg.format(format), kind: kind}, spec.Settings, "")
	return db.InsertRepositoryParams{
		ID: reg.store.NewID(), NamespaceID: namespaceID, Name: name, Format: format, Kind: string(kind),
		Settings: settings, Credentials: credentials, CreatedAt: db.Now(),
	}, err
}

// encodeSettings checks a repository's new settings, and parts them from the
// credentials. Those that it has are kept while its address stays earlierURL.
func (reg *Registry) encodeSettings(repo *repository, settings Settings, earlierURL string) (text string, sealed []byte, _ error) {
	if err := settings.clean(repo.format, repo.kind, reg.Limits); err != nil {
		return "", nil, err
	}
	if remote := settings.Remote; remote != nil {
		var kept upstream.Credentials
		if remote.URL == earlierURL {
			kept, _ = reg.vault.open(earlierURL, repo.credentials) // Unreadable ones are as good as none.
		}
		credentials, err := remote.takeCredentials(kept)
		if err != nil {
			return "", nil, err
		}
		if sealed, err = reg.vault.seal(remote.URL, credentials); err != nil {
			return "", nil, err
		}
	}
	encoded, err := json.Marshal(settings)
	return string(encoded), sealed, err
}

// Configure applies edit to the repository's settings. It takes a manager.
func (rd *Reader) Configure(ctx context.Context, edit func(*Repository) error) (Repository, error) {
	if err := rd.need(auth.Manager, "change its settings"); err != nil {
		return Repository{}, err
	}
	reg, at := rd.reg, rd.repo.address
	err := reg.reconfigure(ctx, rd.repo.namespaceID, func(ctx context.Context, q *db.Queries) error {
		repo, row, err := reg.readRepository(ctx, q, repositoryKey{at.Namespace, at.Repository})
		if err != nil {
			return err
		}
		earlierMembers, earlierURL := slices.Clone(repo.settings.Members), cmp.Or(repo.remote, &RemoteSettings{}).URL
		edited := reg.describe(repo, row)
		if err := edit(&edited); err != nil {
			return err
		}
		if names.Fold(edited.Name) != row.Name || names.Fold(edited.Format) != row.Format || names.Fold(string(edited.Kind)) != row.Kind {
			return fault.Invalid.Errorf("a repository's name, format and kind cannot change")
		}
		update := db.SetRepositorySettingsParams{ID: row.ID}
		if update.Settings, update.Credentials, err = reg.encodeSettings(repo, edited.Settings, earlierURL); err != nil {
			return err
		}
		if err := q.SetRepositorySettings(ctx, update); err != nil {
			return err
		}
		// The credentials are kept apart from these settings.
		if err := reg.record(ctx, q, rd.caller, audit.RepositoryUpdate, repo.place(), row.Name, update.Settings); err != nil {
			return err
		}
		return reg.checkMembership(ctx, q, rd.caller, at, row.NamespaceID, earlierMembers)
	})
	if err != nil {
		return Repository{}, err
	}
	return rd.Describe(ctx)
}

// Delete puts the repository in the trash. It takes an admin, and fails with
// [fault.Conflict] for a member of a virtual repository.
func (rd *Reader) Delete(ctx context.Context) error {
	return rd.setDeleted(ctx, db.Now(), audit.RepositoryDelete, "delete it")
}

// RestoreRepository takes a repository out of the trash. It takes an admin and,
// for a virtual one, all that adding its members takes.
func (reg *Registry) RestoreRepository(ctx context.Context, by *auth.Principal, at Address) (Repository, error) {
	rd, err := reg.openEvenDeleted(ctx, by, at)
	if err != nil {
		return Repository{}, err
	}
	if err := rd.setDeleted(ctx, 0, audit.RepositoryRestore, "restore it"); err != nil {
		return Repository{}, err
	}
	return rd.Describe(ctx)
}

func (rd *Reader) setDeleted(ctx context.Context, at db.Time, deed audit.Action, action string) error {
	if err := rd.need(auth.Admin, action); err != nil {
		return err
	}
	return rd.reg.reconfigure(ctx, rd.repo.namespaceID, func(ctx context.Context, q *db.Queries) error {
		switch found, err := q.SetRepositoryDeleted(ctx, db.SetRepositoryDeletedParams{ID: rd.repo.id, DeletedAt: at}); {
		case err != nil:
			return err
		case found == 0: // Its purge has just begun.
			return noRepository(rd.caller, rd.repo.address)
		}
		if at == 0 && rd.repo.deleted {
			// Restoring is a use: nobody could use anything in the meantime.
			if err := q.RenewRepositoryVersions(ctx, db.RenewRepositoryVersionsParams{RepositoryID: rd.repo.id, RestoredAt: db.Now()}); err != nil {
				return err
			}
		}
		if err := rd.reg.record(ctx, q, rd.caller, deed, rd.repo.place(), rd.repo.address.Repository, ""); err != nil {
			return err
		}
		return rd.reg.checkMembership(ctx, q, rd.caller, rd.repo.address, rd.repo.namespaceID, nil)
	})
}
