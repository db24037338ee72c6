package oci

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/upstream"
)

const (
	maxPages      = 1000
	maxListedSize = 64 << 20
	maxListed     = 1_000_000
)

var (
	pull = registry.Pull{Fetch: fetchTopic, Parse: parseTopic, Open: openFile, Probe: probe, CleanAddress: cleanAddress, Alias: aliasOf}

	manifestTypes = strings.Join([]string{v1.MediaTypeImageIndex, v1.MediaTypeImageManifest, dockerListType, dockerManifestType}, ", ")
	nextLink      = regexp.MustCompile(`<([^>]+)>[^<]*\brel="?next\b`)

	// ageless dates a signature or the like, which nobody runs and which must be
	// there as soon as its image is old enough.
	ageless = time.Unix(1, 0)
)

func versionPath(version string) string { return manifestPath(digest.Digest(version)) }

func identify(_, path string) registry.Identity {
	if d, isManifest := strings.CutPrefix(path, manifestPath("")); isManifest {
		return registry.Identity{Version: d}
	}
	return registry.Identity{Payload: true}
}

// listed is the stored form of a list of tags or of referrers, with all its pages.
type listed struct {
	Tags      []string         `json:"tags,omitempty"`
	Manifests []jsontext.Value `json:"manifests,omitempty"`
}

func fetchTopic(ctx context.Context, from *upstream.Endpoint, name string, topic registry.Topic, _ upstream.Validators) (upstream.Document, error) {
	switch {
	case !validName(name):
		return upstream.Document{}, fault.NotFound
	case topic.Tag != "":
		return resolveTag(ctx, from, name, topic.Tag)
	case topic.Subject == "":
		return fetchPages(ctx, from, below(from, name, "tags/list", "application/json"))
	}
	req := below(from, name, "referrers/"+topic.Subject, v1.MediaTypeImageIndex)
	req.Optional = true
	referrers, err := fetchPages(ctx, from, req)
	if errors.Is(err, fault.NotFound) || errors.Is(err, fault.Unsupported) {
		// Where a registry lacks that route, clients keep the same list under a tag.
		tag := strings.Replace(topic.Subject, ":", "-", 1)
		return fetchPages(ctx, from, below(from, name, "manifests/"+tag[:min(len(tag), len("sha256-")+64)], v1.MediaTypeImageIndex))
	}
	return referrers, err
}

// resolveTag returns the tag's digest as the document. It asks with HEAD, which
// Docker Hub does not count against its limit of pulls.
func resolveTag(ctx context.Context, from *upstream.Endpoint, name, tag string) (upstream.Document, error) {
	if checkTag(tag) != nil {
		return upstream.Document{}, fault.NotFound
	}
	req := below(from, name, "manifests/"+tag, manifestTypes)
	req.Method = http.MethodHead
	answer, err := from.Fetch(ctx, req)
	if err != nil && !errors.Is(err, fault.Unsupported) {
		return answer, err
	}
	d := answer.Header.Get(digestHeader)
	if d == "" {
		req.Method = ""
		if answer, err = from.Fetch(ctx, req); err != nil {
			return answer, err
		}
		if _, err := parseManifest(answer.Body, answer.Header.Get("Content-Type")); err != nil {
			return answer, from.Garbled(err)
		}
		d = digest.FromBytes(answer.Body).String()
	}
	return upstream.Document{Body: []byte(d)}, nil
}

func fetchPages(ctx context.Context, from *upstream.Endpoint, req upstream.Request) (upstream.Document, error) {
	var all listed
	for pages, size := 1, 0; pages <= maxPages && size <= maxListedSize && len(all.Tags)+len(all.Manifests) <= maxListed; pages++ {
		answer, err := from.Fetch(ctx, req)
		if err != nil && pages > 1 {
			err = from.Garbled(err) // A missing page is not a missing image.
		}
		if err != nil {
			return answer, err
		}
		if err := httpx.CheckEntries(answer.Body, maxListed); err != nil {
			return answer, from.Garbled(err)
		}
		var page listed
		if err := json.Unmarshal(answer.Body, &page); err != nil {
			return answer, from.Garbled(err)
		}
		all.Tags, all.Manifests, size = append(all.Tags, page.Tags...), append(all.Manifests, page.Manifests...), size+len(answer.Body)

		link := nextLink.FindStringSubmatch(strings.Join(answer.Header.Values("Link"), ","))
		if link == nil {
			body, err := json.Marshal(all)
			return upstream.Document{Body: body}, err
		}
		if req.Link, err = resolve(req.Link, link[1]); err != nil {
			return answer, from.Garbled(err)
		}
	}
	return upstream.Document{}, from.Garbled(errors.New("its list does not end"))
}

