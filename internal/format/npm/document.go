package npm

import (
	"crypto"
	"encoding/base64"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/registry"
)

// document is the packument that a client PUTs, reduced to what a write uses.
type document struct {
	name   string
	readme string
	// revision is the one that the client read, or zero.
	revision int64
	tags     map[string]string
	// deprecations has every version listed, with nil where it has no message.
	// It is nil itself if the document has no versions member.
	deprecations map[string]*string
	// manifest is that of the last version listed; a publish lists only one.
	manifest jsontext.Value
	tarball  *registry.Staged
	// tarballLength is the size that the client declared, or zero.
	tarballLength int64
	provenance    string
}

// documentReader reads a document in one pass, with its members in any order,
// and stages the tarball as it goes by.
type documentReader struct {
	document
	req     *request
	writer  *registry.Writer
	scanner *scanner
	decoder *jsontext.Decoder
	members int64
}

func (req *request) readDocument(writer *registry.Writer) (*document, error) {
	limits := req.reg.Limits
	d := &documentReader{req: req, writer: writer, scanner: newScanner(req.r.Body, limits.Manifest, limits.Listing)}
	d.decoder = jsontext.NewDecoder(d.scanner, lenient)
	err := eachMember(d.decoder, d.readMember)
	if err == nil {
		if _, err = d.decoder.ReadToken(); err == io.EOF { //nolint:errorlint // A wrapped EOF is a stream that broke off.
			return &d.document, nil
		}
		err = errors.Join(err, errors.New("more follows the document"))
	}
	if storage, ok := errors.AsType[stagingError](err); ok {
		return nil, storage.error
	}
	if _, explained := errors.AsType[*fault.Error](err); explained {
		return nil, err
	}
	return nil, fault.Invalid.Errorf("the body is not a package document: %.300v", err)
}

// stagingError tells the core's errors apart from those of the document's syntax.
type stagingError struct{ error }

// beginMember bounds the members outside the versions, since the decoder
// remembers each name to find repeats. A packument has a time for each version.
func (d *documentReader) beginMember() error {
	const others = 1000
	d.scanner.beginValue()
	if d.members++; d.members > d.req.reg.Limits.Versions+others {
		return fault.TooLarge.Errorf("the document has more members than a package may have versions (--max-versions)")
	}
	return nil
}

func (d *documentReader) readMember(name string) error {
	if err := d.beginMember(); err != nil {
		return err
	}
	switch name {
	case "name":
		return json.UnmarshalDecode(d.decoder, &d.name)
	case "dist-tags":
		return json.UnmarshalDecode(d.decoder, &d.tags)
	case "versions":
		d.deprecations = map[string]*string{}
		return eachMember(d.decoder, d.readVersion)
	case "_attachments":
		return eachMember(d.decoder, d.readAttachment)
	case "time": // It grows with the versions, so it may pass the limit of one value.
		if d.decoder.PeekKind() == '{' {
			return eachMember(d.decoder, func(string) error {
				return errors.Join(d.beginMember(), d.decoder.SkipValue())
			})
		}
	}
	value, err := d.decoder.ReadValue()
	switch name {
	case "readme":
		d.readme = textOf(value)
	case "_rev":
		d.revision = parseRevision(textOf(value))
	}
	return err
}

func (d *documentReader) readVersion(version string) error {
	d.scanner.beginValue()
	if limit := d.req.reg.Limits.Versions; int64(len(d.deprecations)) >= limit {
		return fault.TooLarge.Errorf("the document lists more than %d versions (--max-versions)", limit)
	}
	value, err := d.decoder.ReadValue()
	if err != nil {
		return err
	}
	d.manifest = append(d.manifest[:0], value...)
	manifest, err := parseObject(d.manifest)
	d.deprecations[version] = nil
	if message := manifest.get("deprecated"); message.Kind() == '"' {
		d.deprecations[version] = new(textOf(message))
	}
	return err
}

func (d *documentReader) readAttachment(fileName string) error {
	isProvenance := strings.HasSuffix(fileName, provenanceSuffix)
	return eachMember(d.decoder, func(field string) error {
		if err := d.beginMember(); err != nil {
			return err
		}
		switch {
		case field == "length" && !isProvenance:
			return json.UnmarshalDecode(d.decoder, &d.tarballLength)
		case field != "data":
			return d.decoder.SkipValue()
		case isProvenance:
			return json.UnmarshalDecode(d.decoder, &d.provenance) // JSON text, not base64.
		case d.tarball != nil:
			return fault.Invalid.Errorf("a publish carries one tarball, and this has several")
		default:
			return d.stageTarball()
		}
	})
}

func (d *documentReader) stageTarball() error {
	// Refuse at once what the declared length gives away, allowing for the
	// members that may follow and for a third of padding by base64.
	limits := d.req.reg.Limits
	encoded := d.req.r.ContentLength - d.scanner.fed - 4*int64(limits.Manifest.Bytes)
	if err := limits.File.Check(encoded / 4 * 3); err != nil {
		return err
	}
	text, err := d.scanner.takeString()
	if err != nil {
		return err
	}
	tarball := base64Reader{base64.NewDecoder(base64.StdEncoding, text)}
	if d.tarball, err = d.writer.Stage(d.req.r.Context(), tarball, limits.File, crypto.SHA1, crypto.SHA512); err != nil {
		return stagingError{err}
	}
	return d.decoder.SkipValue()
}

// base64Reader names the cause when the text is not base64.
type base64Reader struct{ io.Reader }

func (r base64Reader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if _, corrupt := errors.AsType[base64.CorruptInputError](err); corrupt {
		err = fault.Invalid.Errorf("the tarball's data is not base64")
	}
	return n, err
}

// parseRevision returns zero for what this registry cannot have written.
func parseRevision(text string) int64 {
	revision, _ := strconv.ParseInt(text, 10, 64)
	return revision
}
