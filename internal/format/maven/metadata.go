package maven

import (
	"cmp"
	"context"
	"encoding/xml"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/registry"
)

// metadata is maven-metadata.xml at any of its three levels.
type metadata struct {
	XMLName      xml.Name    `xml:"metadata"`
	ModelVersion string      `xml:"modelVersion,attr,omitempty"`
	GroupID      string      `xml:"groupId,omitempty"`
	ArtifactID   string      `xml:"artifactId,omitempty"`
	Version      string      `xml:"version,omitempty"`
	Versioning   *versioning `xml:"versioning"`
	Plugins      *[]plugin   `xml:"plugins>plugin"`
}

// The lists are pointers because encoding/xml would write the parent of an empty one.
type versioning struct {
	Latest           string             `xml:"latest,omitempty"`
	Release          string             `xml:"release,omitempty"`
	Versions         *[]string          `xml:"versions>version"`
	Snapshot         *snapshot          `xml:"snapshot"`
	LastUpdated      string             `xml:"lastUpdated,omitempty"`
	SnapshotVersions *[]snapshotVersion `xml:"snapshotVersions>snapshotVersion"`
}

type snapshot struct {
	Timestamp   string `xml:"timestamp,omitempty"`
	BuildNumber int    `xml:"buildNumber,omitempty"`
}

type snapshotVersion struct {
	Classifier string `xml:"classifier,omitempty"`
	Extension  string `xml:"extension"`
	Value      string `xml:"value"`
	Updated    string `xml:"updated,omitempty"`
}

// plugin lets `mvn PREFIX:goal` find an artifact. It is kept as an attribute of
// the group's package, PREFIX = "ARTIFACT:NAME".
type plugin struct {
	Name       string `xml:"name,omitempty"`
	Prefix     string `xml:"prefix"`
	ArtifactID string `xml:"artifactId"`
}

func (p plugin) attribute() (name, value string) {
	return strings.TrimSpace(p.Prefix), strings.TrimSpace(p.ArtifactID) + ":" + strings.TrimSpace(p.Name)
}

const stampLayout = "20060102150405"

// stamp writes a time as metadata does. An unknown time is empty.
func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(stampLayout)
}

// metadataView shows a package, or one of its snapshots. Its variant is the
// document's path in the package.
func metadataView(at location) registry.View {
	view := registry.View{Variant: at.file, MediaType: xmlType, Selection: at.snapshot()}
	if at.series == "" {
		view.Parts = registry.WithVersions | registry.WithAttributes
	}
	view.Render = func(_ context.Context, contents *registry.Contents) ([]byte, error) {
		document := metadata{ModelVersion: "1.1.0", Version: at.series}
		if at.series != "" {
			document.Versioning = snapshotVersioning(contents, at.series)
		} else {
			document.Versioning, document.Plugins = artifactVersioning(contents), pluginsOf(contents)
		}
		if document.Versioning != nil {
			group, artifact, _ := strings.Cut(contents.Name, ":")
			document.GroupID, document.ArtifactID = strings.ReplaceAll(group, "/", "."), artifact
		} else if document.Plugins == nil {
			return nil, fault.NotFound.Errorf("there is nothing for %s to list", repositoryPath(at.pkg, at.file))
		}
		body, err := xml.MarshalIndent(document, "", "  ")
		return slices.Concat([]byte(xml.Header), body, []byte("\n")), err
	}
	return view
}

func artifactVersioning(contents *registry.Contents) *versioning {
	if len(contents.Versions) == 0 {
		return nil
	}
	var updated time.Time
	if contents.Revision == 0 {
		updated = contents.UpdatedAt // What is known of an upstream's versions may still improve; this stays.
	}
	listed := make([]string, len(contents.Versions))
	for i, version := range contents.Versions {
		listed[i] = cmp.Or(version.Series, version.Name)
		if version.PublishedAt.After(updated) {
			updated = version.PublishedAt
		}
	}
	listed = sortVersions(listed)
	v := &versioning{Latest: listed[len(listed)-1], Versions: &listed, LastUpdated: stamp(updated)}
	for _, version := range listed {
		if !isSnapshot(version) {
			v.Release = version
		}
	}
	return v
}

func snapshotVersioning(contents *registry.Contents, series string) *versioning {
	if len(contents.Versions) == 0 {
		return nil
	}
	var newest build
	highest := 0
	for _, version := range contents.Versions {
		b := buildOf(version.Name, version.PublishedAt)
		if highest = max(highest, b.number); b.compare(newest) > 0 {
			newest = b
		}
	}
	v := &versioning{LastUpdated: newest.updated}
	if highest > 0 {
		// Without a timestamp, the number only tells the next deployment where to go on.
		v.Snapshot = &snapshot{newest.timestamp, cmp.Or(newest.number, highest)}
	}

	var entries []snapshotVersion
	seen := map[snapshotVersion]bool{}
	for _, file := range filesOf(contents, series) {
		if entry := (snapshotVersion{Classifier: file.name.classifier, Extension: file.name.extension}); !seen[entry] {
			seen[entry] = true
			entry.Value, entry.Updated = file.build.version, file.build.updated
			entries = append(entries, entry)
		}
	}
	if entries != nil {
		v.SnapshotVersions = &entries
	}
	return v
}

func pluginsOf(contents *registry.Contents) *[]plugin {
	if len(contents.Attributes) == 0 {
		return nil
	}
	var plugins []plugin
	for _, prefix := range slices.Sorted(maps.Keys(contents.Attributes)) {
		artifact, name, _ := strings.Cut(contents.Attributes[prefix], ":")
		plugins = append(plugins, plugin{name, prefix, artifact})
	}
	return &plugins
}

// readPlugins returns, as attributes, the one part of an uploaded document that
// the files do not already tell. The rest goes by without being kept in memory.
func readPlugins(body io.Reader) (map[string]string, error) {
	var document struct {
		XMLName xml.Name `xml:"metadata"`
		Plugins []plugin `xml:"plugins>plugin"`
	}
	if err := newDecoder(body).Decode(&document); err != nil {
		if refusal := fault.Of(err); refusal.Kind == fault.TooLarge || refusal.Kind == fault.Stalled {
			return nil, refusal
		}
		return nil, fault.Invalid.Errorf("the body is not a %s: %.200v", metadataName, err)
	}
	attributes := map[string]string{}
	for _, p := range document.Plugins {
		prefix, value := p.attribute()
		if artifact := strings.TrimSpace(p.ArtifactID); artifact == "" || checkSegments([]string{artifact}) != nil {
			return nil, fault.Invalid.Errorf("the plugin with the prefix %.80q needs an artifactId, and %.80q is none", prefix, artifact)
		}
		if prefix != "" { // Without one, nothing can look the plugin up.
			attributes[prefix] = value
		}
	}
	return attributes, nil
}
