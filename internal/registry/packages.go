package registry

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/store/db"
)

// Order is how a list is sorted. Names rise, and all else falls.
type Order string

// The orders. Only repositories have a size.
const (
	ByName      Order = "name"
	ByDownloads Order = "downloads"
	ByUpdate    Order = "updated"
	BySize      Order = "size"
)

// PackageSummary is a package in a list.
type PackageSummary struct {
	Name           string    `json:"name"`
	Description    string    `json:"description"`
	Latest         string    `json:"latest" doc:"The version that is tagged latest, or else the last one stored."`
	LatestTags     []string  `json:"latest_tags,omitempty"`
	VersionsCount  int64     `json:"versions_count"`
	DownloadsCount int64     `json:"downloads_count"`
	UpdatedAt      time.Time `json:"updated_at"`

	id, repositoryID int64
}

// place is where a package stands in a list.
type place struct {
	id, rank int64
	cursor   string
}

func higher(a, b place) int { return cmp.Or(cmp.Compare(b.rank, a.rank), cmp.Compare(b.id, a.id)) }

// Packages lists those that have a live version. For a virtual repository they
// are what its members host or have cached. [ByDownloads] lists only those that have any.
func (rd *Reader) Packages(ctx context.Context, order Order, page paging.Request) (paging.Page[PackageSummary], error) {
	order, err := oneOf("sort", cmp.Or(order, ByName), ByName, ByDownloads, ByUpdate)
	if err != nil {
		return paging.Page[PackageSummary]{}, err
	}
	compare := higher
	if order == ByName {
		compare = func(a, b place) int { return strings.Compare(a.cursor, b.cursor) }
	}
	places, err := paging.List(page,
		func(after string, size int32) ([]place, error) {
			return firstOfAll(rd.repo.sources(), size, compare, func(repo *repository) ([]place, error) {
				return rd.reg.placesAfter(ctx, repo.id, order, after, size)
			})
		},
		func(p place) (string, place, bool) { return p.cursor, p, true })
	if err == nil {
		places.Items, err = rd.unshadowed(ctx, places.Items, order)
	}
	if err != nil {
		return paging.Page[PackageSummary]{}, err
	}
	items, err := rd.reg.summarise(ctx, places.Items)
	return paging.Page[PackageSummary]{Items: items, Next: places.Next}, err
}

// unshadowed lets one member stand for each name, as [Reader.Summary] would. By
// name it takes the others' place. In any other order it has one of its own.
func (rd *Reader) unshadowed(ctx context.Context, places []place, order Order) ([]place, error) {
	if len(rd.repo.members) < 2 {
		return places, nil
	}
	var pairs [][]int64
	for _, p := range places {
		for _, member := range rd.repo.members {
			pairs = append(pairs, []int64{p.id, member.id})
		}
	}
	table, err := db.Table(pairs)
	if err != nil {
		return nil, err
	}
	rows, err := rd.reg.store.Read.Namesakes(ctx, table)
	precedence := func(row db.NamesakesRow) int {
		i := slices.IndexFunc(rd.repo.members, func(member *repository) bool { return member.id == row.RepositoryID })
		if _, merged := rd.repo.settings.MergeUpstream.Match(row.Name); !merged && rd.repo.members[i].kind == Remote {
			return i + len(rd.repo.members)
		}
		return i
	}
	first := map[int64]db.NamesakesRow{}
	for _, row := range rows {
		if other, seen := first[row.ID]; !seen || precedence(row) < precedence(other) {
			first[row.ID] = row
		}
	}
	var kept []place
	for _, p := range places {
		if id := cmp.Or(first[p.id].NamesakeID, p.id); id == p.id || order == ByName {
			kept = append(kept, place{id: id})
		}
	}
	return kept, err
}

func (reg *Registry) placesAfter(ctx context.Context, repositoryID int64, order Order, after string, size int32) (places []place, _ error) {
	q := reg.store.Read
	if order == ByName {
		rows, err := q.PackagesByName(ctx, db.PackagesByNameParams{RepositoryID: repositoryID, After: after, PageSize: size})
		for _, row := range rows {
			places = append(places, place{id: row.ID, cursor: row.Name})
		}
		return places, err
	}
	params := db.PackagesByDownloadsParams{RepositoryID: repositoryID, BeforeRank: math.MaxInt64, PageSize: size}
	if _, err := fmt.Sscan(after, &params.BeforeRank, &params.BeforeID); err != nil && after != "" {
		return nil, fault.Invalid.Errorf("the cursor is not one that this list gave")
	}
	add := func(id, rank int64) { places = append(places, place{id, rank, fmt.Sprint(rank, id)}) }
	if order == ByUpdate {
		rows, err := q.PackagesByUpdate(ctx, db.PackagesByUpdateParams(params))
		for _, row := range rows {
			add(row.ID, row.Rank)
		}
		return places, err
	}
	rows, err := q.PackagesByDownloads(ctx, params)
	for _, row := range rows {
		add(row.ID, row.Rank)
	}
	return places, err
}

// summarise keeps the order of places, and drops those that have no live version.
func (reg *Registry) summarise(ctx context.Context, places []place) ([]PackageSummary, error) {
	ids, position := make([]int64, len(places)), make(map[int64]int, len(places))
	for i, p := range places {
		ids[i], position[p.id] = p.id, i
	}
	rows, err := reg.store.Read.SummarisePackages(ctx, db.Column(ids))
	if err != nil {
		return nil, err
	}
	slices.SortFunc(rows, func(a, b db.SummarisePackagesRow) int { return position[a.ID] - position[b.ID] })
	latest := make([]int64, len(rows))
	for i, row := range rows {
		latest[i] = row.LatestID
	}
	tags, err := reg.tagsOf(ctx, latest)
	summaries := make([]PackageSummary, len(rows))
	for i, row := range rows {
		summaries[i] = PackageSummary{
			Name: row.Name, Description: row.Description, Latest: row.Latest, LatestTags: tags[row.LatestID], VersionsCount: row.VersionsCount,
			DownloadsCount: row.DownloadsCount, UpdatedAt: row.UpdatedAt.Time(), id: row.ID, repositoryID: row.RepositoryID,
		}
	}
	return summaries, err
}

func (reg *Registry) tagsOf(ctx context.Context, versionIDs []int64) (map[int64][]string, error) {
	rows, err := reg.store.Read.TagsOfVersions(ctx, db.Column(versionIDs))
	tags := map[int64][]string{}
	for _, row := range rows {
		tags[row.VersionID] = append(tags[row.VersionID], row.Name)
	}
	return tags, err
}

// Summary describes one package, by the first source that has a live version of it.
func (rd *Reader) Summary(ctx context.Context, name string) (PackageSummary, error) {
	held, err := rd.stored(ctx, name)
	if err != nil {
		return PackageSummary{}, err
	}
	places := make([]place, len(held))
	for i, h := range held {
		places[i].id = h.packageID
	}
	found, err := rd.reg.summarise(ctx, places)
	if err != nil || len(found) == 0 {
		return PackageSummary{}, rd.orMissing(cmp.Or(err, errAbsent), name, "", "")
	}
	return found[0], nil
}
