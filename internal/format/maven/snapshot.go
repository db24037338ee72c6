package maven

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/registry"
)

const (
	snapshotSuffix = "SNAPSHOT"
	// buildStamp takes the place of snapshotSuffix in the version of one build.
	buildStamp = `(\d{8}\.\d{6})-(\d{1,9})`
)

var (
	buildVersion = regexp.MustCompile(`^(.*-)?` + buildStamp + `$`)
	finalStamp   = regexp.MustCompile(buildStamp + `$`)
	// afterVersion matches from the stamp to the end of a file's name. A dot
	// before a digit stays in the classifier, as in -scala_2.13.tar.gz.
	afterVersion = regexp.MustCompile(`^(` + snapshotSuffix + `|` + buildStamp + `)(?:-([^.]+(?:\.\d[^.]*)*))?\.(.+)$`)
)

func isSnapshot(version string) bool { return strings.HasSuffix(version, snapshotSuffix) }

// seriesOfBuild turns 1.0-20270102.170000-3 into 1.0-SNAPSHOT.
func seriesOfBuild(version string) (string, bool) {
	const shortest = len("20270102.170000-3")
	if len(version) < shortest {
		return "", false
	}
	match := buildVersion.FindStringSubmatch(version)
	if match == nil {
		return "", false
	}
	return match[1] + snapshotSuffix, true
}

// build places one deployment of a snapshot among the others.
type build struct {
	version string
	// timestamp is empty, and number zero, for files that are named -SNAPSHOT.
	timestamp string
	number    int
	// updated is in the layout of [stamp].
	updated string
}

// buildOf dates a version by its name or, if that has no timestamp, by stored.
func buildOf(version string, stored time.Time) build {
	match := finalStamp.FindStringSubmatch(version)
	if match == nil {
		return build{version: version, updated: stamp(stored)}
	}
	number, _ := strconv.Atoi(match[2]) // It has at most nine digits.
	return build{version, match[1], number, strings.Replace(match[1], ".", "", 1)}
}

// compare goes by time first, as Maven does: each repository has its own build numbers.
func (b build) compare(other build) int {
	return cmp.Or(cmp.Compare(b.updated, other.updated), cmp.Compare(b.number, other.number), cmp.Compare(b.version, other.version))
}

// snapshotFile is a file's name taken apart: STEM VERSION [-CLASSIFIER] .EXTENSION.
type snapshotFile struct{ stem, version, classifier, extension string }

func parseSnapshotFile(series, name string) (snapshotFile, bool) {
	base := strings.TrimSuffix(series, snapshotSuffix)
	// The artifact's own name may hold the base too, as in log4j-1.2-api-1.2-SNAPSHOT.jar.
	for start := 1; start < len(name); start++ {
		if name[start-1] != '-' || !strings.HasPrefix(name[start:], base) {
			continue
		}
		if match := afterVersion.FindStringSubmatch(name[start+len(base):]); match != nil {
			return snapshotFile{name[:start], base + match[1], match[4], match[5]}, true
		}
	}
	return snapshotFile{}, false
}

// builtFile is a file of one build.
type builtFile struct {
	path  string
	name  snapshotFile
	build build
}

// filesOf returns the files of a series that Maven can ask for, the newest first.
func filesOf(contents *registry.Contents, series string) []builtFile {
	var (
		files []builtFile
		// unlisted is the newest build whose upstream names no files. It replaces all before it.
		unlisted build
	)
	for _, version := range contents.Versions {
		if b := buildOf(version.Name, time.Time{}); len(version.Files) == 0 && b.compare(unlisted) > 0 {
			unlisted = b
		}
		for _, file := range version.Files {
			if name, ok := parseSnapshotFile(series, path.Base(file.Path)); ok && path.Dir(file.Path) == series {
				files = append(files, builtFile{file.Path, name, buildOf(version.Name, file.CreatedAt)})
			}
		}
	}
	files = slices.DeleteFunc(files, func(f builtFile) bool { return f.build.compare(unlisted) < 0 })
	slices.SortFunc(files, func(a, b builtFile) int { return cmp.Or(b.build.compare(a.build), cmp.Compare(a.path, b.path)) })
	return files
}

// newestView gives the path of the newest file that a name with -SNAPSHOT stands for.
func newestView(at location) registry.View {
	return registry.View{
		Variant: at.file, MediaType: textType, Selection: at.snapshot(),
		Render: func(_ context.Context, contents *registry.Contents) ([]byte, error) {
			want, _ := parseSnapshotFile(at.series, path.Base(at.file))
			for _, file := range filesOf(contents, at.series) {
				if file.name.version = at.series; file.name == want && path.Dir(at.file) == at.series {
					return []byte(file.path), nil
				}
			}
			return nil, fault.NotFound.Errorf("no build of %s has the file %s", contents.Name, at.file)
		},
	}
}
