package npm

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/upstream"
)

var pull = registry.Pull{Fetch: fetchPackument, Parse: parsePackument, Open: openFile, OpensOnlyListed: true, Probe: probe}

// fetchPackument always asks for the full form, from which every other derives.
func fetchPackument(ctx context.Context, from *upstream.Endpoint, name string, _ registry.Topic, unless upstream.Validators) (upstream.Document, error) {
	if checkName(name) != nil {
		return upstream.Document{}, fault.NotFound
	}
	return from.Fetch(ctx, upstream.Request{Path: []string{name}, Accept: jsonType, Unless: unless})
}

func parsePackument(name string, _ registry.Topic, body []byte) (*registry.Contents, error) {
	document, err := parseObject(bytes.TrimPrefix(body, []byte("\ufeff")))
	if err != nil {
		return nil, err
	}
	// An unpublished package keeps its times.
	if document.get("versions").Kind() != '{' && document.get("time").Kind() != '{' {
		return nil, errors.New("it is not a packument")
	}
	if theirs := document.text("name"); theirs != name && strings.EqualFold(theirs, name) {
		return nil, fmt.Errorf("the package is spelled %s", theirs) // Rules go by the exact name.
	}
	times := map[string]time.Time{}
	for _, entry := range document.child("time") {
		times[entry.name], _ = time.Parse(time.RFC3339, textOf(entry.value)) // The core dates what has no time.
	}
	contents := &registry.Contents{Name: name, CreatedAt: times["created"], UpdatedAt: times["modified"]}
	tags := document.child("dist-tags")
	latest, listed := tags.text(latestTag), map[string]bool{}
	for _, entry := range document.child("versions") {
		manifest, err := parseObject(entry.value)
		if err != nil || listed[entry.name] || entry.name == "" || strings.Contains(entry.name, "/") {
			continue // One odd version must not take the others with it.
		}
		listed[entry.name] = true
		version := registry.Version{
			Name: entry.name, PublishedAt: times[entry.name], Metadata: entry.value, Publisher: manifest.child("_npmUser").text("name"),
		}
		if message := manifest.get("deprecated"); message == nil || message.Kind() == '"' {
			version.Deprecation = new(textOf(message))
		}
		if entry.name == latest {
			version.Readme = []byte(document.text("readme"))
		}
		contents.Versions = append(contents.Versions, version)
	}
	for _, tag := range tags {
		if version := textOf(tag.value); listed[version] {
			contents.Tags = append(contents.Tags, registry.Tag{Name: tag.name, Version: version})
		}
	}
	return contents, nil
}

func identify(name, file string) registry.Identity {
	for _, suffix := range []string{tarballSuffix, provenanceSuffix} {
		if bare, ok := strings.CutSuffix(file, suffix); ok {
			if version, ok := strings.CutPrefix(bare, path.Base(name)+"-"); ok {
				return registry.Identity{Version: version, Payload: suffix == tarballSuffix}
			}
		}
	}
	return registry.Identity{}
}

// openFile goes by the packument, since a tarball may lie at any address.
func openFile(ctx context.Context, from registry.Origin, file string) (*registry.Offer, error) {
	name := identify(from.Name, file).Version
	if name == "" {
		return nil, fault.NotFound
	}
	version, err := from.Version(ctx, name)
	if err != nil {
		return nil, err
	}
	manifest, err := parseObject(version.Metadata)
	if err != nil {
		return nil, err
	}
	dist := manifest.child("dist")
	if strings.HasSuffix(file, provenanceSuffix) {
		return openAttestations(ctx, from, dist)
	}
	response, err := from.Open(ctx, upstream.Request{Link: dist.text("tarball"), Path: append(strings.Split(from.Name, "/"), "-", file)}) //nolint:bodyclose // The core closes an offer.
	if errors.Is(err, fault.NotFound) {
		// Another member's tarball would not match the integrity that is listed.
		return nil, from.Garbled(fmt.Errorf("it lists version %s, and has no tarball for it", name))
	}
	return &registry.Offer{
		NewFile: registry.NewFile{Counted: true, Version: version}, Response: response, Limit: from.Limits.File,
		Expect: strongestDigest(dist), Description: manifest.text("description"),
	}, err
}

func openAttestations(ctx context.Context, from registry.Origin, dist object) (*registry.Offer, error) {
	link := dist.child("attestations").text("url")
	if link == "" {
		return nil, fault.NotFound
	}
	response, err := from.Open(ctx, upstream.Request{Link: link}) //nolint:bodyclose // The core closes an offer.
	return &registry.Offer{NewFile: registry.NewFile{MediaType: jsonType}, Response: response, Limit: from.Limits.Manifest}, err
}

// strongestDigest picks the one that clients check.
func strongestDigest(dist object) registry.Digests {
	given := map[string]string{}
	for algorithm, claimed := range integrityOf(dist) {
		if raw, err := base64.StdEncoding.DecodeString(claimed); err == nil {
			given[algorithm] = hex.EncodeToString(raw)
		}
	}
	switch {
	case given["sha512"] != "":
		return registry.Digests{SHA512: given["sha512"]}
	case given["sha256"] != "":
		return registry.Digests{SHA256: given["sha256"]}
	case given["sha1"] != "":
		return registry.Digests{SHA1: given["sha1"]}
	}
	return registry.Digests{SHA1: dist.text("shasum")}
}

// probe takes a 404 as an answer, since not every registry has this route.
func probe(ctx context.Context, from *upstream.Endpoint) error {
	if _, err := from.Fetch(ctx, upstream.Request{Path: []string{"-", "ping"}}); !errors.Is(err, fault.NotFound) {
		return err
	}
	return nil
}

// predecessor is the highest allowed version below a tag's own. It is a
// prerelease only if that one is, and only latest may go back a major version.
func predecessor(tag registry.Tag, allowed []registry.Version) string {
	withheld, err := semver.NewVersion(tag.Version)
	if err != nil {
		return ""
	}
	var best *semver.Version
	for _, version := range allowed {
		v, err := semver.NewVersion(version.Name)
		if err == nil && v.LessThan(withheld) && (v.Prerelease() == "" || withheld.Prerelease() != "") &&
			(tag.Name == latestTag || v.Major() == withheld.Major()) && (best == nil || best.LessThan(v)) {
			best = v
		}
	}
	if best == nil {
		return ""
	}
	return best.Original()
}
