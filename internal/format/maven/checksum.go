package maven

import (
	"io"
	"net/http"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/registry"
)

// checksumLimit leaves room for a file's name beside its digest.
var checksumLimit = httpx.Limit{Bytes: 8 << 10, Setting: "a checksum file"}

// algorithm is one kind of checksum file.
type algorithm struct {
	name, suffix, header string
	digits               int
	of                   func(registry.Digests) string
}

var algorithms = []*algorithm{
	{"SHA-1", ".sha1", "X-Checksum-Sha1", 40, func(d registry.Digests) string { return d.SHA1 }},
	{"MD5", ".md5", "X-Checksum-Md5", 32, func(d registry.Digests) string { return d.MD5 }},
	{"SHA-256", ".sha256", "X-Checksum-Sha256", 64, func(d registry.Digests) string { return d.SHA256 }},
	{"SHA-512", ".sha512", "X-Checksum-Sha512", 128, func(d registry.Digests) string { return d.SHA512 }},
}

// cutChecksum returns the name of the file that a checksum file is about, or name and nil.
func cutChecksum(name string) (string, *algorithm) {
	for _, a := range algorithms {
		if subject, ok := strings.CutSuffix(name, a.suffix); ok {
			return subject, a
		}
	}
	return name, nil
}

// announce spares Maven and Gradle the request for a checksum file.
func announce(header http.Header, digests registry.Digests) {
	values := make([]string, len(algorithms))
	for i, a := range algorithms {
		if values[i] = a.of(digests); values[i] != "" {
			header[a.header] = values[i : i+1 : i+1]
		}
	}
}

// A digest stands first, as sha1sum writes it, or last, as in "SHA1 (a.jar) = …".
var digestForms = []*regexp.Regexp{
	regexp.MustCompile(`^\\?([[:xdigit:]]+)(?:\s|$)`),
	regexp.MustCompile(`[\s=]([[:xdigit:]]+)$`),
}

// read returns the digest in a checksum file, in lower case.
func (a *algorithm) read(body io.Reader) (string, error) {
	raw, err := io.ReadAll(transform.NewReader(checksumLimit.Reader(body), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return "", err
	}
	text := strings.TrimSpace(string(raw))
	for _, form := range digestForms {
		if match := form.FindStringSubmatch(text); match != nil && len(match[1]) == a.digits {
			return strings.ToLower(match[1]), nil
		}
	}
	return "", fault.Invalid.Errorf("a %s file begins or ends with %d hex digits, and this one is %.140q", a.suffix, a.digits, text)
}

// verify fails with [fault.Invalid] unless claimed is the file's digest.
func (a *algorithm) verify(claimed, file string, digests registry.Digests) error {
	if actual := a.of(digests); !strings.EqualFold(claimed, actual) {
		return fault.Invalid.Errorf("the %s of %s is %s here, not %.130q", a.name, file, actual, claimed)
	}
	return nil
}
