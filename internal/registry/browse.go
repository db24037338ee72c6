package registry

import (
	"cmp"
	"context"
	"math"
	"strings"
	"time"

	"github.com/larder-registry/larder/internal/accounting"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/store/db"
)

const maxSearchWords = 16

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

// Packages lists, by name, the packages that have a live version.
func (rd *Reader) Packages(ctx context.Context, page paging.Request) (paging.Page[PackageSummary], error) {
	return paging.List(page,
		func(after string, size int32) ([]db.ListPackagesRow, error) {
			return rd.reg.store.Read.ListPackages(ctx, db.ListPackagesParams{RepositoryID: rd.repo.id, After: after, PageSize: size})
		},
		func(row db.ListPackagesRow) (string, PackageSummary, bool) {
			return row.Name, PackageSummary{row.Name, row.Description, row.VersionsCount, row.DownloadsCount, row.UpdatedAt.Time()}, true
		})
}

func (rd *Reader) packageID(ctx context.Context, name string) (int64, error) {
	p := Package{Reader: rd, key: packageKey{rd.repo.id, name}}
	row, err := rd.reg.store.Read.PackageByName(ctx, db.PackageByNameParams{RepositoryID: rd.repo.id, Name: name})
	return row.ID, p.orMissing(err, "", "")
}

// Versions lists a package's live versions, the last published first.
func (rd *Reader) Versions(ctx context.Context, pkg string, page paging.Request) (paging.Page[VersionSummary], error) {
	id, err := rd.packageID(ctx, pkg)
	if err != nil {
		return paging.Page[VersionSummary]{}, err
	}
	return paging.List(page,
		func(before int64, size int32) ([]db.ListVersionsRow, error) {
			rows, err := rd.reg.store.Read.ListVersions(ctx, db.ListVersionsParams{PackageID: id, Before: cmp.Or(before, math.MaxInt64), PageSize: size})
			if err != nil {
				return nil, err
			}
			return rows, rd.addNeededBytes(ctx, id, rows)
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
// or, when pkg is empty, for the repository.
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
	id, err := rd.packageID(ctx, pkg)
	if err != nil {
		return paging.Page[DailyDownloads]{}, err
	}
	return paging.List(page,
		func(after int64, size int32) ([]db.PackageDownloadsRow, error) {
			return q.PackageDownloads(ctx, db.PackageDownloadsParams{PackageID: id, After: after, PageSize: size})
		},
		func(row db.PackageDownloadsRow) (int64, DailyDownloads, bool) {
			return show(db.RepositoryDownloadsRow(row))
		})
}

var likeEscaper = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")

// Search finds the packages whose name, description or keywords hold every
// word of text. It returns up to size names after skip, and how many match.
func (rd *Reader) Search(ctx context.Context, text string, skip, size int32) (found []string, total int64, _ error) {
	words := strings.Fields(strings.ToLower(text))
	if len(words) > maxSearchWords || len(text) > maxSearchText {
		return nil, 0, fault.Invalid.Errorf("a search takes at most %d words and %d bytes", maxSearchWords, maxSearchText)
	}
	patterns := [][]string{{"%"}}
	for _, word := range words {
		patterns = append(patterns, []string{"%" + likeEscaper.Replace(word) + "%"})
	}
	first := min(1, len(words))
	others, err := db.Table(patterns[first+1:])
	if err != nil {
		return nil, 0, err
	}
	rows, err := rd.reg.store.Read.SearchPackages(ctx, db.SearchPackagesParams{
		RepositoryID: rd.repo.id, Phrase: strings.Join(words, " "), FirstPattern: patterns[first][0], Patterns: others, Skip: skip, PageSize: size,
	})
	for _, row := range rows {
		found, total = append(found, row.Name), row.Total
	}
	return found, total, err
}
