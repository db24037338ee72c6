package rig

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
)

// OCIObject is a blob, a manifest or an index, with the objects that it needs.
type OCIObject struct {
	v1.Descriptor

	Body  []byte
	Needs []OCIObject
}

// OCIBlob returns an object that needs nothing.
func OCIBlob(mediaType string, body []byte) OCIObject {
	return OCIObject{Descriptor: v1.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(body), Size: int64(len(body))}, Body: body}
}

// OCIImage returns a Linux image whose one layer holds size bytes of noise, the
// same for the same seed and architecture.
func OCIImage(seed, architecture string, size int64) OCIObject {
	archive := collect(func(w io.Writer) error {
		files := tar.NewWriter(w)
		err := files.WriteHeader(&tar.Header{Name: "noise", Mode: 0o644, Size: size})
		_, copyErr := io.CopyN(files, Noise(seed+architecture), size)
		return errors.Join(err, copyErr, files.Close())
	})
	layer := collect(func(w io.Writer) error {
		packer := must(gzip.NewWriterLevel(w, gzip.NoCompression))
		_, err := io.Copy(packer, bytes.NewReader(archive))
		return errors.Join(err, packer.Close())
	})
	platform := v1.Platform{OS: "linux", Architecture: architecture}
	config := v1.Image{Platform: platform, RootFS: v1.RootFS{Type: "layers", DiffIDs: []digest.Digest{digest.FromBytes(archive)}}}
	image := OCIManifest(v1.Manifest{}, OCIBlob(v1.MediaTypeImageConfig, must(json.Marshal(config))), OCIBlob(v1.MediaTypeImageLayerGzip, layer))
	image.Platform = &platform
	return image
}

// OCIManifest completes m with a config and layers.
func OCIManifest(m v1.Manifest, config OCIObject, layers ...OCIObject) OCIObject {
	m.Versioned, m.MediaType = specs.Versioned{SchemaVersion: 2}, v1.MediaTypeImageManifest
	m.Config, m.Layers = config.Descriptor, append(m.Layers, descriptors(layers)...)
	manifest := OCIBlob(m.MediaType, must(json.Marshal(m)))
	manifest.Needs = append([]OCIObject{config}, layers...)
	return manifest
}

// OCIIndex returns an index of children.
func OCIIndex(children ...OCIObject) OCIObject {
	list := v1.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: v1.MediaTypeImageIndex, Manifests: descriptors(children)}
	index := OCIBlob(list.MediaType, must(json.Marshal(list)))
	index.Needs = children
	return index
}

func descriptors(objects []OCIObject) []v1.Descriptor {
	list := make([]v1.Descriptor, len(objects))
	for i, object := range objects {
		list[i] = object.Descriptor
	}
	return list
}

// IsManifest reports whether the object is a manifest or an index.
func (o OCIObject) IsManifest() bool {
	return o.MediaType == v1.MediaTypeImageIndex || strings.Contains(o.MediaType, ".manifest.")
}

// Path is the object's address below its image's.
func (o OCIObject) Path() string {
	if o.IsManifest() {
		return "/manifests/" + o.Digest.String()
	}
	return "/blobs/" + o.Digest.String()
}

// All returns what the object needs at any depth, and then itself: the order of a push.
func (o OCIObject) All() (all []OCIObject) {
	for _, need := range o.Needs {
		all = append(all, need.All()...)
	}
	return append(all, o)
}

// WriteLayout fills dir with an OCI image layout that holds the object alone.
func (o OCIObject) WriteLayout(dir string) error {
	blobs := filepath.Join(dir, v1.ImageBlobsDir, digest.SHA256.String())
	err := errors.Join(
		os.MkdirAll(blobs, 0o755),
		os.WriteFile(filepath.Join(dir, v1.ImageLayoutFile), must(json.Marshal(v1.ImageLayout{Version: v1.ImageLayoutVersion})), 0o644),
		os.WriteFile(filepath.Join(dir, v1.ImageIndexFile), OCIIndex(o).Body, 0o644),
	)
	for _, object := range o.All() {
		err = errors.Join(err, os.WriteFile(filepath.Join(blobs, object.Digest.Encoded()), object.Body, 0o644))
	}
	return err
}
