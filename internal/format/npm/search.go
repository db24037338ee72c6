package npm

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/upstream"
)

const (
	defaultSearchSize = 20
	maxSearchSize     = 250
	maxSearchOffset   = 10_000
	// searchPatience is how long an upstream has before the cache answers instead.
	searchPatience = 5 * time.Second
)

type searchAnswer struct {
	Objects []jsontext.Value `json:"objects"`
	Total   int64            `json:"total"`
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

// search pages through the hosted packages that match, and then through each upstream's.
type search struct {
	*request
	text       string
	from, size int32
	answer     searchAnswer
	shown      map[string]bool
}

func (req *request) search() error {
	ctx, query := req.r.Context(), req.r.URL.Query()
	size, sizeErr := count("size", query.Get("size"), defaultSearchSize)
	from, fromErr := count("from", query.Get("from"), 0)
	upstreams, err := req.repo.Upstreams()
	if err := errors.Join(sizeErr, fromErr, err); err != nil {
		return err
	}
	if from > maxSearchOffset {
		return fault.Invalid.Errorf("a search reaches at most %d results deep; add a word", maxSearchOffset)
	}
	s := &search{request: req, text: query.Get("text"), from: from, size: min(size, maxSearchSize), shown: map[string]bool{}}
	if err := s.addStored(ctx, registry.Hosted); err != nil {
		return err
	}
	private, err := s.namesHosted(ctx)
	if err != nil {
		return err
	}
	answered := !private
	for _, from := range upstreams {
		answered = !private && s.addUpstream(ctx, from) == nil && answered
	}
	if !answered {
		if err := s.addStored(ctx, registry.Remote); err != nil {
			return err
		}
	}
	httpx.JSON(req.w, http.StatusOK, s.answer)
	return nil
}

// window returns the part of the next source's results that the page needs.
func (s *search) window() (skip, size int32) {
	return int32(max(int64(s.from)-s.answer.Total, 0)), s.size - int32(len(s.answer.Objects))
}

func (s *search) add(name string, hit jsontext.Value) {
	if !s.shown[name] && len(s.answer.Objects) < int(s.size) {
		s.shown[name], s.answer.Objects = true, append(s.answer.Objects, hit)
	}
}

func (s *search) addStored(ctx context.Context, kind registry.Kind) error {
	skip, size := s.window()
	found, total, err := s.repo.Search(ctx, kind, s.text, skip, size)
	if err != nil {
		return err
	}
	s.answer.Total += total
	for _, name := range found {
		// One that was unpublished a moment ago, or is withheld, is left out.
		if err := s.addListed(ctx, name); err != nil && !errors.Is(err, fault.NotFound) && !errors.Is(err, fault.Forbidden) {
			return err
		}
	}
	return nil
}

// addListed shows a package as the repository lists it.
func (s *search) addListed(ctx context.Context, name string) error {
	pkg, view, err := s.view(name, registry.View{Variant: "search hit", Selection: everything}, searchHit)
	if err != nil {
		return err
	}
	hit, err := pkg.Listing(ctx, view)
	if err == nil {
		s.add(name, hit.Body)
	}
	return err
}

func searchHit(_ context.Context, _ *registry.Package, contents *registry.Contents, base string) (object, error) {
	version, err := latestOf(contents)
	if err != nil {
		return nil, err
	}
	manifest, err := parseObject(version.Metadata)
	if err != nil {
		return nil, err
	}
	links := map[string]string{"npm": base + contents.Name}
	if homepage := manifest.text("homepage"); homepage != "" {
		links["homepage"] = homepage
	}
	hit, err := json.Marshal(searchPackage{
		Name: contents.Name, Version: version.Name, Description: manifest.text("description"), Keywords: keywordsOf(manifest),
		Date: version.PublishedAt, Links: links, Publisher: person{version.Publisher}, Maintainers: []person{{version.Publisher}},
	}, lenient, json.Deterministic(true))
	return object{{"package", hit}}, err
}

// namesHosted reports whether passing the text on would tell an upstream a hosted name.
func (s *search) namesHosted(ctx context.Context) (bool, error) {
	for word := range strings.FieldsSeq(s.text) {
		if hosted, err := s.hosts(ctx, word); hosted || err != nil {
			return hosted, err
		}
	}
	return false, nil
}

func (s *search) addUpstream(ctx context.Context, from *upstream.Endpoint) error {
	if from.Down() {
		return from.Stalled()
	}
	skip, size := s.window()
	query := url.Values{"text": {s.text}, "from": {strconv.Itoa(int(skip))}, "size": {strconv.Itoa(int(max(size, 1)))}}
	patient, cancel := context.WithTimeout(ctx, searchPatience)
	defer cancel()
	document, err := from.Fetch(patient, upstream.Request{Path: s.path, Query: query, Accept: jsonType, Aside: true})
	if err != nil {
		return err
	}
	if err := httpx.CheckEntries(document.Body, maxSearchOffset); err != nil {
		return err
	}
	var theirs searchAnswer
	if err := json.Unmarshal(document.Body, &theirs, lenient); err != nil {
		return err
	}
	s.answer.Total += max(theirs.Total, int64(len(theirs.Objects)))
	for _, hit := range theirs.Objects {
		fields, _ := parseObject(hit)
		about := fields.child("package")
		name := about.text("name")
		if hosted, err := s.hosts(ctx, name); err != nil {
			return err
		} else if hosted || checkName(name) != nil {
			continue
		}
		pkg, err := s.repo.Package(ctx, name)
		if err != nil {
			return err
		}
		published, _ := time.Parse(time.RFC3339, about.text("date"))
		if pkg.Admits(registry.Version{Name: about.text("version"), PublishedAt: published}) {
			s.add(name, hit)
		} else if patient.Err() == nil {
			_ = s.addListed(patient, name) // With no allowed version to show in time, it is left out.
		}
	}
	return nil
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
