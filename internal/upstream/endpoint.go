package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/names"
)

// ErrMaybeAbsent marks a [fault.NotFound] that may also be a missing
// permission. Docker Hub answers so for a name that does not exist.
var ErrMaybeAbsent = errors.New("the upstream does not tell absent from forbidden")

// Endpoint is the upstream of one remote repository.
type Endpoint struct {
	client *Client
	name   string
	base   *url.URL
	signIn *signIn
	health *health
}

// Endpoint returns the upstream at base, which errors call by name. An offline
// one is never contacted.
func (c *Client) Endpoint(name string, base *url.URL, credentials Credentials, offline bool) *Endpoint {
	return &Endpoint{client: c, name: name, base: base, signIn: newSignIn(c, base, credentials), health: &health{offline: offline}}
}

// URL returns the upstream's address. Do not change it.
func (e *Endpoint) URL() *url.URL { return e.base }

// Request is something to ask of an upstream.
type Request struct {
	// Method is GET by default.
	Method string
	// Path holds the unescaped segments below the upstream's address.
	Path  []string
	Query url.Values
	// Link, if set, replaces Path: it is an address that the upstream gave.
	Link   string
	Accept string
	// JSON is the body of a POST.
	JSON []byte
	// Scope is what to ask a token for, if the upstream uses the OCI exchange.
	Scope string
	// DeniedMeansAbsent is for an upstream that answers "insufficient scope" about
	// a name that does not exist, also to a caller with credentials.
	DeniedMeansAbsent bool
	// Optional marks a route that the upstream may lack, and then refuse in any of several ways.
	Optional bool
	// Aside marks a request, such as a search, whose failure says nothing about the others.
	Aside bool
	// Unless makes the request conditional.
	Unless Validators

	gzip bool
}

// Validators identify the copy of a document that we hold.
type Validators struct{ ETag, LastModified string }

// Open sends a request and returns a 200 answer, or a 304 to a conditional one.
//
// It fails with [fault.NotFound] only when the upstream says so, with
// [fault.Unsupported] when it does not know the method or an optional route, and otherwise with
// [fault.BadGateway], [fault.Unavailable] or [fault.Throttled]. Errors in
// reading the body are [fault.BadGateway] too.
func (e *Endpoint) Open(ctx context.Context, req Request) (*http.Response, error) {
	call, err := e.prepare(req)
	if err != nil {
		return nil, err
	}
	if err := e.health.begin(); err != nil {
		return nil, e.explain(err)
	}
	response, err := e.signIn.exchange(ctx, call, req.Scope)
	if err == nil {
		req.DeniedMeansAbsent = req.DeniedMeansAbsent || e.signIn.credentials == Credentials{}
		err = judge(response, req)
	}
	e.health.end(err, isAnswer(err) || !req.Aside && sameOrigin(call.url, e.base))
	if err != nil {
		return nil, e.explain(err)
	}
	response.Body = explainedBody{response.Body, e}
	return response, nil
}

func (e *Endpoint) prepare(req Request) (call, error) {
	c := call{method: cmp.Or(req.Method, http.MethodGet), header: http.Header{}, body: req.JSON, trusted: e.base}
	if req.Link != "" {
		var err error
		if c.url, err = e.base.JoinPath("/").Parse(req.Link); err != nil {
			return c, e.Garbled(errors.New("a link is not a valid address"))
		}
	} else {
		escaped := make([]string, len(req.Path))
		for i, segment := range req.Path {
			// The credentials are for what lies below the upstream's address.
			for part := range strings.FieldsFuncSeq(segment, func(r rune) bool { return r == '/' || r == '\\' || r == ';' }) {
				if part == "." || part == ".." {
					return c, fault.NotFound.Errorf("no name holds %q as a folder", part)
				}
			}
			escaped[i] = url.PathEscape(segment)
		}
		c.url = e.base.JoinPath("/" + strings.Join(escaped, "/"))
		c.url.RawQuery = req.Query.Encode()
	}

	for name, value := range map[string]string{
		"Accept": req.Accept, "If-None-Match": req.Unless.ETag, "If-Modified-Since": req.Unless.LastModified,
	} {
		if value != "" {
			c.header.Set(name, value)
		}
	}
	if req.Unless.ETag != "" {
		c.header.Del("If-Modified-Since") // Some servers let the coarser of the two decide.
	}
	if req.JSON != nil {
		c.header.Set("Content-Type", "application/json")
	}
	c.header.Set("Accept-Encoding", "identity")
	if req.gzip {
		c.header.Set("Accept-Encoding", "gzip")
	}
	return c, nil
}

// MaxHeaderValue is how much of an upstream's header is worth keeping.
const MaxHeaderValue = 500

// ValidatorsOf returns an answer's, in a form that can be stored.
func ValidatorsOf(header http.Header) Validators {
	return Validators{names.Excerpt(header.Get("ETag"), MaxHeaderValue), names.Excerpt(header.Get("Last-Modified"), MaxHeaderValue)}
}

// Document is a whole answer.
type Document struct {
	// Unchanged says that the copy named by [Request.Unless] is current. There is no Body then.
	Unchanged  bool
	Body       []byte
	Header     http.Header
	Validators Validators
}

// Fetch is [Endpoint.Open] with the answer read into memory.
func (e *Endpoint) Fetch(ctx context.Context, req Request) (Document, error) {
	req.gzip = true
	response, err := e.Open(ctx, req)
	if err != nil {
		return Document{}, err
	}
	defer response.Body.Close()
	header := response.Header
	document := Document{
		Unchanged: response.StatusCode == http.StatusNotModified, Header: header,
		Validators: ValidatorsOf(header),
	}
	if document.Unchanged || req.Method == http.MethodHead {
		return document, nil
	}

	var body io.Reader = response.Body
	if strings.EqualFold(header.Get("Content-Encoding"), "gzip") {
		if body, err = gzip.NewReader(body); err != nil {
			return Document{}, e.Garbled(err)
		}
	}
	limit := e.client.options.DocumentLimit
	if err = limit.Check(response.ContentLength); err == nil {
		document.Body, err = io.ReadAll(io.LimitReader(body, int64(limit.Bytes)+1))
		err = cmp.Or(err, limit.Check(int64(len(document.Body))))
	}
	if err != nil {
		return Document{}, e.Garbled(err)
	}
	return document, nil
}

// Garbled returns the error for an answer that cannot be used, for the reason that cause gives.
func (e *Endpoint) Garbled(cause error) error {
	if errors.Is(cause, fault.BadGateway) {
		return cause
	}
	return e.explain(fmt.Errorf("its answer cannot be used: %.300s", cause.Error()))
}

type explainedBody struct {
	io.ReadCloser
	endpoint *Endpoint
}

func (b explainedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // A wrapped EOF is a stream that broke off.
		err = b.endpoint.explain(fmt.Errorf("its answer broke off: %w", err))
	}
	return n, err
}
