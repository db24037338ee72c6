package registry

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/larder-registry/larder/internal/accounting"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// PackageSummary is a package in a list.
type PackageSummary struct {
	Name           string    `json:"name"`
	Description    string    `json:"description"`
	VersionsCount  int64     `json:"versions_count"`
	DownloadsCount int64     `json:"downloads_count"`
	UpdatedAt      time.Time `json:"updated_at"`
}

// VersionSummary is a version in a list.
type VersionSummary struct {
	Version          string     `json:"version"`
	SizeBytes        int64      `json:"size_bytes" doc:"Its files and all that it needs, such as an image's layers."`
	Publisher        string     `json:"publisher"`
	PublishedAt      time.Time  `json:"published_at"`
	Deprecated       string     `json:"deprecated,omitempty"`
	DownloadsCount   int64      `json:"downloads_count"`
	LastDownloadedAt *time.Time `json:"last_downloaded_at"`
	LastUsedAt       *time.Time `json:"last_used_at" doc:"Also moves with a HEAD, a 304, or a read of the version's other files."`
}

// DailyDownloads is the downloads of one day.
type DailyDownloads struct {
	Date      string `json:"date" format:"date" doc:"In UTC."`
	Downloads int64  `json:"downloads"`
}

// Packages lists, by name, the packages that have a live version. For a virtual
// repository those are what its members host or have cached.
func (rd *Reader) Packages(ctx context.Context, page paging.Request) (paging.Page[PackageSummary], error) {
	return paging.List(page,
		func(after string, size int32) ([]db.ListPackagesRow, error) {
			return firstOfAll(rd.repo.sources(), size, func(a, b db.ListPackagesRow) int { return strings.Compare(a.Name, b.Name) },
				func(repo *repository) ([]db.ListPackagesRow, error) {
					return rd.reg.store.Read.ListPackages(ctx, db.ListPackagesParams{RepositoryID: repo.id, After: after, PageSize: size})
				})
		},
		func(row db.ListPackagesRow) (string, PackageSummary, bool) {
			return row.Name, PackageSummary{row.Name, row.Description, row.VersionsCount, row.DownloadsCount, row.UpdatedAt.Time()}, true
		})
}

// firstOfAll merges ordered rows from each of several places, and keeps the
// first size. Of rows that compare equal, it keeps the earlier place's.
func firstOfAll[Place, Row any](places []Place, size int32, compare func(a, b Row) int, fetch func(Place) ([]Row, error)) (all []Row, _ error) {
	for _, place := range places {
		rows, err := fetch(place)
		if err != nil {
			return nil, err
		}
		all = append(all, rows...)
	}
	slices.SortStableFunc(all, compare)
	all = slices.CompactFunc(all, func(a, b Row) bool { return compare(a, b) == 0 })
	return all[:min(len(all), int(size))], nil
}

// packageIDs returns the rows of a package in the sources that may supply it.
func (rd *Reader) packageIDs(ctx context.Context, name string) (ids []int64, _ error) {
	p, err := rd.Package(ctx, name)
	if err != nil {
		return nil, err
	}
	for _, src := range p.sources {
		row, err := rd.reg.store.Read.PackageByName(ctx, db.PackageByNameParams{RepositoryID: src.repo.id, Name: name})
		if err == nil {
			ids = append(ids, row.ID)
		} else if !store.IsMissing(err) {
			return nil, err
		}
	}
	if ids == nil {
		return nil, rd.orMissing(errAbsent, name, "", "")
	}
	return ids, nil
}

// Versions lists a package's live versions, the last stored first.
func (rd *Reader) Versions(ctx context.Context, pkg string, page paging.Request) (paging.Page[VersionSummary], error) {
	ids, err := rd.packageIDs(ctx, pkg)
	if err != nil {
		return paging.Page[VersionSummary]{}, err
	}
	return paging.List(page,
		func(before int64, size int32) ([]db.ListVersionsRow, error) {
			return firstOfAll(ids, size, func(a, b db.ListVersionsRow) int { return cmp.Compare(b.ID, a.ID) },
				func(id int64) ([]db.ListVersionsRow, error) {
					rows, err := rd.reg.store.Read.ListVersions(ctx, db.ListVersionsParams{PackageID: id, Before: cmp.Or(before, math.MaxInt64), PageSize: size})
					if err != nil {
						return nil, err
					}
					return rows, rd.addNeededBytes(ctx, id, rows)
				})
		},
		func(row db.ListVersionsRow) (int64, VersionSummary, bool) {
			return row.ID, VersionSummary{
				Version: row.Name, SizeBytes: row.SizeBytes, Publisher: row.Publisher, PublishedAt: row.CreatedAt.Time(),
				Deprecated: row.Deprecation.String, DownloadsCount: row.DownloadsCount,
				LastDownloadedAt: db.Time(row.LastDownloaded).OrNil(), LastUsedAt: db.Time(row.LastUsed).OrNil(),
			}, true
		})
}

// Downloads lists the days that had downloads, oldest first, for one package
// or, when pkg is empty, for the repository. Days are kept by the member that
// supplied a download, so a virtual repository as a whole has none.
func (rd *Reader) Downloads(ctx context.Context, pkg string, page paging.Request) (paging.Page[DailyDownloads], error) {
	q := rd.reg.store.Read
	show := func(row db.RepositoryDownloadsRow) (int64, DailyDownloads, bool) {
		return row.Day, DailyDownloads{accounting.DayTime(row.Day).Format(time.DateOnly), row.Downloads}, true
	}
	if pkg == "" {
		return paging.List(page, func(after int64, size int32) ([]db.RepositoryDownloadsRow, error) {
			return q.RepositoryDownloads(ctx, db.RepositoryDownloadsParams{RepositoryID: rd.repo.id, After: after, PageSize: size})
		}, show)
	}
	ids, err := rd.packageIDs(ctx, pkg)
	if err != nil {
		return paging.Page[DailyDownloads]{}, err
	}
	return paging.List(page,
		func(after int64, size int32) ([]db.PackageDownloadsRow, error) {
			return q.PackageDownloads(ctx, db.PackageDownloadsParams{PackageID: ids[0], After: after, PageSize: size})
		},
		func(row db.PackageDownloadsRow) (int64, DailyDownloads, bool) {
			return show(db.RepositoryDownloadsRow(row))
		})
}
