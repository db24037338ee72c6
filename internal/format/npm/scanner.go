package npm

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/larder-registry/larder/internal/httpx"
)

const scannerBuffer = 32 << 10

var errNotString = errors.New("an attachment's data must be a string")

// scanner feeds a request body to a JSON decoder, and can take one string out
// of the stream before the decoder sees it. The decoder would hold a string in
// memory whole, and a tarball is one string.
//
// No read goes past a quote, so when the decoder has returned a member's name,
// the value is still the scanner's.
type scanner struct {
	body *bufio.Reader
	// standIn is what the decoder gets in place of a string that was taken.
	standIn []byte

	// value bounds what the decoder holds at once, and document all that it sees.
	value, document     httpx.Limit
	fed, fedBeforeValue int64
}

func newScanner(body io.Reader, value, document httpx.Limit) *scanner {
	s := &scanner{body: bufio.NewReaderSize(body, scannerBuffer), value: value, document: document}
	if mark, _ := s.body.Peek(3); string(mark) == "\ufeff" {
		_, _ = s.body.Discard(3) // Just peeked at.
	}
	return s
}

// beginValue starts the count towards the limit of one value again.
func (s *scanner) beginValue() { s.fedBeforeValue = s.fed }

func (s *scanner) Read(p []byte) (int, error) {
	if len(s.standIn) > 0 {
		n := copy(p, s.standIn)
		s.standIn = s.standIn[n:]
		return n, nil
	}
	if err := errors.Join(s.value.Check(s.fed-s.fedBeforeValue), s.document.Check(s.fed)); err != nil {
		return 0, err
	}
	ready, err := s.ready(len(p))
	if err != nil {
		return 0, err
	}
	if end := bytes.IndexByte(ready, '"'); end >= 0 {
		ready = ready[:end+1]
	}
	s.fed += int64(len(ready))
	return s.body.Discard(copy(p, ready))
}

// ready returns between one and limit bytes, without consuming them.
func (s *scanner) ready(limit int) ([]byte, error) {
	if _, err := s.body.Peek(1); err != nil {
		return nil, err
	}
	return s.body.Peek(min(limit, s.body.Buffered()))
}

// takeString streams the value of the member whose name the decoder has just
// returned. Once it has been read to its end, the decoder sees null there.
func (s *scanner) takeString() (io.Reader, error) {
	lead, err := s.body.ReadSlice('"')
	if err != nil {
		return nil, err
	}
	if string(bytes.Trim(lead[:len(lead)-1], " \t\r\n")) != ":" {
		return nil, errNotString
	}
	return &stringReader{scanner: s}, nil
}

// stringReader reads a JSON string of ASCII text, up to its closing quote.
type stringReader struct {
	*scanner
	ended bool
}

func (r *stringReader) Read(p []byte) (int, error) {
	if r.ended {
		return 0, io.EOF
	}
	ready, err := r.ready(len(p))
	switch {
	case err == io.EOF: //nolint:errorlint // A wrapped EOF is a stream that broke off.
		return 0, io.ErrUnexpectedEOF
	case err != nil, len(ready) == 0:
		return 0, err
	case ready[0] == '"':
		r.ended, r.standIn = true, []byte(":null")
		_, _ = r.body.Discard(1) // Just peeked at.
		return 0, io.EOF
	case ready[0] == '\\':
		return r.readEscape(p)
	}
	for _, special := range []byte{'"', '\\'} {
		if end := bytes.IndexByte(ready, special); end >= 0 {
			ready = ready[:end]
		}
	}
	return r.body.Discard(copy(p, ready))
}

// readEscape reads such as \/ and \u002B, which some JSON encoders put in base64.
func (r *stringReader) readEscape(p []byte) (int, error) {
	escape, err := r.body.Peek(2)
	if err == nil && escape[1] == 'u' {
		escape, err = r.body.Peek(6)
	}
	if err != nil {
		return 0, errors.Join(io.ErrUnexpectedEOF, err)
	}
	text, err := jsontext.AppendUnquote(nil, `"`+string(escape)+`"`)
	if err != nil {
		return 0, err
	}
	_, err = r.body.Discard(len(escape))
	return copy(p, text), err
}
