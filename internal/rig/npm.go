package rig

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"path"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// NPMPackage is one version of a made-up npm package. Its bytes follow from
// its fields, so equal values give equal tarballs.
type NPMPackage struct {
	Name         string            `json:"name"`
	Version      string            `json:"version"`
	Description  string            `json:"description,omitempty"`
	Dependencies map[string]string `json:"dependencies,omitempty"`
	// Padding is the size of a file of noise, which bulks out the tarball.
	Padding int64 `json:"-"`
	// Archive, if set, is the tarball of a real package.
	Archive []byte `json:"-"`
}

// ID is "name@version", which is also what the package exports.
func (p NPMPackage) ID() string { return p.Name + "@" + p.Version }

// Path is where the packument lies, below a repository's address.
func (p NPMPackage) Path() string { return "/" + url.PathEscape(p.Name) }

// TarballPath is where the tarball lies, below a repository's address.
func (p NPMPackage) TarballPath() string {
	return fmt.Sprintf("/%s/-/%s-%s.tgz", p.Name, path.Base(p.Name), p.Version)
}

// Manifest returns the package.json.
func (p NPMPackage) Manifest() []byte { return must(json.Marshal(p)) }

// Source returns the index.js.
func (p NPMPackage) Source() []byte { return fmt.Appendf(nil, "module.exports = %q\n", p.ID()) }

// packers spare the benchmark a large allocation for each of a million tarballs.
var packers = sync.Pool{New: func() any { return must(gzip.NewWriterLevel(nil, gzip.BestSpeed)) }}

// WriteTarball writes the tarball in constant memory.
func (p NPMPackage) WriteTarball(w io.Writer) error {
	if p.Archive != nil {
		_, err := w.Write(p.Archive)
		return err
	}
	manifest, source := p.Manifest(), p.Source()
	files := []struct {
		name    string
		size    int64
		content io.Reader
	}{
		{"package.json", int64(len(manifest)), bytes.NewReader(manifest)},
		{"index.js", int64(len(source)), bytes.NewReader(source)},
		{"noise", p.Padding, Noise(p.ID())},
	}
	compressed, _ := packers.Get().(*gzip.Writer)
	defer packers.Put(compressed)
	compressed.Reset(w)
	archive := tar.NewWriter(compressed)
	for _, file := range files {
		if err := archive.WriteHeader(&tar.Header{Name: "package/" + file.name, Mode: 0o644, Size: file.size}); err != nil {
			return err
		}
		if _, err := io.CopyN(archive, file.content, file.size); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressed.Close())
}

// Tarball returns what WriteTarball writes.
func (p NPMPackage) Tarball() []byte { return collect(p.WriteTarball) }

// WriteDocument writes the body of a publish request in constant memory. The
// attachment comes first, so that its digests are known when they are needed.
func (p NPMPackage) WriteDocument(w io.Writer) error {
	file := p.Name + "-" + p.Version + ".tgz"
	_, err := fmt.Fprintf(w, `{"_id":%[1]q,"name":%[1]q,"dist-tags":{"latest":%q},`+
		`"_attachments":{%q:{"content_type":"application/octet-stream","data":"`, p.Name, p.Version, file)
	if err != nil {
		return err
	}
	var length byteCount
	shasum, integrity, data := sha1.New(), sha512.New(), base64.NewEncoder(base64.StdEncoding, w)
	if err := errors.Join(p.WriteTarball(io.MultiWriter(&length, shasum, integrity, data)), data.Close()); err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, `","length":%d}},"versions":{%q:{"_id":%q,`+
		`"dist":{"shasum":"%x","integrity":"sha512-%s","tarball":"http://localhost/%s/-/%s"},%s}}`,
		length, p.Version, p.ID(),
		shasum.Sum(nil), base64.StdEncoding.EncodeToString(integrity.Sum(nil)), p.Name, file, p.Manifest()[1:])
	return err
}

// Document returns what WriteDocument writes.
func (p NPMPackage) Document() []byte { return collect(p.WriteDocument) }

// PublishNPM streams a package of any size to the repository at a path such as
// "/main/npm/npm".
func (c Client) PublishNPM(ctx context.Context, repository string, p NPMPackage) error {
	body, document := io.Pipe()
	go func() {
		buffered := bufio.NewWriterSize(document, 64<<10)
		document.CloseWithError(errors.Join(p.WriteDocument(buffered), buffered.Flush()))
	}()
	defer body.Close()
	_, err := c.Do(ctx, http.MethodPut, repository+p.Path(), body)
	return err
}

// Noise returns endless incompressible bytes, the same for the same seed.
func Noise(seed string) io.Reader { return rand.NewChaCha8(sha256.Sum256([]byte(seed))) }

type byteCount int64

func (n *byteCount) Write(p []byte) (int, error) {
	*n += byteCount(len(p))
	return len(p), nil
}

func collect(write func(io.Writer) error) []byte {
	var buffer bytes.Buffer
	err := write(&buffer)
	return must(buffer.Bytes(), err)
}

// must is for calls that only a mistake in this package can fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
