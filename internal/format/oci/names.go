package oci

import (
	"crypto"
	"regexp"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/registry"
)

const (
	maxNameLength = 255
	maxTagLength  = 128
)

var (
	nameSegment = regexp.MustCompile(`^[a-z0-9]+(?:(?:\.|_|__|-+)[a-z0-9]+)*$`)
	tagPattern  = regexp.MustCompile(`^\w[\w.-]*$`)
)

// image is what the protocol calls a repository: a package, and where it is.
type image struct {
	address registry.Address
	name    string
}

func (i image) String() string { return i.address.String() + "/" + i.name }

// parseImage leaves the namespace and repository for the gate to judge.
func parseImage(segments []string) (image, error) {
	if len(segments) < 3 {
		// A 404 lets a push go on from its HEAD to a request whose answer can say this.
		return image{}, nameUnknown.of(fault.NotFound.Errorf(
			"%.200q is too short: an image is named NAMESPACE/REPOSITORY/IMAGE, such as main/images/app", strings.Join(segments, "/")))
	}
	parsed := image{
		address: registry.Address{Namespace: segments[0], Repository: segments[1], Format: formatName},
		name:    strings.Join(segments[2:], "/"),
	}
	if !validName(parsed.name) {
		return image{}, nameInvalid.of(fault.Invalid.Errorf(
			"%.200q is not a valid image name: use up to %d lower-case letters and digits, joined by . _ - or /", parsed.name, maxNameLength))
	}
	return parsed, nil
}

func validName(name string) bool {
	for segment := range strings.SplitSeq(name, "/") {
		if !nameSegment.MatchString(segment) {
			return false
		}
	}
	return len(name) <= maxNameLength
}

func checkTag(tag string) error {
	if len(tag) > maxTagLength || !tagPattern.MatchString(tag) {
		return fault.Invalid.Errorf("%.200q is not a valid tag: use up to %d letters, digits and . _ -, and begin with neither . nor -", tag, maxTagLength)
	}
	return nil
}

// isDigest tells the two kinds of reference apart.
func isDigest(ref string) bool { return strings.Contains(ref, ":") }

func parseDigest(text string) (digest.Digest, error) {
	d, err := digest.Parse(text)
	if err != nil || d.Algorithm() != digest.SHA256 && d.Algorithm() != digest.SHA512 {
		return "", digestInvalid.of(fault.Invalid.Errorf("%.200q is not a sha256 or sha512 digest in lower-case hex", text))
	}
	return d, nil
}

func manifestPath(d digest.Digest) string { return "manifests/" + string(d) }
func blobPath(d digest.Digest) string     { return "blobs/" + string(d) }

// hashesFor returns what it takes to verify d besides SHA-256, which is always computed.
func hashesFor(d digest.Digest) []crypto.Hash {
	if d.Algorithm() == digest.SHA512 {
		return []crypto.Hash{crypto.SHA512}
	}
	return nil
}

// verify fails unless content, staged with [hashesFor], has the digest claimed.
func verify(content *registry.Staged, claimed digest.Digest) error {
	actual := content.Digests.SHA256
	if claimed.Algorithm() == digest.SHA512 {
		actual = content.Digests.SHA512
	}
	if actual != claimed.Encoded() {
		return digestInvalid.of(fault.Invalid.Errorf(
			"the %d bytes received have the digest %s:%s, not %s", content.Size, claimed.Algorithm(), actual, claimed))
	}
	return nil
}
