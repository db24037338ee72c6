package npm

import (
	"path"
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/larder-registry/larder/internal/fault"
)

const (
	maxNameLength    = 214
	maxVersionLength = 256
	// maxVersionNumber is the largest integer that JavaScript holds exactly.
	maxVersionNumber = 1<<53 - 1

	latestTag     = "latest"
	tarballSuffix = ".tgz"
	// urlSafe is what encodeURIComponent leaves alone. Capitals are legal in old packages.
	urlSafe = `[A-Za-z0-9._~!*'()-]+`
)

var (
	namePattern = regexp.MustCompile(`^(@` + urlSafe + `/)?` + urlSafe + `$`)
	tagPattern  = regexp.MustCompile(`^` + urlSafe + `$`)
)

func checkName(name string) error {
	if len(name) > maxNameLength || !namePattern.MatchString(name) || name[0] == '_' || path.Base(name)[0] == '.' ||
		name == "node_modules" || name == "favicon.ico" {
		return fault.Invalid.Errorf("%.250q is not a valid package name: use up to %d characters that are safe in a URL, and no leading dot or underscore", name, maxNameLength)
	}
	return nil
}

// cleanVersion spells a version as npm does: without a leading "v", and without
// build metadata, which no range can tell apart.
func cleanVersion(text string) (string, error) {
	bare, _, _ := strings.Cut(strings.TrimLeft(strings.TrimSpace(text), "=v"), "+")
	v, err := semver.StrictNewVersion(bare)
	if err != nil || len(bare) > maxVersionLength || max(v.Major(), v.Minor(), v.Patch()) > maxVersionNumber {
		return "", fault.Invalid.Errorf("%.80q is not a semantic version such as 1.2.3", text)
	}
	return bare, nil
}

func checkTag(tag string) error {
	if len(tag) > maxNameLength || !tagPattern.MatchString(tag) || strings.Trim(tag, ".") == "" {
		return fault.Invalid.Errorf("%.80q is not a valid tag: use characters that are safe in a URL", tag)
	}
	if _, err := semver.NewConstraint(tag); err == nil {
		return fault.Invalid.Errorf("%q cannot be a tag, because it reads as a version range", tag)
	}
	return nil
}

// tarballName leaves out the scope, as the conventional address does.
func tarballName(name, version string) string { return path.Base(name) + "-" + version + tarballSuffix }

func provenanceName(name, version string) string {
	return path.Base(name) + "-" + version + provenanceSuffix
}