func resolve(base, link string) (string, error) {
	address, err := url.Parse(base)
	if err == nil {
		address, err = address.Parse(link)
	}
	if err != nil {
		return "", err
	}
	return address.String(), nil
}

func parseTopic(name string, topic registry.Topic, body []byte) (*registry.Contents, error) {
	contents := &registry.Contents{Name: name}
	if topic.Tag != "" {
		d, err := parseDigest(string(body))
		version := registry.Version{Name: string(d)}
		if attachmentTag.MatchString(topic.Tag) {
			version.PublishedAt = ageless
		}
		contents.Tags, contents.Versions = []registry.Tag{{Name: topic.Tag, Version: version.Name}}, []registry.Version{version}
		return contents, err
	}
	var all listed
	if err := json.Unmarshal(body, &all); err != nil {
		return nil, err
	}
	for _, tag := range all.Tags {
		if checkTag(tag) == nil {
			contents.Tags = append(contents.Tags, registry.Tag{Name: tag})
		}
	}
	for _, entry := range all.Manifests {
		var referrer v1.Descriptor
		if err := json.Unmarshal(entry, &referrer); err != nil {
			return nil, err
		}
		contents.Versions = append(contents.Versions, registry.Version{Name: string(referrer.Digest), Metadata: entry, PublishedAt: ageless})
	}
	return contents, nil
}

func openFile(ctx context.Context, from registry.Origin, path string) (*registry.Offer, error) {
	_, ref, _ := strings.Cut(path, "/")
	d, err := parseDigest(ref)
	if err != nil || !validName(from.Name) || path != blobPath(d) && path != manifestPath(d) {
		return nil, fault.NotFound
	}
	offer := &registry.Offer{Limit: from.Limits.Blob, Expect: registry.Digests{SHA256: d.Encoded()}}
	if d.Algorithm() == digest.SHA512 {
		offer.Expect = registry.Digests{SHA512: d.Encoded()}
	}
	if path == blobPath(d) {
		offer.Response, err = from.Open(ctx, below(from.Endpoint, from.Name, path, "")) //nolint:bodyclose // The core closes an offer.
		return offer, err
	}
	offer.Response, err = from.Open(ctx, below(from.Endpoint, from.Name, path, manifestTypes)) //nolint:bodyclose // The core closes an offer.
	if err != nil {
		return nil, err
	}
	offer.Limit = from.Limits.Manifest
	if err := describeManifest(offer, d); err != nil {
		return nil, from.Garbled(err)
	}
	return offer, nil
}

// describeManifest reads an offered manifest, and leaves the same bytes in its place.
func describeManifest(offer *registry.Offer, d digest.Digest) error {
	response := offer.Response
	body, err := io.ReadAll(offer.Limit.Reader(response.Body))
	if err = errors.Join(err, response.Body.Close()); err != nil {
		return err
	}
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	m, err := parseManifest(body, response.Header.Get("Content-Type"))
	if err != nil {
		return err
	}
	if offer.NewFile, err = m.file(d, &registry.Staged{Size: response.ContentLength}, nil); err != nil {
		return err
	}
	offer.Subject = m.subject(nil)
	for _, need := range m.needs() {
		offer.Needs = append(offer.Needs, need.Path)
	}
	for _, child := range m.Manifests {
		offer.Children = append(offer.Children, string(child.Digest))
	}
	if !offer.Counted && m.Config != nil && (offer.Subject == "" || !slices.Contains(runnableConfigs, m.Config.MediaType)) {
		offer.Version.PublishedAt = ageless
	}
	return nil
}

var runnableConfigs = []string{v1.MediaTypeImageConfig, dockerConfigType}

func probe(ctx context.Context, from *upstream.Endpoint) error {
	root, _ := splitAddress(from.URL())
	_, err := from.Fetch(ctx, upstream.Request{Link: root.String() + "/"})
	return err
}
