package maven

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/registry"
)

const (
	metadataName = "maven-metadata.xml"
	catalogName  = "archetype-catalog.xml"
	maxPath      = 1000
)

// ivyFolders are where Ivy's own layout sorts a version's files by type.
var ivyFolders = []string{"ivys", "jars", "poms", "srcs", "docs", "bundles", "wars", "zips"}

// swapDots turns folders into a group and back. Swapping keeps the one folder
// com.example, which Ivy writes, apart from com/example.
var swapDots = strings.NewReplacer("/", ".", ".", "/")

// location is a path of the repository in the core's terms.
type location struct {
	// pkg is "group:artifact", and file is the path below that artifact's folder.
	pkg, file string
	// version is empty for metadata and for the archetype catalogue.
	version string
	// series is set in a snapshot's folder, to that folder's name.
	series string
	// metadata says that the file is generated.
	metadata bool
	// checksum is set when the path names a checksum of the file.
	checksum *algorithm
}

// packageAt names the package that owns a folder. Any folder has one: a group's
// plugins are kept in the package that an artifact in its place would be.
func packageAt(folder []string) string {
	if len(folder) == 0 {
		return ":"
	}
	last := len(folder) - 1
	return groupAt(folder[:last]) + ":" + folder[last]
}

func groupAt(folder []string) string { return swapDots.Replace(strings.Join(folder, "/")) }

// repositoryPath is the inverse of [locate].
func repositoryPath(pkg, file string) string {
	group, artifact, _ := strings.Cut(pkg, ":")
	return path.Join(swapDots.Replace(group), artifact, file)
}

// locate fails with [fault.Invalid] when no file can have the path.
func locate(segments []string) (at location, _ error) {
	if err := checkSegments(segments); err != nil {
		return at, err
	}
	if len(segments) == 0 {
		return at, notInLayout(segments)
	}
	depth := len(segments) - 1
	name := segments[depth]
	name, at.checksum = cutChecksum(name)

	// The folders from owned on lie inside the package.
	owned := depth
	switch {
	case name == catalogName && depth == 0:
	case name == metadataName && depth > 0:
		at.metadata = true
		if depth >= 3 && isSnapshot(segments[depth-1]) {
			owned, at.series = depth-1, segments[depth-1]
		}
	case strings.HasPrefix(name, metadataName):
		return at, fault.Invalid.Errorf("%s is generated for each group, artifact and snapshot, so %s cannot be kept here", metadataName, name)
	case depth >= 4 && slices.Contains(ivyFolders, segments[depth-1]) && strings.Contains(name, "."):
		owned, at.version = depth-2, segments[depth-2]
	case depth >= 3 && belongs(name, segments[depth-2], segments[depth-1]):
		owned, at.version = depth-1, segments[depth-1]
	default:
		return at, notInLayout(segments)
	}
	at.pkg, at.file = packageAt(segments[:owned]), name
	for _, folder := range slices.Backward(segments[owned:depth]) {
		at.file = folder + "/" + at.file
	}

	if isSnapshot(at.version) {
		at.series = at.version
		if file, ok := parseSnapshotFile(at.series, name); ok {
			at.version = file.version
		}
	} else if series, ok := seriesOfBuild(at.version); ok {
		return at, fault.Invalid.Errorf("%s is a snapshot build, whose files belong in the folder %s", at.version, series)
	}
	return at, nil
}

// belongs is looser than Maven's ARTIFACT-VERSION[-CLASSIFIER].EXTENSION. sbt's
// plugins leave the Scala version out of the name, and Ivy may leave out the version.
func belongs(name, artifact, version string) bool {
	return strings.Contains(name, ".") &&
		(strings.HasPrefix(name, artifact) || strings.Contains(name, "-"+strings.TrimSuffix(version, snapshotSuffix)) || isIvyDescriptor(name))
}

func isIvyDescriptor(name string) bool {
	return strings.HasPrefix(name, "ivy.xml") || strings.HasPrefix(name, "ivy-") && strings.HasSuffix(name, ".xml")
}

func notInLayout(segments []string) error {
	return fault.Invalid.Errorf("/%s is not of the form /GROUP/ARTIFACT/VERSION/ARTIFACT-VERSION[-CLASSIFIER].EXTENSION", strings.Join(segments, "/"))
}

// checkSegments refuses what a client could not store under the same name.
func checkSegments(segments []string) error {
	length := 0
	for _, segment := range segments {
		if length += len(segment) + 1; length > maxPath {
			return fault.Invalid.Errorf("the path is longer than %d bytes", maxPath)
		}
		if segment == "." || segment == ".." || segment != strings.TrimSpace(segment) {
			return fault.Invalid.Errorf("%q cannot be part of a path: it is only dots, or has a space at one end", segment)
		}
		for _, r := range segment {
			if !unicode.IsPrint(r) || strings.ContainsRune(`\:"<>|?*`, r) {
				return fault.Invalid.Errorf("%q cannot be part of a path: it holds %q", segment, r)
			}
		}
	}
	return nil
}

// overwritten reports whether tools publish other bytes to the same path: the
// archetype catalogue, and a snapshot without a timestamp.
func (at location) overwritten() bool { return at.version == at.series }

// snapshot selects the builds of the location's series, if it has one.
func (at location) snapshot() registry.Selection {
	return registry.Selection{Topic: registry.Topic{Series: at.series}}
}

func (at location) newFile(content *registry.Staged) registry.NewFile {
	return registry.NewFile{
		Path: at.file, Content: content, MediaType: at.mediaType(), Counted: at.counted(), Secondary: at.counted() && at.classified(),
		Version: registry.Version{Name: at.version, Series: at.series},
	}
}

// companions describe, sign or list the parts of an artifact.
var companions = []string{
	".pom", ".module", ".asc", ".sig", ".sigstore", ".sigstore.json",
	"-cyclonedx.json", "-cyclonedx.xml", ".spdx.json",
}

// classified reports whether the file is beside a version's main artifact, as its sources are.
func (at location) classified() bool {
	folder, name := path.Split(at.file)
	return strings.Contains(name, "-"+at.version+"-") || strings.HasSuffix(folder, "/srcs/") || strings.HasSuffix(folder, "/docs/")
}

// counted reports whether delivering the file is a download.
func (at location) counted() bool {
	name := path.Base(at.file)
	return at.version != "" && !isIvyDescriptor(name) &&
		!slices.ContainsFunc(companions, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

const (
	xmlType  = "application/xml"
	textType = "text/plain; charset=utf-8"
)

var mediaTypes = map[string]string{
	".jar": "application/java-archive", ".war": "application/java-archive", ".ear": "application/java-archive",
	".pom": xmlType, ".xml": xmlType, ".module": "application/json", ".json": "application/json",
	".zip": "application/zip", ".asc": textType,
}

// mediaType is empty for a file of no known kind.
func (at location) mediaType() string { return mediaTypes[path.Ext(at.file)] }
