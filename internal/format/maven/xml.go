package maven

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Without these bounds, encoding/xml takes forty times a document's bytes.
const (
	maxDepth     = 64
	maxElements  = 500_000
	maxTokenSize = 256 << 10
)

// boundedXML stands on both sides of a decoder, to count what it reads for each token.
type boundedXML struct {
	body                       io.Reader
	decoder                    *xml.Decoder
	depth, elements, tokenSize int
}

func newDecoder(body io.Reader) *xml.Decoder {
	b := &boundedXML{body: transform.NewReader(body, unicode.BOMOverride(transform.Nop))}
	b.decoder = xml.NewDecoder(b)
	b.decoder.CharsetReader = decodeCharset
	b.decoder.Entity = xml.HTMLEntity // Maven's own parser knows these.
	return xml.NewTokenDecoder(b)
}

func decodeCharset(label string, text io.Reader) (io.Reader, error) {
	if strings.HasPrefix(strings.ToLower(label), "utf-16") {
		return text, nil // The label could not be read had the byte-order mark not decoded it.
	}
	encoding, err := htmlindex.Get(label)
	if err != nil {
		return nil, err
	}
	return encoding.NewDecoder().Reader(text), nil
}

func (b *boundedXML) Read(p []byte) (int, error) {
	if b.tokenSize > maxTokenSize {
		return 0, fmt.Errorf("a tag or text is longer than %d bytes", maxTokenSize)
	}
	n, err := b.body.Read(p)
	b.tokenSize += n
	return n, err
}

func (b *boundedXML) Token() (xml.Token, error) {
	b.tokenSize = 0
	token, err := b.decoder.Token()
	switch token.(type) {
	case xml.StartElement:
		b.depth++
		b.elements++
	case xml.EndElement:
		b.depth--
	}
	switch {
	case b.depth > maxDepth:
		return nil, fmt.Errorf("it nests more than %d levels deep", maxDepth)
	case b.elements > maxElements:
		return nil, fmt.Errorf("it has more than %d elements", maxElements)
	}
	return token, err
}
