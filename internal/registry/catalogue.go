package registry

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/store/db"
)

// Catalogue lists the packages of one format that the caller may read and that
// have a live version, as namespace/repository/package. It returns up to size
// names, in order, that come after the given one.
func (reg *Registry) Catalogue(ctx context.Context, caller *auth.Principal, format, after string, size int32) ([]string, error) {
	repos, err := reg.readable(ctx, caller, format)
	if err != nil {
		return nil, err
	}
	prefixOf := func(repo *repository) string { return repo.address.String() + "/" }
	slices.SortFunc(repos, func(a, b *repository) int { return strings.Compare(prefixOf(a), prefixOf(b)) })

	var found []string
	for _, repo := range repos {
		prefix := prefixOf(repo)
		last, within := strings.CutPrefix(after, prefix)
		switch {
		case size == 0:
			return found, nil
		case !within && prefix < after:
			continue
		case !within:
			last = ""
		}
		names, err := firstOfAll(repo.sources(), size, strings.Compare, func(source *repository) ([]string, error) {
			return reg.store.Read.PackageNamesBetween(ctx, db.PackageNamesBetweenParams{
				RepositoryID: source.id, Low: last + "\x01", High: string(unicode.MaxRune), PageSize: size,
			})
		})
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			found, size = append(found, prefix+name), size-1
		}
	}
	return found, nil
}

func (reg *Registry) readable(ctx context.Context, caller *auth.Principal, format string) ([]*repository, error) {
	rows, err := reg.store.Read.RepositoriesOfFormat(ctx, format)
	if err != nil {
		return nil, err
	}
	var repos []*repository
	for _, row := range rows {
		repo, err := reg.parseRepository(row.Namespace, row.Repository)
		if err == nil && repo.kind == Virtual {
			repo, err = reg.findRepository(ctx, repositoryKey{row.Namespace, row.Repository.Name}) // With its members.
		}
		if err != nil {
			return nil, err
		}
		if repo.roleOf(caller) >= auth.Viewer {
			repos = append(repos, repo)
		}
	}
	return repos, nil
}
