package httpx

import (
	"errors"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/units"
)

// Limit is a bound on what a client sends, with the setting that moves it.
type Limit struct {
	Bytes   units.Bytes
	Setting string
}

// Check fails with [fault.TooLarge] when size is past the limit.
func (l Limit) Check(size int64) error {
	if size > int64(l.Bytes) {
		return fault.TooLarge.Errorf("the size is past the limit of %s (%s)", l.Bytes, l.Setting)
	}
	return nil
}

// Reader reads what a client sends. It fails with [fault.TooLarge] past the
// limit, and with [fault.Invalid] when the client's stream breaks.
func (l Limit) Reader(client io.Reader) io.Reader { return l.Resume(client, 0) }

// Resume is [Limit.Reader] for the rest of something, of which earlier requests brought some bytes.
func (l Limit) Resume(client io.Reader, earlier int64) io.Reader {
	return &limitedReader{client: client, limit: l, read: earlier}
}

type limitedReader struct {
	client io.Reader
	limit  Limit
	read   int64
}

func (r *limitedReader) Read(p []byte) (int, error) {
	n, err := r.client.Read(p)
	r.read += int64(n)
	if tooLarge := r.limit.Check(r.read); tooLarge != nil {
		return 0, tooLarge
	}
	if _, explained := errors.AsType[*fault.Error](err); err != nil && err != io.EOF && !explained { //nolint:errorlint // A wrapped EOF is a stream that broke off.
		err = fault.Invalid.Because(err, "the upload broke off after %d bytes", r.read)
	}
	return n, err
}

// ReadJSON decodes a request's body. It fails with [fault.TooLarge] or [fault.Invalid].
func ReadJSON[T any](r *http.Request, limit Limit) (document T, _ error) {
	body, err := io.ReadAll(limit.Reader(r.Body))
	if err != nil {
		return document, err
	}
	if err := json.Unmarshal(body, &document); err != nil {
		return document, fault.Invalid.Errorf("the body is not the JSON that this route takes")
	}
	return document, nil
}
