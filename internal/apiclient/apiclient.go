// Package apiclient calls the management API. Documents stay as the server
// wrote them, so a client passes on fields that only a newer server knows.
package apiclient

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/larder-registry/larder/internal/paging"
)

const (
	pageSize = "1000"
	// readTimeout is for reads alone, since an administrator's task takes as long as it takes.
	readTimeout = time.Minute
)

// Client calls one server. It follows no redirect, so its secret goes nowhere else.
type Client struct {
	// URL is the server's address, as [CleanURL] returns it.
	URL string
	// Secret is a token or, with User, a password. Empty is anonymous.
	Secret, User string
	// Direct ignores the proxy that the environment names.
	Direct bool
	// PublicURL, with Direct, is where others reach the server, and so what its certificate names.
	PublicURL string
}

// CleanURL returns a server's address without what people paste along with it.
func CleanURL(typed string) (string, error) {
	address, err := url.Parse(strings.TrimSpace(typed))
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" || address.User != nil {
		return "", errors.New("the server's address must look like https://registry.example.com, with no credentials in it")
	}
	path := strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(address.EscapedPath(), "/"), "/api/v1"), "/ui")
	return address.Scheme + "://" + strings.ToLower(address.Host) + path, nil
}

// Error is the server's refusal.
type Error struct {
	Status  int
	Message string
}

func (e *Error) Error() string { return e.Message }

// ErrUnreachable marks a request that got no answer.
var ErrUnreachable = errors.New("no answer")

// Do calls a path below /api/v1. The answer is empty where the route has none.
func (c Client) Do(ctx context.Context, method, path string, body jsontext.Value) (jsontext.Value, error) {
	if method == http.MethodGet {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, readTimeout)
		defer cancel()
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+"/api/v1"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.Secret != "" {
		request.SetBasicAuth(c.User, c.Secret)
	}
	response, err := c.transport().RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("%w from %s: %w", ErrUnreachable, c.URL, err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return nil, fmt.Errorf("read the answer of %s: %w", c.URL, err)
	case response.StatusCode == http.StatusNoContent:
		return nil, nil
	case response.StatusCode < http.StatusMultipleChoices && jsontext.Value(answer).Kind() == '{':
		return answer, nil
	}
	return nil, &Error{response.StatusCode, c.explain(response, answer)}
}

func (c Client) transport() http.RoundTripper {
	if !c.Direct {
		return http.DefaultTransport
	}
	var config tls.Config
	if public, err := url.Parse(c.PublicURL); err == nil {
		config.ServerName = public.Hostname()
	}
	return &http.Transport{TLSClientConfig: &config, DisableKeepAlives: true}
}

func (c Client) explain(response *http.Response, body []byte) string {
	var problem struct {
		Detail string `json:"detail"`
		Errors []struct {
			Location string `json:"location"`
			Message  string `json:"message"`
		} `json:"errors"`
	}
	if target := response.Header.Get("Location"); target != "" {
		return fmt.Sprintf("%s redirects to %s; if that is the registry, use its address", c.URL, target)
	}
	if json.Unmarshal(body, &problem) != nil || problem.Detail == "" {
		return fmt.Sprintf("%s answered %s, and not as Larder's API does; check the address", c.URL, response.Status)
	}
	var causes []string
	for _, cause := range problem.Errors {
		causes = append(causes, strings.TrimPrefix(cause.Location, "body.")+": "+cause.Message)
	}
	return cmp.Or(strings.Join(causes, "; "), problem.Detail)
}

// Call calls a route that takes no body, and reads its answer.
func Call[T any](ctx context.Context, c Client, method, path string) (T, error) {
	return decode[T](c.Do(ctx, method, path, nil))
}

// Send calls a route with a body, and reads its answer.
func Send[Out, In any](ctx context.Context, c Client, method, path string, in In) (out Out, _ error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	return decode[Out](c.Do(ctx, method, path, body))
}

func decode[T any](answer jsontext.Value, err error) (document T, _ error) {
	if err == nil {
		err = json.Unmarshal(answer, &document)
	}
	return document, err
}

// List reads every page of a list.
func List[T any](ctx context.Context, c Client, path string) (items []T, _ error) {
	for cursor := ""; ; {
		page, err := Call[paging.Page[T]](ctx, c, http.MethodGet, Query(path, "limit", pageSize, "cursor", cursor))
		items = append(items, page.Items...)
		if cursor = page.Next; err != nil || cursor == "" {
			return items, err
		}
	}
}

// Query adds parameters, given as name, value, name, value. It leaves out empty ones.
func Query(path string, pairs ...string) string {
	for i := 0; i < len(pairs); i += 2 {
		separator := "?"
		if strings.Contains(path, "?") {
			separator = "&"
		}
		if pairs[i+1] != "" {
			path += separator + pairs[i] + "=" + url.QueryEscape(pairs[i+1])
		}
	}
	return path
}
