package oci

import (
	"bytes"
	"context"
	"errors"
	"math"
	"net/http"
	"net/url"
	"sort"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/registry"
)

const maxCataloguePage = 1000

// page asks for up to size names that sort after last.
type page struct {
	last string
	size int32
}

func (req *request) page(maxSize int32) (page, error) {
	query := req.r.URL.Query()
	p := page{query.Get("last"), maxSize}
	if n := query.Get("n"); n != "" {
		size, err := strconv.ParseUint(n, 10, 64)
		if err != nil {
			return p, paginationInvalid.of(fault.Invalid.Errorf("n must be a whole number from 0, not %.40q", n))
		}
		p.size = int32(min(size, uint64(maxSize)))
	}
	return p, nil
}

// cut takes names that were fetched with one to spare, and links to the next page if there is one.
func (req *request) cut(p page, names []string, location string) []string {
	if len(names) <= int(p.size) {
		return names
	}
	if p.size > 0 {
		next := url.Values{"last": {names[p.size-1]}, "n": {strconv.Itoa(int(p.size))}}
		req.w.Header().Set("Link", "<"+location+"?"+next.Encode()+`>; rel="next"`)
	}
	return names[:p.size]
}

func (req *request) catalogue() error {
	caller, err := req.challenged()
	if err != nil {
		return err
	}
	p, err := req.page(maxCataloguePage)
	if err != nil {
		return err
	}
	names, err := req.reg.Catalogue(req.r.Context(), caller, formatName, p.last, p.size+1)
	if err == nil {
		httpx.JSON(req.w, http.StatusOK, map[string][]string{"repositories": req.cut(p, names, "/v2/_catalog")})
	}
	return err
}

type tagList struct {
	Name string   `json:"name"`
	Tags []string `json:"tags"`
}

func (req *request) tags() error {
	pkg, err := req.pkg()
	if err != nil {
		return err
	}
	name := req.repo.Address().String() + "/" + req.image.name
	if req.r.URL.RawQuery == "" {
		return pkg.ServeListing(req.w, req.r, allTags(name))
	}
	p, err := req.page(math.MaxInt32 - 1)
	if err != nil {
		return err
	}
	lines, err := pkg.Listing(req.r.Context(), tagLines)
	if err == nil {
		httpx.JSON(req.w, http.StatusOK, tagList{name, req.cut(p, linesAfter(lines.Body, p.last, int(p.size)+1), req.location("tags/list"))})
	}
	return err
}

func allTags(name string) registry.View {
	return registry.View{
		Variant: "tags of " + name, MediaType: "application/json", Selection: registry.Selection{Parts: registry.WithTags},
		Render: func(_ context.Context, contents *registry.Contents) ([]byte, error) {
			list := tagList{name, make([]string, len(contents.Tags))}
			for i, tag := range contents.Tags {
				list.Tags[i] = tag.Name
			}
			return json.Marshal(list)
		},
	}
}

// tagLines is the one listing from which every page of tags is cut.
var tagLines = registry.View{
	Variant: "tag lines", Selection: registry.Selection{Parts: registry.WithTags},
	Render: func(_ context.Context, contents *registry.Contents) (lines []byte, _ error) {
		for _, tag := range contents.Tags {
			lines = append(append(lines, tag.Name...), '\n')
		}
		return lines, nil
	},
}

// linesAfter returns up to n of text's sorted lines that come after last.
func linesAfter(text []byte, last string, n int) (lines []string) {
	start := sort.Search(len(text), func(i int) bool {
		line := text[bytes.LastIndexByte(text[:i], '\n')+1 : i+bytes.IndexByte(text[i:], '\n')]
		return string(line) > last
	})
	for line := range bytes.Lines(text[start:]) {
		if len(lines) == n {
			break
		}
		lines = append(lines, string(line[:len(line)-1]))
	}
	return lines
}

type referrerList struct {
	SchemaVersion int              `json:"schemaVersion"`
	MediaType     string           `json:"mediaType"`
	Manifests     []jsontext.Value `json:"manifests"`
}

var noReferrers = referrerList{SchemaVersion: 2, MediaType: v1.MediaTypeImageIndex}

func (req *request) referrers() error {
	subject, err := parseDigest(req.ref)
	if err != nil {
		return err
	}
	artifactType := req.r.URL.Query().Get("artifactType")
	if artifactType != "" {
		req.w.Header().Set("OCI-Filters-Applied", "artifactType")
	}
	pkg, err := req.pkg()
	if err == nil {
		err = pkg.ServeListing(req.w, req.r, referrersOf(string(subject), artifactType))
	}
	// A 404 would tell the client that the registry lacks this route.
	if errors.Is(err, fault.NotFound) {
		req.w.Header().Set("Content-Type", noReferrers.MediaType)
		httpx.JSON(req.w, http.StatusOK, noReferrers)
		return nil
	}
	return err
}

func referrersOf(subject, artifactType string) registry.View {
	// No media type holds a space, so one in the query is a + that was not escaped.
	artifactType = strings.ReplaceAll(artifactType, " ", "+")
	return registry.View{
		Variant: "referrers " + subject + " " + artifactType, MediaType: noReferrers.MediaType, Selection: registry.Selection{Topic: registry.Topic{Subject: subject}},
		Render: func(_ context.Context, contents *registry.Contents) ([]byte, error) {
			list := noReferrers
			for _, version := range contents.Versions {
				if len(version.Metadata) == 0 {
					continue // It is attached by its tag alone.
				}
				var entry v1.Descriptor
				if err := json.Unmarshal(version.Metadata, &entry); err != nil {
					return nil, err
				}
				if artifactType == "" || entry.ArtifactType == artifactType {
					list.Manifests = append(list.Manifests, version.Metadata)
				}
			}
			return json.Marshal(list)
		},
	}
}
