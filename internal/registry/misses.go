package registry

import (
	"context"

	"github.com/larder-registry/larder/internal/store/db"
)

// In an outage, one member's copy can be served only if the others are known to
// lack the thing. So a miss is stored once a member has what was missed, which
// bounds the misses by what is cached. That may be the same one, with a copy of
// what its upstream does not list.

// keptMiss returns a stored miss as an answer that is due for revalidation, or nil.
func (reg *Registry) keptMiss(ctx context.Context, key entryKey) (*answer, error) {
	kept, err := reg.store.Read.HasMiss(ctx, db.HasMissParams{RepositoryID: key.repositoryID, Package: key.name, Entry: key.entry})
	if err != nil || !kept {
		return nil, err
	}
	return &answer{absent: true}, nil
}

// keepMiss stores that a source lacks an entry, if that was its upstream's last word.
func (reg *Registry) keepMiss(ctx context.Context, lacking, holder source, entry string) {
	key := entryKey{lacking.key, entry}
	if last, known := reg.answers.Peek(key, 0); !known || !last.absent {
		return
	}
	// An eviction on either side deletes the row, and moves a stamp.
	_, err := reg.keptMisses.Get(ctx, key, lacking.stamp+holder.stamp, func(ctx context.Context) (struct{}, error) {
		if kept, err := reg.keptMiss(ctx, key); kept != nil || err != nil {
			return struct{}{}, err
		}
		return struct{}{}, reg.store.Write(ctx, func(ctx context.Context, q *db.Queries) error {
			return q.KeepMiss(ctx, db.KeepMissParams{RepositoryID: key.repositoryID, Package: key.name, Entry: entry, HolderRepositoryID: holder.repo.id})
		})
	})
	if err != nil && ctx.Err() == nil {
		reg.log.Warn("a miss could not be stored", "repository", lacking.repo.address, "error", err) // The read goes on.
	}
}

// keepFileMisses is for a file that holder has, and the other sources that were asked lack.
func (reg *Registry) keepFileMisses(ctx context.Context, asked []source, holder source, f *File) {
	for _, src := range asked {
		switch {
		case src.repo.kind != Remote, src == holder && f.identity.Series == "":
		case f.arrival != nil: // The holder may have no package until then.
			reg.background.start(func(ctx context.Context) {
				if stored, err := f.stored(ctx); err == nil {
					reg.keepFileMisses(ctx, []source{src}, holder, stored)
				}
			})
		default:
			reg.keepMiss(ctx, src, holder, fileKey(src, f.Path).entry)
			reg.keepMiss(ctx, src, holder, Topic{Series: f.identity.Series}.key()) // A format may have looked there for the file.
		}
	}
}
