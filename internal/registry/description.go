package registry

import "fmt"

// Description is what a format tells people about a version. Nearly all of it
// is the publisher's text, and none of it is to be trusted.
type Description struct {
	Summary      string       `json:"summary,omitempty"`
	Readme       string       `json:"readme,omitempty" doc:"Markdown, as it was published."`
	Keywords     []string     `json:"keywords,omitempty"`
	Facts        []Fact       `json:"facts,omitempty" doc:"Its licence, its home page and the like."`
	Install      []Recipe     `json:"install,omitempty"`
	Dependencies []Dependency `json:"dependencies,omitempty"`
	Platforms    []Platform   `json:"platforms,omitempty"`
	Layers       []Layer      `json:"layers,omitempty"`
	Attachments  []Attachment `json:"attachments,omitempty" doc:"Signatures and the like. They are listed, not verified."`
	Problem      string       `json:"problem,omitempty" doc:"Why this description is incomplete."`
}

// Fact is one named detail.
type Fact struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Note adds a fact, unless it has no value.
func (d *Description) Note(name, value string) {
	if value != "" {
		d.Facts = append(d.Facts, Fact{name, value})
	}
}

// Recipe is what to give a client so that it fetches the version.
type Recipe struct {
	Client string `json:"client"`
	Text   string `json:"text"`
}

// Dependency is another package that a version asks for.
type Dependency struct {
	Name    string `json:"name"`
	Version string `json:"version" doc:"A version or a range, in the format's own words."`
	Scope   string `json:"scope,omitempty" doc:"Such as peer or test; absent for an ordinary one."`
}

// Platform is a system for which a version is built.
type Platform struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty" doc:"The version of this package that holds the build, if another does."`
}

// Layer is one part of an image or an artifact.
type Layer struct {
	Digest    string `json:"digest"`
	MediaType string `json:"media_type"`
	SizeBytes int64  `json:"size_bytes"`
	Origin    string `json:"origin,omitempty" doc:"The build step or the file that it comes from."`
}

// Attachment is a statement about a version, kept as another version or as a file.
type Attachment struct {
	Kind    string `json:"kind" doc:"signature, attestation, SBOM or artifact."`
	Type    string `json:"type,omitempty"`
	Version string `json:"version,omitempty"`
	Path    string `json:"path,omitempty"`
}

// The kinds of attachment.
const (
	Signature     = "signature"
	Attestation   = "attestation"
	SBOM          = "SBOM"
	OtherArtifact = "artifact"
)

func (d *Description) bound() {
	if max(len(d.Keywords), len(d.Dependencies), len(d.Platforms), len(d.Layers), len(d.Attachments)) > maxInspected {
		d.Problem = fmt.Sprintf("only the first %d of each list are shown", maxInspected)
	}
	d.Keywords, d.Dependencies, d.Platforms = head(d.Keywords), head(d.Dependencies), head(d.Platforms)
	d.Layers, d.Attachments = head(d.Layers), head(d.Attachments)
}

func head[T any](list []T) []T { return list[:min(len(list), maxInspected)] }
