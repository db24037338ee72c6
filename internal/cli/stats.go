package cli

import (
	"fmt"
	"slices"
	"time"

	"github.com/larder-registry/larder/internal/registry"
)

const statsDays = 14

type statsCommand struct {
	Namespace namespaceName `arg:"" optional:"" help:"Only this namespace."`
}

type repositoryStats struct {
	Repository     string `json:"repository"`
	Format         string `json:"format"`
	ArtifactsCount int64  `json:"artifacts_count"`
	SizeBytes      int64  `json:"size_bytes"`
	DownloadsCount int64  `json:"downloads_count"`
	// Daily ends with today, in UTC. A virtual repository has no days of its own.
	Today *int64  `json:"today,omitzero"`
	Daily []int64 `json:"daily,omitzero"`
	Trend string  `json:"last_14_days,omitzero"`
}

func (c *statsCommand) Run(s *session) (err error) {
	var report struct {
		Repositories []repositoryStats    `json:"repositories"`
		Namespaces   []registry.Namespace `json:"namespaces"`
		Overview     *registry.Overview   `json:"overview,omitzero"`
	}
	if report.Namespaces, err = c.namespaces(s); err != nil {
		return err
	}
	for _, namespace := range report.Namespaces {
		in := namespaceName(namespace.Name)
		repositories, err := fetchAll[registry.Repository](s, in.path()+"/repositories")
		if err != nil {
			return err
		}
		for _, repo := range repositories {
			stats, err := statsOf(s, repositoryName{place{in, repo.Name}}, repo)
			if err != nil {
				return err
			}
			report.Repositories = append(report.Repositories, stats)
		}
	}
	if c.Namespace == "" {
		if report.Overview, err = fetch[*registry.Overview](s, "/overview"); err != nil {
			return err
		}
	}
	if s.JSON {
		return printJSON(s.Out, report)
	}
	if err := printList(s, report.Repositories, []string{"repository", "format", "artifacts_count", "size_bytes", "downloads_count", "today", "last_14_days"}); err != nil {
		return err
	}
	fmt.Fprintln(s.Out)
	if err := printList(s, report.Namespaces, namespaceColumns); err != nil || report.Overview == nil || len(report.Overview.MostDownloaded) == 0 {
		return err
	}
	fmt.Fprintln(s.Out, "\nMost downloaded:")
	return printList(s, report.Overview.MostDownloaded, []string{"name", "namespace", "repository", "downloads_count"})
}

func (c *statsCommand) namespaces(s *session) ([]registry.Namespace, error) {
	if c.Namespace == "" {
		return fetchAll[registry.Namespace](s, "/namespaces")
	}
	namespace, err := fetch[registry.Namespace](s, c.Namespace.path())
	return []registry.Namespace{namespace}, err
}

func statsOf(s *session, name repositoryName, repo registry.Repository) (repositoryStats, error) {
	stats := repositoryStats{
		Repository: name.String(), Format: repo.Format, ArtifactsCount: repo.ArtifactsCount, SizeBytes: repo.SizeBytes, DownloadsCount: repo.DownloadsCount,
	}
	if repo.Kind == registry.Virtual {
		return stats, nil
	}
	stats.Daily = make([]int64, statsDays)
	days, err := fetchAll[registry.DailyDownloads](s, name.path()+"/downloads")
	first := time.Now().UTC().AddDate(0, 0, 1-statsDays)
	for i := range stats.Daily {
		date := first.AddDate(0, 0, i).Format(time.DateOnly)
		if at := slices.IndexFunc(days, func(day registry.DailyDownloads) bool { return day.Date == date }); at >= 0 {
			stats.Daily[i] = days[at].Downloads
		}
	}
	if stats.Today = &stats.Daily[statsDays-1]; !s.JSON {
		stats.Trend = sparkline(stats.Daily)
	}
	return stats, err
}

// sparkline rounds up, so that only a day without downloads is flat.
func sparkline(counts []int64) string {
	bars, peak := []rune("▁▂▃▄▅▆▇█"), max(slices.Max(counts), 1)
	line := make([]rune, len(counts))
	for i, count := range counts {
		line[i] = bars[(max(count, 0)*int64(len(bars)-1)+peak-1)/peak]
	}
	return string(line)
}
