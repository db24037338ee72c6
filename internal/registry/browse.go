package registry

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// VersionSummary is a version in a list.
type VersionSummary struct {
	Version     string    `json:"version"`
	Tags        []string  `json:"tags,omitempty"`
	BelongsTo   string    `json:"belongs_to,omitempty" doc:"A version that needs this one, as an index does, or to which it is attached."`
	SizeBytes   int64     `json:"size_bytes" doc:"Its files and all that it needs, such as an image's layers."`
	Publisher   string    `json:"publisher"`
	PublishedAt time.Time `json:"published_at"`
	Deprecated  string    `json:"deprecated,omitempty"`
	Withheld    string    `json:"withheld,omitempty" doc:"The rule that keeps it from clients."`

	DownloadsCount       int64      `json:"downloads_count"`
	NeededDownloadsCount int64      `json:"needed_downloads_count,omitempty" doc:"Of the versions that it needs. An index is downloaded through its images."`
	LastDownloadedAt     *time.Time `json:"last_downloaded_at"`
	LastUsedAt           *time.Time `json:"last_used_at" doc:"Also moves with a HEAD, a 304, or a read of the version's other files."`

	id int64
}

// AllDownloads counts those of the versions that it needs as well.
func (v VersionSummary) AllDownloads() int64 { return v.DownloadsCount + v.NeededDownloadsCount }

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

// storedPackage is a package as one of its sources stores it.
type storedPackage struct {
	*Package
	index     int
	packageID int64
}

func (h storedPackage) source() source { return h.sources[h.index] }

// stored finds a package in the sources that may supply it, and fails if none has it.
func (rd *Reader) stored(ctx context.Context, name string) (held []storedPackage, _ error) {
	p, err := rd.Package(ctx, name)
	if err != nil {
		return nil, err
	}
	for i, src := range p.sources {
		row, err := rd.reg.store.Read.PackageByName(ctx, db.PackageByNameParams{RepositoryID: src.repo.id, Name: name})
		if err == nil {
			held = append(held, storedPackage{p, i, row.ID})
		} else if !store.IsMissing(err) {
			return nil, err
		}
	}
	if held == nil {
		return nil, rd.orMissing(errAbsent, name, "", "")
	}
	return held, nil
}

// Versions lists a package's live versions, the last stored first.
func (rd *Reader) Versions(ctx context.Context, pkg string, page paging.Request) (paging.Page[VersionSummary], error) {
	held, err := rd.stored(ctx, pkg)
	if err != nil {
		return paging.Page[VersionSummary]{}, err
	}
	return paging.List(page,
		func(before int64, size int32) ([]VersionSummary, error) {
			return firstOfAll(held, size, func(a, b VersionSummary) int { return cmp.Compare(b.id, a.id) },
				func(h storedPackage) ([]VersionSummary, error) {
					return h.versions(ctx, cmp.Or(before, math.MaxInt64), size)
				})
		},
		func(v VersionSummary) (int64, VersionSummary, bool) { return v.id, v, true })
}

func (h storedPackage) versions(ctx context.Context, before int64, size int32) ([]VersionSummary, error) {
	rows, err := h.reg.store.Read.ListVersions(ctx, db.ListVersionsParams{PackageID: h.packageID, Before: before, PageSize: size})
	if err != nil {
		return nil, err
	}
	if err := h.addNeededBytes(ctx, h.packageID, rows); err != nil {
		return nil, err
	}
	ids := make([]int64, len(rows))
	for i, row := range rows {
		ids[i] = row.ID
	}
	tags, err := h.reg.tagsOf(ctx, ids)
	versions, pol := make([]VersionSummary, len(rows)), h.policyAt(h.index)
	for i, row := range rows {
		v := VersionSummary{
			Version: row.Name, Tags: tags[row.ID], BelongsTo: row.BelongsTo, SizeBytes: row.SizeBytes, Publisher: row.Publisher, PublishedAt: row.CreatedAt.Time(),
			Deprecated: row.Deprecation.String, DownloadsCount: row.DownloadsCount, NeededDownloadsCount: row.NeededDownloads,
			LastDownloadedAt: db.Time(row.LastDownloaded).OrNil(), LastUsedAt: db.Time(row.LastUsed).OrNil(), id: row.ID,
		}
		var aliases []string
		if h.repo.format.TagsNameVersions {
			aliases = v.Tags
		}
		if _, refusal := pol.admit(Version{Name: v.Version, Series: row.Series, PublishedAt: v.PublishedAt}, aliases...); refusal != nil {
			v.Withheld = refusal.Error()
		}
		versions[i] = v
	}
	return versions, err
}
