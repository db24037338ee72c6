package upstream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	maxRedirects = 10
	userAgent    = "larder"
)

var errSilent = errors.New("it did not answer in time")

// call is one request, before redirects.
type call struct {
	method string
	url    *url.URL
	header http.Header
	body   []byte
	// authorization goes to the origin of trusted, and to no other.
	authorization string
	trusted       *url.URL
}

// exchange follows redirects, and gives up whenever the upstream is silent for
// too long. A slow but steady answer may take as long as it needs.
func (c *Client) exchange(ctx context.Context, call call) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	watchdog := time.AfterFunc(c.options.Patience, func() { cancel(errSilent) })
	defer watchdog.Stop()

	request, err := http.NewRequestWithContext(ctx, call.method, call.url.String(), bytes.NewReader(call.body))
	if err != nil {
		cancel(nil)
		return nil, errors.New("its address is not valid")
	}
	request.Header = call.header
	client := http.Client{Transport: hop{c, call}, CheckRedirect: checkRedirect}
	response, err := client.Do(request)
	if err != nil {
		defer cancel(nil)
		// The wrapper would show the address, which may carry a signature.
		return nil, cmp.Or(context.Cause(ctx), errors.Unwrap(err), err)
	}
	response.Body = &watchedBody{ReadCloser: response.Body, ctx: ctx, cancel: cancel, watchdog: watchdog, patience: c.options.Patience}
	return response, nil
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) >= maxRedirects {
		return fmt.Errorf("it redirected more than %d times", maxRedirects)
	}
	if via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.New("it redirected from HTTPS to plain HTTP")
	}
	return nil
}

// hop adds the credentials for each request of a redirect chain anew. net/http
// would carry them to any port, and to any subdomain.
type hop struct {
	client *Client
	call   call
}

func (h hop) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("User-Agent", userAgent)
	r.Header.Del("Referer")
	if h.call.authorization != "" && sameOrigin(r.URL, h.call.trusted) {
		r.Header.Set("Authorization", h.call.authorization)
	}
	return h.client.roundTrip(r)
}

func sameOrigin(a, b *url.URL) bool {
	port := func(u *url.URL) string {
		return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	}
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

type watchedBody struct {
	io.ReadCloser
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	patience time.Duration
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.watchdog.Reset(b.patience)
	defer b.watchdog.Stop()
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // A wrapped EOF is a stream that broke off.
		err = cmp.Or(context.Cause(b.ctx), err)
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

// dismiss reads a little of an unwanted answer, so that its connection can be used again.
func dismiss(response *http.Response) {
	_, _ = io.CopyN(io.Discard, response.Body, 16<<10)
	_ = response.Body.Close()
}
