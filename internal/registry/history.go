package registry

import (
	"context"
	"time"

	"github.com/larder-registry/larder/internal/accounting"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/store/db"
)

// maxHistory is the most days in one history.
const maxHistory = 3660

// DailyDownloads is the downloads of one day.
type DailyDownloads struct {
	Date      string `json:"date" format:"date" doc:"In UTC."`
	Downloads int64  `json:"downloads"`
}

func daily(day, downloads int64) DailyDownloads {
	return DailyDownloads{accounting.DayTime(day).Format(time.DateOnly), downloads}
}

// days reads, in order, up to size days with downloads that follow the given one.
type days func(after int64, size int32) ([]db.RepositoryDaysRow, error)

func (reg *Registry) repositoryDays(ctx context.Context, ids ...int64) days {
	return func(after int64, size int32) ([]db.RepositoryDaysRow, error) {
		return reg.store.Read.RepositoryDays(ctx, db.RepositoryDaysParams{Ids: db.Column(ids), After: after, PageSize: size})
	}
}

func asDays[Row db.PackageDaysRow | db.VersionDaysRow](rows []Row, err error) ([]db.RepositoryDaysRow, error) {
	converted := make([]db.RepositoryDaysRow, len(rows))
	for i, row := range rows {
		converted[i] = db.RepositoryDaysRow(row)
	}
	return converted, err
}

func (rd *Reader) daysOf(ctx context.Context, pkg, version string) (days, error) {
	q := rd.reg.store.Read
	if pkg == "" {
		return rd.reg.repositoryDays(ctx, rd.repo.id), nil
	}
	if version != "" {
		_, row, err := rd.storedVersion(ctx, pkg, version)
		return func(after int64, size int32) ([]db.RepositoryDaysRow, error) {
			return asDays(q.VersionDays(ctx, db.VersionDaysParams{VersionID: row.ID, After: after, PageSize: size}))
		}, err
	}
	held, err := rd.stored(ctx, pkg)
	return func(after int64, size int32) ([]db.RepositoryDaysRow, error) {
		return asDays(q.PackageDays(ctx, db.PackageDaysParams{RepositoryID: held[0].source().repo.id, PackageID: held[0].packageID, After: after, PageSize: size}))
	}, err
}

// Downloads lists the days that had downloads, oldest first: of a version, of a
// package when version is empty, or of the repository when both are. Days are
// kept by the member that supplied a download, so a virtual repository as a whole has none.
func (rd *Reader) Downloads(ctx context.Context, pkg, version string, page paging.Request) (paging.Page[DailyDownloads], error) {
	read, err := rd.daysOf(ctx, pkg, version)
	if err != nil {
		return paging.Page[DailyDownloads]{}, err
	}
	return paging.List(page, read, func(row db.RepositoryDaysRow) (int64, DailyDownloads, bool) {
		return row.Day, daily(row.Day, row.Downloads), true
	})
}

// History is [Reader.Downloads] for each of the last n days, today included.
func (rd *Reader) History(ctx context.Context, pkg, version string, n int32) ([]DailyDownloads, error) {
	read, err := rd.daysOf(ctx, pkg, version)
	if err != nil {
		return nil, err
	}
	return read.last(n)
}

func (read days) last(n int32) ([]DailyDownloads, error) {
	if n < 1 || n > maxHistory {
		return nil, fault.Invalid.Errorf("a history has 1 to %d days", maxHistory)
	}
	first := accounting.Day(time.Now()) - int64(n) + 1
	rows, err := read(first-1, n)
	downloads := make(map[int64]int64, len(rows))
	for _, row := range rows {
		downloads[row.Day] = row.Downloads
	}
	history := make([]DailyDownloads, n)
	for i := range int64(n) {
		history[i] = daily(first+i, downloads[first+i])
	}
	return history, err
}
