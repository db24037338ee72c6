package npm

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/httpx"
)

const (
	defaultSearchSize = 20
	maxSearchSize     = 250
)

type searchAnswer struct {
	Objects []searchHit `json:"objects"`
	Total   int64       `json:"total"`
	Time    time.Time   `json:"time"`
}

type searchHit struct {
	Package searchPackage `json:"package"`
}

// searchPackage always has maintainers, date and links, or npm crashes.
type searchPackage struct {
	Name        string            `json:"name"`
	Version     string            `json:"version"`
	Description string            `json:"description"`
	Keywords    []string          `json:"keywords"`
	Date        time.Time         `json:"date"`
	Links       map[string]string `json:"links"`
	Publisher   person            `json:"publisher"`
	Maintainers []person          `json:"maintainers"`
}

type person struct {
	Username string `json:"username"`
}

func (req *request) search() error {
	ctx, query := req.r.Context(), req.r.URL.Query()
	size, sizeErr := count("size", query.Get("size"), defaultSearchSize)
	from, fromErr := count("from", query.Get("from"), 0)
	if err := errors.Join(sizeErr, fromErr); err != nil {
		return err
	}
	found, total, err := req.repo.Search(ctx, query.Get("text"), from, min(size, maxSearchSize))
	if err != nil {
		return err
	}
	answer := searchAnswer{Total: total, Time: time.Now().UTC()}
	for _, name := range found {
		hit, err := req.describe(ctx, name)
		if errors.Is(err, fault.NotFound) {
			continue // Unpublished a moment ago.
		}
		if err != nil {
			return err
		}
		answer.Objects = append(answer.Objects, searchHit{hit})
	}
	httpx.JSON(req.w, http.StatusOK, answer)
	return nil
}

func (req *request) describe(ctx context.Context, name string) (searchPackage, error) {
	pkg, err := req.repo.Package(ctx, name)
	if err != nil {
		return searchPackage{}, err
	}
	version, err := latestOf(ctx, pkg)
	if err != nil {
		return searchPackage{}, err
	}
	manifest, err := parseObject(version.Metadata)
	links := map[string]string{"npm": req.baseURL() + name}
	if homepage := manifest.text("homepage"); homepage != "" {
		links["homepage"] = homepage
	}
	return searchPackage{
		Name: name, Version: version.Name, Description: manifest.text("description"), Keywords: keywordsOf(manifest),
		Date: version.PublishedAt, Links: links, Publisher: person{version.Publisher}, Maintainers: []person{{version.Publisher}},
	}, err
}

func count(name, text string, usual int32) (int32, error) {
	if text == "" {
		return usual, nil
	}
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n < 0 {
		return 0, fault.Invalid.Errorf("%s must be a whole number that is not negative", name)
	}
	return int32(n), nil
}
