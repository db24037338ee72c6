package registry

import (
	"cmp"
	"context"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/fault"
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

// Reader is one caller's access to one repository.
type Reader struct {
	reg    *Registry
	repo   *repository
	caller *auth.Principal
	// through is the virtual repository by which the caller came to write to this one.
	through *repository
	// unfiltered shows a writer what is stored, blocked or not.
	unfiltered bool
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
	return &Reader{reg: reg, repo: repo, caller: caller}, nil
}

func noRepository(caller *auth.Principal, at Address) error {
	return caller.Hide("the repository %.130q does not exist, or you may not read it", at)
}

// Address returns the repository's address in its stored spelling.
func (rd *Reader) Address() Address { return rd.entrance().address }

func (rd *Reader) entrance() *repository { return cmp.Or(rd.through, rd.repo) }

// Caller returns who opened the repository.
func (rd *Reader) Caller() *auth.Principal { return rd.caller }

// Place returns the repository as roles and tokens name it.
func (rd *Reader) Place() auth.Place { return rd.repo.place() }

// Forwards reports whether the repository is virtual and takes writes for a member.
func (rd *Reader) Forwards() bool { return rd.repo.settings.PublishTo != "" }

// Target returns, to a contributor, the hosted repository that takes this one's
// writes. It shows packages as they are stored: not merged, and not filtered.
// It fails with fault.Unsupported if there is none.
func (rd *Reader) Target() (*Reader, error) {
	target := &Reader{reg: rd.reg, repo: rd.repo, caller: rd.caller, through: rd.through, unfiltered: true}
	for _, member := range rd.repo.members {
		if member.address.Repository == rd.repo.settings.PublishTo {
			target.repo, target.through = member, rd.repo
		}
	}
	switch {
	case rd.caller.IsAnonymous():
		return nil, auth.ErrSignIn
	case target.repo.kind == Remote:
		return nil, fault.Unsupported.Errorf("%s caches another registry, so nothing can be published to it", rd.repo.address)
	case target.repo.kind == Virtual:
		return nil, fault.Unsupported.Errorf("%s is virtual and has no publish_to, so nothing can be published through it", rd.repo.address)
	}
	return target, target.need(auth.Contributor, "change its content")
}

// refreshSettings keeps a client's write from going by what the gate saw: an
// upload may have taken hours, and another node's change a second to be seen.
func (rd *Reader) refreshSettings(ctx context.Context, q *db.Queries) error {
	if !rd.unfiltered {
		return nil
	}
	at := rd.repo.address
	state, err := q.RepositoryState(ctx, rd.repo.id)
	switch {
	case err != nil:
		return err
	case state.DeletedAt != 0:
		return noRepository(rd.caller, at)
	case state.Revision == rd.repo.revision:
		return nil
	}
	repo, _, err := rd.reg.readRepository(ctx, q, repositoryKey{at.Namespace, at.Repository})
	if err == nil {
		rd.repo = repo
	}
	return err
}

// need fails with fault.Forbidden, or fault.Unauthenticated for an anonymous caller.
func (rd *Reader) need(role auth.Role, action string) error {
	if max(rd.repo.roleOf(rd.caller), rd.caller.RoleThrough(rd.entrance().place(), rd.repo.place())) < role {
		return rd.caller.Refuse("it takes the %s role on %s to %s", role, rd.repo.address, action)
	}
	return nil
}

// Role returns the caller's role in the repository.
func (rd *Reader) Role() auth.Role { return rd.repo.roleOf(rd.caller) }
