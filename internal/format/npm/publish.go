package npm

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/registry"
)

const maxTagsAtOnce = 100

// noReadme is what npm sends in place of a README.
const noReadme = "ERROR: No README data found!"

// withDocument reads the packument in the request's body, for a contributor.
func (req *request) withDocument(use func(*registry.Writer, *document) error) error {
	writer, err := req.repo.Writer()
	if err != nil {
		return err
	}
	defer writer.Close(req.r.Context())
	if err := checkName(req.name()); err != nil {
		return err
	}
	doc, err := req.readDocument(writer)
	switch {
	case err != nil:
		return err
	case doc.name != "" && doc.name != req.name():
		return fault.Invalid.Errorf("the document is about %.250q, but was sent to %s", doc.name, req.name())
	case doc.deprecations == nil:
		// This is how npm owner and npm star write.
		return fault.Invalid.Errorf("the document has no versions; owners and stars are not kept, since roles decide who may publish")
	}
	return use(writer, doc)
}

// publishOrDeprecate tells the two apart as the protocol does, by the tarball.
func (req *request) publishOrDeprecate() error {
	return req.withDocument(func(writer *registry.Writer, doc *document) error {
		if doc.tarball == nil {
			return req.deprecate(writer, doc)
		}
		return req.publish(writer, doc)
	})
}

func (req *request) publish(writer *registry.Writer, doc *document) error {
	name := req.name()
	manifest, version, err := doc.checkRelease(name)
	if err != nil {
		return err
	}
	dist, err := verifiedDist(manifest.child("dist"), doc.tarball)
	if err != nil {
		return err
	}
	var provenance *registry.Staged
	if doc.provenance != "" {
		if provenance, err = req.stageProvenance(writer, doc, &dist); err != nil {
			return err
		}
	}

	// The README is kept once, apart, or a packument would repeat it for each version.
	readme := strings.TrimPrefix(cmp.Or(manifest.text("readme"), doc.readme), noReadme)
	if manifest.get("readme").Kind() == '"' {
		manifest.remove("readme")
	}
	manifest.remove("_resolved", "_from") // Paths on the publisher's machine.
	manifest.set("version", quote(version))
	manifest.set("dist", dist.encode())
	manifest.set("_npmUser", object{{"name", quote(req.repo.Caller().Name)}}.encode())
	release := registry.Version{Name: version, Metadata: manifest.encode(), Readme: []byte(readme)}
	description, keywords := manifest.text("description"), keywordsOf(manifest)

	var created bool
	err = writer.Change(req.r.Context(), name, func(ctx context.Context, c *registry.Change) (err error) {
		created, err = c.Put(ctx, registry.NewFile{Path: tarballName(name, version), Content: doc.tarball, Counted: true, Version: release})
		if err != nil || !created {
			return err // A repeat must not take a tag back from a later version.
		}
		if provenance != nil {
			bundle := registry.NewFile{Path: provenanceName(name, version), Content: provenance, MediaType: jsonType, Version: release}
			if _, err := c.Put(ctx, bundle); err != nil {
				return err
			}
		}
		c.Describe(description, keywords)
		for tag := range doc.tags {
			if err := c.SetTag(ctx, tag, version); err != nil {
				return err
			}
		}
		return nil
	})
	if created {
		return req.done(http.StatusCreated, err)
	}
	return req.done(http.StatusOK, err) // A retry of a publish that had already landed.
}

// checkRelease returns the one version that a publish carries.
func (doc *document) checkRelease(name string) (manifest object, version string, err error) {
	if len(doc.tags) > maxTagsAtOnce {
		return nil, "", fault.Invalid.Errorf("a publish sets at most %d tags, and this has %d", maxTagsAtOnce, len(doc.tags))
	}
	if len(doc.deprecations) != 1 {
		return nil, "", fault.Invalid.Errorf("a publish carries one version, and this has %d", len(doc.deprecations))
	}
	if doc.tarballLength != 0 && doc.tarballLength != doc.tarball.Size {
		return nil, "", fault.Invalid.Errorf("the tarball's length is given as %d, but it arrived with %d bytes", doc.tarballLength, doc.tarball.Size)
	}
	if !utf8.Valid(doc.manifest) || doc.manifest.Compact() != nil {
		return nil, "", fault.Invalid.Errorf("the manifest is not UTF-8 text")
	}
	if manifest, err = parseObject(doc.manifest); err != nil {
		return nil, "", err
	}
	if manifest.text("name") != name {
		return nil, "", fault.Invalid.Errorf("the manifest's name is %.250q, but it was sent to %s", manifest.text("name"), name)
	}
	if version, err = cleanVersion(manifest.text("version")); err != nil {
		return nil, "", err
	}
	same := func(other string) bool {
		cleaned, _ := cleanVersion(other)
		return cleaned == version
	}
	for listed := range doc.deprecations {
		if !same(listed) {
			return nil, "", fault.Invalid.Errorf("the manifest's version is %s, but it is listed as %.80q", version, listed)
		}
	}
	for tag, target := range doc.tags {
		if err := checkTag(tag); err != nil {
			return nil, "", err
		}
		if !same(target) {
			return nil, "", fault.Invalid.Errorf("the tag %s points at %.80q, not at the version being published", tag, target)
		}
	}
	return manifest, version, nil
}

// verifiedDist checks what the publisher says of the tarball, and returns the
// dist to store, whose digests are the server's own.
func verifiedDist(dist object, tarball *registry.Staged) (object, error) {
	if tarball.Size == 0 {
		return nil, fault.Invalid.Errorf("the tarball is empty")
	}
	sums := tarball.Digests
	actual := map[string]string{"sha1": hexToBase64(sums.SHA1), "sha256": hexToBase64(sums.SHA256), "sha512": hexToBase64(sums.SHA512)}
	for algorithm, claimed := range integrityOf(dist) {
		if want, known := actual[algorithm]; known && claimed != want {
			return nil, fault.Invalid.Errorf("the tarball does not match dist.integrity: it arrived as %s-%s", algorithm, want)
		}
	}
	if claimed := dist.text("shasum"); claimed != "" && !strings.EqualFold(claimed, sums.SHA1) {
		return nil, fault.Invalid.Errorf("the tarball does not match dist.shasum: it arrived as %s", sums.SHA1)
	}
	dist.remove("tarball", "attestations")
	dist.set("integrity", quote("sha512-"+actual["sha512"]))
	dist.set("shasum", quote(sums.SHA1))
	return dist, nil
}

func hexToBase64(digest string) string {
	raw, _ := hex.DecodeString(digest) // The core wrote it.
	return base64.StdEncoding.EncodeToString(raw)
}
