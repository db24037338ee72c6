package oci

import (
	"cmp"
	"mime"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/registry"
)

const (
	dockerManifestType = "application/vnd.docker.distribution.manifest.v2+json"
	dockerListType     = "application/vnd.docker.distribution.manifest.list.v2+json"
)

// statementTypes are the layers of cosign's signatures and of attestations,
// buildx's included. These name no subject, yet are about another image.
var statementTypes = []string{
	"application/vnd.dev.cosign.simplesigning.v1+json",
	"application/vnd.dsse.envelope.v1+json",
	"application/vnd.in-toto+json",
}

// attachmentTag is how cosign, and clients without the referrers API, name a subject.
var attachmentTag = regexp.MustCompile(`^sha256-([0-9a-f]{64})(?:\.sig|\.att|\.sbom)?$`)

func isIndexType(mediaType string) bool {
	return mediaType == v1.MediaTypeImageIndex || mediaType == dockerListType
}

func isManifestType(mediaType string) bool {
	return mediaType == v1.MediaTypeImageManifest || mediaType == dockerManifestType || isIndexType(mediaType)
}

// descriptor holds only the fields that the registry acts on, so that it
// refuses nothing else that a client sends.
type descriptor struct {
	MediaType string        `json:"mediaType"`
	Digest    digest.Digest `json:"digest"`
	Size      int64         `json:"size"`
}

func (d descriptor) isForeignLayer() bool {
	return strings.HasPrefix(d.MediaType, "application/vnd.oci.image.layer.nondistributable.") ||
		strings.HasPrefix(d.MediaType, "application/vnd.docker.image.rootfs.foreign.")
}

// manifest is an image, an artifact or an index. Its bytes are stored as they came.
type manifest struct {
	SchemaVersion int               `json:"schemaVersion"`
	MediaType     string            `json:"mediaType"`
	ArtifactType  string            `json:"artifactType"`
	Config        *descriptor       `json:"config"`
	Layers        []descriptor      `json:"layers"`
	Manifests     []descriptor      `json:"manifests"`
	Subject       *descriptor       `json:"subject"`
	Annotations   map[string]string `json:"annotations"`
}

// parseManifest checks a manifest and settles its media type. It fails with [fault.Invalid] or [fault.TooLarge].
func parseManifest(body []byte, contentType string) (*manifest, error) {
	const maxEntries = 100_000 // Twice the descriptors that fit the usual limit.
	if err := httpx.CheckEntries(body, maxEntries); err != nil {
		return nil, err
	}
	var m manifest
	if err := json.Unmarshal(body, &m); err != nil {
		return nil, fault.Invalid.Errorf("the manifest is not the JSON of one: %.300v", err)
	}
	if m.SchemaVersion != 2 {
		return nil, fault.Invalid.Errorf("the manifest's schemaVersion is %d, and only 2 is supported", m.SchemaVersion)
	}
	if err := m.settleType(contentType); err != nil {
		return nil, err
	}
	// One that reads both ways would be two images under one digest.
	switch index := isIndexType(m.MediaType); {
	case index && (m.Config != nil || len(m.Layers) > 0):
		return nil, fault.Invalid.Errorf("an index cannot have a config or layers")
	case !index && (m.Config == nil || len(m.Manifests) > 0):
		return nil, fault.Invalid.Errorf("an image manifest must have a config, and cannot list manifests")
	}
	for _, d := range slices.Concat(m.blobs(), m.Manifests, optional(m.Subject)) {
		if _, err := parseDigest(string(d.Digest)); err != nil {
			return nil, manifestInvalid.of(err)
		}
	}
	return &m, nil
}

// settleType takes the type from the manifest, else from the header, else from
// its shape. A header that names no manifest, as curl's does not, is ignored.
func (m *manifest) settleType(contentType string) error {
	sent, _, _ := mime.ParseMediaType(contentType)
	switch {
	case isManifestType(sent) && m.MediaType != "" && m.MediaType != sent:
		return fault.Invalid.Errorf("the manifest's mediaType is %.200q, but its Content-Type is %s", m.MediaType, sent)
	case isManifestType(sent):
		m.MediaType = sent
	case m.MediaType == "" && m.Manifests != nil:
		m.MediaType = v1.MediaTypeImageIndex
	case m.MediaType == "":
		m.MediaType = v1.MediaTypeImageManifest
	case !isManifestType(m.MediaType):
		return fault.Invalid.Errorf("%.200q is not the media type of an OCI or Docker manifest or index", m.MediaType)
	}
	return nil
}

func optional(d *descriptor) []descriptor {
	if d == nil {
		return nil
	}
	return []descriptor{*d}
}

func (m *manifest) blobs() []descriptor { return slices.Concat(optional(m.Config), m.Layers) }

// needs lists the files that a pull of the manifest goes on to ask for.
func (m *manifest) needs() []registry.Need {
	var needs []registry.Need
	for _, blob := range m.blobs() {
		needs = append(needs, registry.Need{Path: blobPath(blob.Digest), Size: blob.Size, Optional: blob.isForeignLayer()})
	}
	for _, child := range m.Manifests {
		path := manifestPath(child.Digest)
		if child.MediaType != "" && !isManifestType(child.MediaType) {
			path = blobPath(child.Digest) // BuildKit's cache is an index of blobs.
		}
		needs = append(needs, registry.Need{Path: path, Size: child.Size})
	}
	return needs
}

// subject returns the digest of what the manifest is about, if anything, given its tags.
func (m *manifest) subject(tags []string) string {
	if m.Subject != nil {
		return string(m.Subject.Digest)
	}
	for _, tag := range tags {
		if match := attachmentTag.FindStringSubmatch(tag); match != nil {
			return "sha256:" + match[1]
		}
	}
	return ""
}

// counted reports whether delivering the manifest is a download. A pull fetches
// exactly one such manifest, whatever indexes and signatures it reads as well.
func (m *manifest) counted(tags []string) bool {
	isContent := func(layer descriptor) bool { return !slices.Contains(statementTypes, layer.MediaType) }
	onlyStatements := len(m.Layers) > 0 && !slices.ContainsFunc(m.Layers, isContent)
	return !isIndexType(m.MediaType) && m.subject(tags) == "" && !onlyStatements
}

// file describes the manifest to the core. The metadata of one with a subject
// is its entry in the list of referrers, and any other has none.
func (m *manifest) file(d digest.Digest, content *registry.Staged, tags []string) (_ registry.NewFile, err error) {
	version := registry.Version{Name: string(d)}
	if m.Subject != nil {
		entry := v1.Descriptor{MediaType: m.MediaType, Digest: d, Size: content.Size, ArtifactType: m.ArtifactType, Annotations: m.Annotations}
		if m.Config != nil {
			entry.ArtifactType = cmp.Or(m.ArtifactType, m.Config.MediaType)
		}
		version.Metadata, err = json.Marshal(entry, json.Deterministic(true))
	}
	return registry.NewFile{Path: manifestPath(d), Content: content, MediaType: m.MediaType, Counted: m.counted(tags), Version: version}, err
}
