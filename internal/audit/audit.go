// Package audit records who changed what. An entry is written in the
// transaction of its change, so neither can exist without the other.
package audit

import (
	"cmp"
	"context"
	"math"
	"strconv"
	"time"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/names"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

const (
	maxDetail = 4000
	stretch   = 4000
)

// Action is what was done, as "thing.verb".
type Action string

// The actions.
const (
	UserCreate        Action = "user.create"
	UserUpdate        Action = "user.update"
	UserDelete        Action = "user.delete"
	UserLink          Action = "user.link"
	GrantCreate       Action = "grant.create"
	GrantDelete       Action = "grant.delete"
	TokenCreate       Action = "token.create"
	TokenRevoke       Action = "token.revoke"
	NamespaceCreate   Action = "namespace.create"
	NamespaceUpdate   Action = "namespace.update"
	RepositoryCreate  Action = "repository.create"
	RepositoryUpdate  Action = "repository.update"
	RepositoryDelete  Action = "repository.delete"
	RepositoryRestore Action = "repository.restore"
	RepositoryPurge   Action = "repository.purge"
	PackageRelease    Action = "package.release"
	VersionPublish    Action = "version.publish"
	VersionDeprecate  Action = "version.deprecate"
	VersionDelete     Action = "version.delete"
	VersionRestore    Action = "version.restore"
	VersionPurge      Action = "version.purge"
	VersionEvict      Action = "version.evict"
	FileDelete        Action = "file.delete"
	TagSet            Action = "tag.set"
	TagDelete         Action = "tag.delete"
	StorageAccept     Action = "storage.accept"
)

// Actor is who made a change.
type Actor struct {
	Name    string
	TokenID int64 // Zero for a password, and for the server itself.
}

// The server's own actors. No user's name has brackets.
var (
	Server    = Actor{Name: "(server)"}
	Retention = Actor{Name: "(retention)"}
)

// Event is a change to record. It must hold no secret.
type Event struct {
	By                        Actor
	Action                    Action
	NamespaceID, RepositoryID int64
	Target, Detail            string
}

// Record adds an entry in the transaction of q.
func Record(ctx context.Context, st *store.Store, q *db.Queries, e Event) error {
	return q.InsertAuditEntry(ctx, db.InsertAuditEntryParams{
		ID: st.NewID(), NamespaceID: e.NamespaceID, RepositoryID: e.RepositoryID, Actor: e.By.Name, TokenID: e.By.TokenID,
		Action: string(e.Action), Target: e.Target, Detail: names.Excerpt(e.Detail, maxDetail),
	})
}

// Entry is a recorded change.
type Entry struct {
	Time       time.Time `json:"time"`
	Actor      string    `json:"actor" doc:"A user, (retention) or (server)."`
	TokenID    string    `json:"token_id,omitempty" doc:"The token that the user acted with."`
	Action     Action    `json:"action" example:"version.delete"`
	Namespace  string    `json:"namespace,omitempty"`
	Repository string    `json:"repository,omitempty"`
	Target     string    `json:"target" doc:"A name, or PACKAGE@VERSION."`
	Detail     string    `json:"detail,omitempty"`
}

// Filter chooses entries, and one page of them.
type Filter struct {
	paging.Request
	Actor  string `query:"actor" doc:"Only what this user did."`
	Action string `query:"action" doc:"Only this action, such as version.delete."`
}

// List returns the entries of a repository, of a namespace when repositoryID is
// zero, or of everything when both are; the newest first. It checks no permission.
func List(ctx context.Context, st *store.Store, namespaceID, repositoryID int64, f Filter) (paging.Page[Entry], error) {
	actor, action := names.Fold(f.Actor), names.Fold(f.Action)
	if !names.Storable(actor + action) {
		return paging.Page[Entry]{}, fault.Invalid.Errorf("a name cannot hold control characters")
	}
	// A filter looks through one stretch for each page, which may then be short or empty.
	var oldest int64
	page, err := paging.List(f.Request, func(before int64, size int32) (_ []db.AuditEntriesRow, err error) {
		before = cmp.Or(before, math.MaxInt64)
		if actor+action != "" {
			oldest, err = st.Read.AuditEntryBack(ctx, db.AuditEntryBackParams{NamespaceID: namespaceID, RepositoryID: repositoryID, Before: before, Steps: stretch})
		}
		switch {
		case err != nil:
			return nil, err
		case repositoryID != 0:
			return asEntries(st.Read.RepositoryAuditEntries(ctx, db.RepositoryAuditEntriesParams{
				RepositoryID: repositoryID, Before: before, Oldest: oldest, Actor: actor, Action: action, PageSize: size,
			}))
		case namespaceID != 0:
			return asEntries(st.Read.NamespaceAuditEntries(ctx, db.NamespaceAuditEntriesParams{
				NamespaceID: namespaceID, Before: before, Oldest: oldest, Actor: actor, Action: action, PageSize: size,
			}))
		}
		return st.Read.AuditEntries(ctx, db.AuditEntriesParams{Before: before, Oldest: oldest, Actor: actor, Action: action, PageSize: size})
	}, show)
	if err == nil && page.Next == "" && oldest != 0 {
		page.Next, err = paging.Cursor(oldest)
	}
	return page, err
}

func asEntries[Row db.NamespaceAuditEntriesRow | db.RepositoryAuditEntriesRow](rows []Row, err error) ([]db.AuditEntriesRow, error) {
	entries := make([]db.AuditEntriesRow, len(rows))
	for i, row := range rows {
		entries[i] = db.AuditEntriesRow(row)
	}
	return entries, err
}

func show(row db.AuditEntriesRow) (int64, Entry, bool) {
	a := row.AuditLog
	entry := Entry{
		Time: store.IDTime(a.ID).Truncate(time.Millisecond), Actor: a.Actor, Action: Action(a.Action),
		Namespace: row.Namespace, Repository: a.Repository, Target: a.Target, Detail: a.Detail,
	}
	if a.TokenID != 0 {
		entry.TokenID = strconv.FormatInt(a.TokenID, 10)
	}
	return a.ID, entry, true
}
