package web

import (
	"encoding/csv"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/registry"
)

var (
	// A spreadsheet would take these for a formula, a number, a truth value or a date.
	notText = regexp.MustCompile(`(?i)^(\PL|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W?\d)`)
	// Where it splits at semicolons, a cell may begin in the middle of a field.
	innerFormula = regexp.MustCompile(`([;\t\r\n])([\s"]*[=+@-])`)
)

// cell keeps a user's text as text, by the apostrophe that spreadsheets know.
func cell(text string) string {
	if text = innerFormula.ReplaceAllString(text, "$1'$2"); notText.MatchString(text) {
		return "'" + text
	}
	return text
}

func figure(n int64) string { return strconv.FormatInt(n, 10) }

// export answers with all the pages of a list, one at a time.
func export[T any](v *visit, name string, columns []string, list func(paging.Request) (paging.Page[T], error), row func(T) []string) error {
	var sheet *csv.Writer
	begin := func() {
		if sheet == nil {
			v.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
			v.saveAs(name + ".csv")
			sheet = csv.NewWriter(v.w)
			_ = sheet.Write(columns) // The next write fails too.
		}
	}
	for item, err := range paging.All(list) {
		if err != nil && sheet == nil {
			return err
		}
		if begin(); err == nil {
			err = sheet.Write(row(item))
		}
		if err != nil {
			httpx.Abort(v.w, err)
		}
	}
	begin()
	sheet.Flush()
	return nil
}

func exportDays(v *visit, list func(paging.Request) (paging.Page[registry.DailyDownloads], error)) error {
	return export(v, "downloads", []string{"date", "downloads"}, list, func(day registry.DailyDownloads) []string {
		return []string{day.Date, figure(day.Downloads)}
	})
}

func (v *visit) exportOverview() error {
	scene, err := v.Registry.Scene(v.ctx, v.caller)
	if err != nil {
		return err
	}
	overview, err := scene.Overview(v.ctx, v.days())
	return exportDays(v, func(paging.Request) (paging.Page[registry.DailyDownloads], error) {
		return paging.Page[registry.DailyDownloads]{Items: overview.Downloads}, err
	})
}

func (v *visit) exportDays() error {
	return exportDays(v, func(page paging.Request) (paging.Page[registry.DailyDownloads], error) {
		return v.repo.Downloads(v.ctx, v.text("package"), v.text("version"), page)
	})
}

func (v *visit) exportPackages() error {
	return export(v, "packages", []string{"package", "versions", "downloads", "updated_at"},
		func(page paging.Request) (paging.Page[registry.PackageSummary], error) {
			return v.repo.Packages(v.ctx, registry.ByName, page)
		},
		func(p registry.PackageSummary) []string {
			return []string{cell(p.Name), figure(p.VersionsCount), figure(p.DownloadsCount), p.UpdatedAt.Format(time.RFC3339)}
		})
}

func (v *visit) exportVersions() error {
	return export(v, "versions", []string{"version", "downloads", "size_bytes", "publisher", "published_at", "tags"},
		func(page paging.Request) (paging.Page[registry.VersionSummary], error) {
			return v.repo.Versions(v.ctx, v.text("package"), page)
		},
		func(s registry.VersionSummary) []string {
			return []string{
				cell(s.Version), figure(s.AllDownloads()), figure(s.SizeBytes), cell(s.Publisher), s.PublishedAt.Format(time.RFC3339), cell(strings.Join(s.Tags, " ")),
			}
		})
}
