package e2e

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/larder-registry/larder/internal/rig"
)

// firstRepositories are those of a new installation, by format.
var firstRepositories = map[string]string{"npm": "npm", "maven": "maven", "oci": "images"}

var errWrongBytes = errors.New("wrong bytes")

// A parcel is one version in any format, for tests that are not about the format.
type parcel struct {
	format string
	// pkg and version are as the API names them.
	pkg, version string
	// files are below a repository. Fetching the last one is a download.
	files   []parcelFile
	listing string
	publish func(ctx context.Context, c rig.Client, root string) error
}

type parcelFile struct {
	path    string
	content []byte
}

// newParcel returns the nth of a series that runs through the formats, a few
// packages, and sizes on both sides of what a node keeps in memory.
func newParcel(n int) parcel {
	name, version, size := fmt.Sprint("tin", n%4), fmt.Sprintf("1.0.%d", n), int64(2_000+n%2*150_000)
	content, _ := io.ReadAll(io.LimitReader(rig.Noise(version), size))
	send := func(ctx context.Context, c rig.Client, method, path string, body []byte) error {
		_, err := c.Do(ctx, method, path, bytes.NewReader(body))
		return err
	}
	switch n % 3 {
	case 0:
		p := rig.NPMPackage{Name: name, Version: version, Padding: size}
		return parcel{"npm", name, version, []parcelFile{{p.TarballPath(), p.Tarball()}}, p.Path(), func(ctx context.Context, c rig.Client, root string) error {
			return c.PublishNPM(ctx, root, p)
		}}
	case 1:
		artifact := "/org/example/" + name
		jar := fmt.Sprintf("%s/%s/%s-%[2]s.jar", artifact, version, name)
		return parcel{"maven", "org.example:" + name, version, []parcelFile{{jar, content}}, artifact + "/maven-metadata.xml", func(ctx context.Context, c rig.Client, root string) error {
			return send(ctx, c, http.MethodPut, root+jar, content)
		}}
	default:
		digest := fmt.Sprintf("sha256:%x", sha256.Sum256(content))
		manifest := parcelFile{"/" + name + "/manifests/" + version, fmt.Appendf(nil,
			`{"schemaVersion":2,"config":{"mediaType":"application/x-tin","digest":%q,"size":%d},"layers":[]}`, digest, size)}
		files := []parcelFile{{"/" + name + "/blobs/" + digest, content}, manifest}
		return parcel{"oci", name, fmt.Sprintf("sha256:%x", sha256.Sum256(manifest.content)), files, "/" + name + "/tags/list", func(ctx context.Context, c rig.Client, root string) error {
			upload, method, rest := root+"/"+name+"/blobs/uploads/", http.MethodPost, content
			if n%4 < 2 { // In two chunks.
				var err error
				if upload, err = c.BeginUpload(ctx, root+"/"+name); err != nil {
					return err
				}
				if err := send(ctx, c, http.MethodPatch, upload, content[:size/2]); err != nil {
					return err
				}
				method, rest = http.MethodPut, content[size/2:]
			}
			if err := send(ctx, c, method, upload+"?digest="+digest, rest); err != nil {
				return err
			}
			return send(ctx, c, http.MethodPut, root+manifest.path, manifest.content)
		}}
	}
}

// root is the path of a repository of the parcel's format.
func (p parcel) root(repository string) string {
	if p.format == "oci" {
		return "/v2/main/" + repository
	}
	return "/main/" + p.format + "/" + repository
}

// home is the root of the format's first repository.
func (p parcel) home() string { return p.root(firstRepositories[p.format]) }

// fetch downloads the parcel. It fails with errWrongBytes if a whole answer is not its file.
func (p parcel) fetch(ctx context.Context, c rig.Client, root string) error {
	for _, file := range p.files {
		got, err := c.Get(ctx, root+file.path)
		if err != nil {
			return err
		}
		if !bytes.Equal(got, file.content) {
			return fmt.Errorf("%s: %w", file.path, errWrongBytes)
		}
	}
	return nil
}
