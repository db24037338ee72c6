package maven

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/upstream"
)

var pull = registry.Pull{Fetch: fetchMetadata, Parse: parseMetadata, Open: openFile, Probe: probe, ReleasedAt: releasedAt}

func segmentsOf(pkg, file string) []string { return httpx.Segments(repositoryPath(pkg, file)) }

func identify(pkg, file string) registry.Identity {
	at, _ := locate(segmentsOf(pkg, file)) // What is not in the layout is no version's.
	return registry.Identity{Version: at.version, Series: at.series, Overwritten: at.overwritten(), Payload: at.counted()}
}

func fetchMetadata(ctx context.Context, from *upstream.Endpoint, pkg string, topic registry.Topic, unless upstream.Validators) (upstream.Document, error) {
	if packageAt(segmentsOf(pkg, "")) != pkg {
		return upstream.Document{}, fault.NotFound
	}
	return from.Fetch(ctx, upstream.Request{Path: segmentsOf(pkg, path.Join(topic.Series, metadataName)), Unless: unless})
}

func parseMetadata(pkg string, topic registry.Topic, body []byte) (*registry.Contents, error) {
	var document metadata
	if err := newDecoder(bytes.NewReader(body)).Decode(&document); err != nil {
		return nil, fmt.Errorf("it is not a %s: %w", metadataName, err)
	}
	v := cmp.Or(document.Versioning, &versioning{})
	contents := &registry.Contents{Name: pkg, UpdatedAt: parseStamp(v.LastUpdated), Attributes: map[string]string{}}
	if topic.Series != "" {
		contents.Versions = buildsOf(v, pkg, topic.Series)
		return contents, nil
	}
	for _, name := range listOf(v.Versions) {
		if name = strings.TrimSpace(name); name != "" && checkSegments([]string{name}) == nil {
			version := registry.Version{Name: name}
			if isSnapshot(name) {
				version.Series = name
			}
			contents.Versions = append(contents.Versions, version)
		}
	}
	for _, p := range listOf(document.Plugins) {
		if prefix, value := p.attribute(); prefix != "" && contents.Attributes[prefix] == "" {
			contents.Attributes[prefix] = value
		}
	}
	return contents, nil
}

func listOf[T any](list *[]T) []T {
	if list == nil {
		return nil
	}
	return *list
}

// buildsOf returns the builds that a snapshot's metadata names, with their files.
func buildsOf(v *versioning, pkg, series string) (builds []registry.Version) {
	_, artifact, _ := strings.Cut(pkg, ":")
	places := map[string]int{}
	for _, entry := range listOf(v.SnapshotVersions) {
		name, updated := strings.TrimSpace(entry.Value), parseStamp(entry.Updated)
		i, known := places[name]
		if !known {
			i, builds = len(builds), append(builds, registry.Version{Name: name, Series: series, PublishedAt: updated})
			places[name] = i
		}
		file := strings.TrimSuffix(artifact+"-"+name+"-"+strings.TrimSpace(entry.Classifier), "-") + "." + strings.TrimSpace(entry.Extension)
		builds[i].Files = append(builds[i].Files, registry.FileEntry{Path: series + "/" + file, CreatedAt: updated})
	}
	switch {
	case builds != nil:
		return builds
	case v.Snapshot != nil && v.Snapshot.Timestamp != "": // Maven 2 lists no files.
		name := fmt.Sprintf("%s%s-%d", strings.TrimSuffix(series, snapshotSuffix), strings.TrimSpace(v.Snapshot.Timestamp), v.Snapshot.BuildNumber)
		return []registry.Version{{Name: name, Series: series}}
	}
	return []registry.Version{{Name: series, Series: series}}
}

// parseStamp returns zero for what is not a time.
func parseStamp(text string) time.Time {
	t, _ := time.Parse(stampLayout, strings.TrimSpace(text))
	return t
}

func lastModified(header http.Header) time.Time {
	t, _ := http.ParseTime(header.Get("Last-Modified")) // The core dates what has no time.
	return t
}

// releasedAt goes by the pom, since metadata dates no version.
func releasedAt(ctx context.Context, from *upstream.Endpoint, pkg string, v registry.Version) (time.Time, error) {
	_, artifact, _ := strings.Cut(pkg, ":")
	pom := cmp.Or(v.Series, v.Name) + "/" + artifact + "-" + v.Name + ".pom"
	answer, err := from.Fetch(ctx, upstream.Request{Method: http.MethodHead, Path: segmentsOf(pkg, pom)})
	return lastModified(answer.Header), err
}

func openFile(ctx context.Context, from registry.Origin, file string) (*registry.Offer, error) {
	segments := segmentsOf(from.Name, file)
	at, err := locate(segments)
	if err != nil || at.pkg != from.Name || at.file != file || at.metadata {
		return nil, fault.NotFound
	}
	response, err := from.Open(ctx, upstream.Request{Path: segments, Unless: from.Unless})
	if err != nil || response.StatusCode == http.StatusNotModified {
		return &registry.Offer{Response: response}, err
	}
	sha1, err := announcedSHA1(ctx, from, file, response.Header)
	if err != nil {
		return nil, errors.Join(err, response.Body.Close())
	}
	offer := &registry.Offer{NewFile: at.newFile(nil), Response: response, Limit: from.Limits.File, Expect: registry.Digests{SHA1: sha1}, Hashes: registry.AllHashes}
	offer.Version.PublishedAt = lastModified(response.Header)
	return offer, nil
}

// announcedSHA1 returns the checksum that every Maven repository is expected to have, or "".
func announcedSHA1(ctx context.Context, from registry.Origin, file string, header http.Header) (string, error) {
	sha1 := algorithms[0]
	if digest := header.Get(sha1.header); len(digest) == sha1.digits {
		return digest, nil
	}
	answer, err := from.Open(ctx, upstream.Request{Path: segmentsOf(from.Name, file+sha1.suffix)})
	if errors.Is(err, fault.NotFound) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	defer answer.Body.Close()
	digest, err := sha1.read(answer.Body)
	if err != nil {
		return "", from.Garbled(err)
	}
	return digest, nil
}

// probe takes a 404 as an answer, since a repository need not list its root.
func probe(ctx context.Context, from *upstream.Endpoint) error {
	if _, err := from.Fetch(ctx, upstream.Request{Method: http.MethodHead}); !errors.Is(err, fault.NotFound) {
		return err
	}
	return nil
}
