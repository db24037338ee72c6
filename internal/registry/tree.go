package registry

import (
	"context"
	"strings"
	"unicode"

	"github.com/larder-registry/larder/internal/store/db"
)

const branchBatch = 256

// Branch selects one level of a set of names that is read as a tree.
type Branch struct {
	// Prefix is what the names begin with.
	Prefix string
	// Separators are the ASCII characters that end a level.
	Separators string
	// Limit is the most children to return.
	Limit int
}

// PackageChildren returns what follows the prefix in the names of packages with
// a live version, up to and including the next separator, each once.
func (rd *Reader) PackageChildren(ctx context.Context, b Branch) ([]string, error) {
	return firstOfAll(rd.repo.sources(), int32(b.Limit), strings.Compare, func(repo *repository) ([]string, error) {
		return b.children(func(low, high string) ([]string, error) {
			return rd.reg.store.Read.PackageNamesBetween(ctx, db.PackageNamesBetweenParams{
				RepositoryID: repo.id, Low: low, High: high, PageSize: branchBatch,
			})
		})
	})
}

// FileChildren is like [Reader.PackageChildren], for the paths of one package's live files.
func (rd *Reader) FileChildren(ctx context.Context, pkg string, b Branch) ([]string, error) {
	p, err := rd.Package(ctx, pkg)
	if err != nil {
		return nil, err
	}
	return firstOfAll(p.sources, int32(b.Limit), strings.Compare, func(src source) ([]string, error) {
		return b.children(func(low, high string) ([]string, error) {
			return rd.reg.store.Read.FilePathsBetween(ctx, db.FilePathsBetweenParams{
				RepositoryID: src.repo.id, Package: pkg, Low: low, High: high, PageSize: branchBatch,
			})
		})
	})
}

// children steps over the rest of a child after each batch, so its cost follows
// the number of children rather than that of the names below them.
func (b Branch) children(between func(low, high string) ([]string, error)) (found []string, _ error) {
	const last = string(unicode.MaxRune)
	for low := b.Prefix; ; {
		batch, err := between(low, b.Prefix+last)
		if err != nil {
			return nil, err
		}
		for _, name := range batch {
			child := name[len(b.Prefix):]
			low = name + "\x01"
			if end := strings.IndexAny(child, b.Separators); end >= 0 {
				child = child[:end+1]
				low = b.Prefix + child + last
			}
			if len(found) == 0 || found[len(found)-1] != child {
				found = append(found, child)
			}
		}
		if len(batch) < branchBatch || len(found) >= b.Limit {
			return found[:min(len(found), b.Limit)], nil
		}
	}
}
