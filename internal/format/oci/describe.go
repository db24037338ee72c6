package oci

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/names"
	"github.com/larder-registry/larder/internal/registry"
)

const (
	dockerConfigType = "application/vnd.docker.container.image.v1+json"
	helmConfigType   = "application/vnd.cncf.helm.config.v1+json"
	// buildxReference marks a child of an index that is about another child.
	buildxReference = "vnd.docker.reference.type"
)

// outline is a manifest or an index with the fields that only people care for.
type outline struct {
	ArtifactType string            `json:"artifactType"`
	Config       v1.Descriptor     `json:"config"`
	Layers       []v1.Descriptor   `json:"layers"`
	Manifests    []v1.Descriptor   `json:"manifests"`
	Annotations  map[string]string `json:"annotations"`
}

// chart is the config of a Helm chart.
type chart struct {
	Description  string   `json:"description"`
	Version      string   `json:"version"`
	AppVersion   string   `json:"appVersion"`
	Keywords     []string `json:"keywords"`
	Dependencies []struct {
		Name    string `json:"name"`
		Version string `json:"version"`
	} `json:"dependencies"`
}

func readJSON[T any](ctx context.Context, s *registry.Specimen, file string) (document T, _ error) {
	body, err := s.Read(ctx, file)
	if err == nil && json.Unmarshal(body, &document) != nil {
		err = fault.Invalid.Errorf("%s does not have the usual shape", file)
	}
	return document, err
}

func describe(ctx context.Context, s *registry.Specimen) (d registry.Description, _ error) {
	o, err := readJSON[outline](ctx, s, manifestPath(digest.Digest(s.Name)))
	if err != nil {
		return d, err
	}
	for _, layer := range o.Layers {
		d.Layers = append(d.Layers, registry.Layer{Digest: string(layer.Digest), MediaType: layer.MediaType, SizeBytes: layer.Size, Origin: layer.Annotations[v1.AnnotationTitle]})
	}
	for _, child := range o.Manifests {
		if child.Annotations[buildxReference] != "" {
			d.Attachments = append(d.Attachments, registry.Attachment{Kind: registry.Attestation, Type: "BuildKit", Version: string(child.Digest)})
		} else {
			d.Platforms = append(d.Platforms, registry.Platform{Name: platformName(child.Platform), Version: string(child.Digest)})
		}
	}
	for _, attached := range s.Attached {
		d.Attachments = append(d.Attachments, attachmentOf(attached))
	}

	labels := map[string]string{}
	switch config := blobPath(o.Config.Digest); {
	case o.Config.MediaType == helmConfigType:
		err = describeChart(ctx, s, config, &d)
	case o.ArtifactType != "", o.Config.MediaType != "" && !slices.Contains(runnableConfigs, o.Config.MediaType):
		d.Install = []registry.Recipe{pullWith(s, "oras", "--plain-http")}
		d.Note("Artifact type", cmp.Or(o.ArtifactType, o.Config.MediaType))
	default:
		d.Install = []registry.Recipe{pullWith(s, "docker", ""), pullWith(s, "podman", "--tls-verify=false")}
		if o.Config.Digest != "" {
			err = describeImage(ctx, s, config, &d, labels)
		}
	}
	maps.Copy(labels, o.Annotations)
	d.Summary = cmp.Or(d.Summary, labels[v1.AnnotationDescription])
	d.Note("Licence", labels[v1.AnnotationLicenses])
	d.Note("Vendor", labels[v1.AnnotationVendor])
	d.Note("Home page", labels[v1.AnnotationURL])
	d.Note("Source", labels[v1.AnnotationSource])
	d.Note("Revision", labels[v1.AnnotationRevision])
	return d, err
}

func describeImage(ctx context.Context, s *registry.Specimen, config string, d *registry.Description, labels map[string]string) error {
	image, err := readJSON[v1.Image](ctx, s, config)
	if err != nil {
		return err
	}
	d.Platforms = []registry.Platform{{Name: platformName(&image.Platform)}}
	steps := slices.DeleteFunc(image.History, func(step v1.History) bool { return step.EmptyLayer })
	for i := range min(len(steps), len(d.Layers)) {
		d.Layers[i].Origin = strings.TrimSuffix(steps[i].CreatedBy, " # buildkit")
	}
	d.Note("Command", strings.Join(slices.Concat(image.Config.Entrypoint, image.Config.Cmd), " "))
	d.Note("Ports", strings.Join(slices.Sorted(maps.Keys(image.Config.ExposedPorts)), ", "))
	d.Note("User", image.Config.User)
	maps.Copy(labels, image.Config.Labels)
	return nil
}

func describeChart(ctx context.Context, s *registry.Specimen, config string, d *registry.Description) error {
	c, err := readJSON[chart](ctx, s, config)
	d.Install = []registry.Recipe{pullWith(s, "helm", "--plain-http")}
	d.Summary, d.Keywords = c.Description, c.Keywords
	d.Note("Chart version", c.Version)
	d.Note("App version", c.AppVersion)
	for _, dependency := range c.Dependencies {
		d.Dependencies = append(d.Dependencies, registry.Dependency{Name: dependency.Name, Version: dependency.Version})
	}
	return err
}

func platformName(p *v1.Platform) string {
	if p == nil {
		return "any"
	}
	return cmp.Or(path.Join(p.OS, p.Architecture, p.Variant), "any")
}

// pullWith prefers a tag that is not latest, since that one moves.
func pullWith(s *registry.Specimen, client, httpFlag string) registry.Recipe {
	scheme, rest, _ := strings.Cut(s.Server, "://")
	host, _, _ := strings.Cut(rest, "/")
	reference, suffix := host+"/"+image{s.Address, s.Package}.String(), "@"+s.Name
	for _, tag := range s.Tags {
		if tag != "latest" || len(s.Tags) == 1 {
			suffix = ":" + tag
		}
	}
	words := []string{client, "pull"}
	if scheme == "http" && httpFlag != "" {
		words = append(words, httpFlag)
	}
	if client == "helm" {
		reference = "oci://" + reference
	}
	return registry.Recipe{Client: client, Text: strings.Join(append(words, names.ShellWord(reference+suffix)), " ")}
}

// attachmentWords tell an attachment's kind from its type, or from cosign's tag.
var attachmentWords = []struct{ word, kind string }{
	{"spdx", registry.SBOM}, {"cyclonedx", registry.SBOM}, {"sbom", registry.SBOM},
	{"in-toto", registry.Attestation}, {"dsse", registry.Attestation}, {".att", registry.Attestation},
	{".sig", registry.Signature},
}

func attachmentOf(attached registry.Attached) registry.Attachment {
	var entry v1.Descriptor
	_ = json.Unmarshal(attached.Metadata, &entry) // One that is attached by its tag has none.
	a := registry.Attachment{Kind: registry.OtherArtifact, Type: entry.ArtifactType, Version: attached.Name}
	clues := entry.ArtifactType + " " + strings.Join(attached.Tags, " ")
	for _, known := range attachmentWords {
		if strings.Contains(clues, known.word) {
			a.Kind = known.kind
			break
		}
	}
	return a
}
