package registry

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/store/db"
)

// overviewLength is how many packages each list of an [Overview] has.
const overviewLength = 8

// Scene is all that one caller may read, across namespaces, for the length of one request.
type Scene struct {
	reg    *Registry
	caller *auth.Principal
	// repositories are in the order of their addresses.
	repositories []ListedRepository
	// entrances gives, for each repository whose packages the caller may read,
	// the address by which they can: its own, or else a virtual one's.
	entrances map[int64]Address
	// artifacts and downloads are of all those.
	artifacts, downloads, savedBytes int64
}

// ListedRepository is a repository in a list that spans namespaces.
type ListedRepository struct {
	Namespace string `json:"namespace"`
	Repository
}

// ListedPackage is a package in a list that spans repositories.
type ListedPackage struct {
	Namespace  string `json:"namespace"`
	Repository string `json:"repository"`
	Format     string `json:"format"`
	PackageSummary
}

// Overview sums up a [Scene]. A virtual repository stands for its members' packages, but not for their storage.
type Overview struct {
	RepositoriesCount int   `json:"repositories_count"`
	ArtifactsCount    int64 `json:"artifacts_count"`
	DownloadsCount    int64 `json:"downloads_count"`
	SizeBytes         int64 `json:"size_bytes" doc:"The sum of the repositories' sizes."`
	SavedBytes        int64 `json:"saved_bytes" doc:"How much less is stored because repositories share bytes, in the namespaces that you may read in full."`

	Downloads       []DailyDownloads `json:"downloads" doc:"Each of the last days, oldest first."`
	MostDownloaded  []ListedPackage  `json:"most_downloaded"`
	RecentlyUpdated []ListedPackage  `json:"recently_updated"`
}

// Scene is the gate for what spans repositories.
func (reg *Registry) Scene(ctx context.Context, by *auth.Principal) (*Scene, error) {
	rows, err := reg.store.Read.AllRepositories(ctx)
	if err != nil {
		return nil, err
	}
	s := &Scene{reg: reg, caller: by, entrances: map[int64]Address{}}
	ids, saved := make(map[repositoryKey]int64, len(rows)), map[int64]int64{}
	var virtuals []*repository
	for _, row := range rows {
		repo, err := reg.parseRepository(row.Namespace, row.Repository)
		if err != nil {
			return nil, err
		}
		ids[repositoryKey{row.Namespace, row.Repository.Name}] = repo.id
		if by.Role(auth.Place{NamespaceID: repo.namespaceID}) >= auth.Viewer {
			if _, seen := saved[repo.namespaceID]; !seen {
				saved[repo.namespaceID] = -row.NamespaceBytes
			}
			saved[repo.namespaceID] += row.Repository.SizeBytes
		}
		if repo.deleted || repo.roleOf(by) < auth.Viewer {
			continue
		}
		s.repositories = append(s.repositories, ListedRepository{row.Namespace, reg.describe(repo, row.Repository)})
		if repo.kind == Virtual {
			virtuals = append(virtuals, repo)
		} else {
			s.entrances[repo.id] = repo.address
		}
	}
	for _, virtual := range virtuals {
		for _, member := range virtual.settings.Members {
			id := ids[repositoryKey{virtual.address.Namespace, member}]
			s.entrances[id] = cmp.Or(s.entrances[id], virtual.address)
		}
	}
	for _, row := range rows {
		if _, reachable := s.entrances[row.Repository.ID]; reachable {
			s.artifacts += row.Repository.ArtifactsCount
			s.downloads += row.Repository.DownloadsCount
		}
	}
	for _, bytes := range saved {
		s.savedBytes += max(bytes, 0) // A namespace also holds bytes that wait for collection.
	}
	return s, nil
}

// Repositories lists them all in an order.
func (s *Scene) Repositories(order Order) ([]ListedRepository, error) {
	order, err := oneOf("sort", cmp.Or(order, ByName), ByName, BySize, ByDownloads, ByUpdate)
	rank := func(r *Repository) int64 {
		return map[Order]int64{BySize: r.SizeBytes, ByDownloads: r.DownloadsCount, ByUpdate: cmp.Or(r.LastUpdatedAt, new(time.Time)).UnixMilli()}[order]
	}
	places := make([]place, len(s.repositories))
	for i := range places {
		places[i] = place{id: -int64(i), rank: rank(&s.repositories[i].Repository)}
	}
	slices.SortFunc(places, higher)
	sorted := make([]ListedRepository, len(places))
	for i, p := range places {
		sorted[i] = s.repositories[-p.id]
	}
	return sorted, err
}

// Overview adds up the repositories, with the downloads of the last n days.
func (s *Scene) Overview(ctx context.Context, n int32) (o Overview, err error) {
	o = Overview{RepositoriesCount: len(s.repositories), ArtifactsCount: s.artifacts, DownloadsCount: s.downloads, SavedBytes: s.savedBytes}
	for _, repo := range s.repositories {
		o.SizeBytes += repo.SizeBytes
	}
	reachable := slices.Collect(maps.Keys(s.entrances))
	if o.Downloads, err = s.reg.repositoryDays(ctx, reachable...).last(n); err != nil {
		return o, err
	}
	rows, err := s.reg.store.Read.RepositoryPeaks(ctx, db.Column(reachable))
	if err != nil {
		return o, err
	}
	downloaded, updated := make([]place, len(rows)), make([]place, len(rows))
	for i, row := range rows {
		downloaded[i], updated[i] = place{id: row.ID, rank: row.Downloads}, place{id: row.ID, rank: row.Updated}
	}
	if o.MostDownloaded, err = s.leaders(ctx, ByDownloads, downloaded); err != nil {
		return o, err
	}
	o.RecentlyUpdated, err = s.leaders(ctx, ByUpdate, updated)
	return o, err
}

// leaders asks the repositories from the highest peak down, until none can beat what it has.
func (s *Scene) leaders(ctx context.Context, order Order, peaks []place) ([]ListedPackage, error) {
	slices.SortFunc(peaks, higher)
	var best []place
	for _, peak := range peaks {
		if peak.rank == 0 || len(best) == overviewLength && peak.rank <= best[overviewLength-1].rank {
			break
		}
		places, err := s.reg.placesAfter(ctx, peak.id, order, "", overviewLength)
		if err != nil {
			return nil, err
		}
		best = append(best, places...)
		slices.SortFunc(best, higher)
		best = best[:min(len(best), overviewLength)]
	}
	summaries, err := s.reg.summarise(ctx, best)
	return s.place(summaries), err
}

// place gives each package the address by which the caller reaches it.
func (s *Scene) place(summaries []PackageSummary) []ListedPackage {
	listed := make([]ListedPackage, len(summaries))
	for i, summary := range summaries {
		at := s.entrances[summary.repositoryID]
		listed[i] = ListedPackage{at.Namespace, at.Repository, at.Format, summary}
	}
	return listed
}
