package apptest

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Client calls a node. It follows no redirect, and decompresses nothing.
type Client struct {
	URL string
	// Token is sent as a Bearer token unless it is empty.
	Token string

	t         testing.TB
	transport http.RoundTripper
}

// Connect returns a client for a node that runs outside the test's process.
func Connect(t testing.TB, url, token string) Client {
	transport := &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true}
	t.Cleanup(transport.CloseIdleConnections)
	return Client{URL: url, Token: token, t: t, transport: transport}
}

// As returns a client with another token. An empty one is anonymous.
func (c Client) As(token string) Client {
	c.Token = token
	return c
}

// For returns a client whose failures are those of a subtest.
func (c Client) For(t testing.TB) Client {
	c.t = t
	return c
}

// Response is an answer, read to its end.
type Response struct {
	Status int
	Header http.Header
	Body   []byte

	t       testing.TB
	request string
}

// Do sends a request with headers given as name, value, name, value. It may be
// called from any goroutine: a broken exchange fails the test, with status 0.
func (c Client) Do(method, path string, body []byte, headers ...string) Response {
	c.t.Helper()
	answer := Response{t: c.t, request: method + " " + path}
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.URL+path, bytes.NewReader(body))
	if !assert.NoError(c.t, err) {
		return answer
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := c.transport.RoundTrip(request)
	if !assert.NoError(c.t, err, answer.request) {
		return answer
	}
	defer response.Body.Close()
	if answer.Body, err = io.ReadAll(response.Body); assert.NoError(c.t, err, answer.request) {
		answer.Status, answer.Header = response.StatusCode, response.Header
	}
	return answer
}

// Get is [Client.Do] for a GET.
func (c Client) Get(path string, headers ...string) Response {
	c.t.Helper()
	return c.Do(http.MethodGet, path, nil, headers...)
}

// API calls a path below /api/v1, with a body formatted as by [fmt.Sprintf].
func (c Client) API(method, path, body string, args ...any) Response {
	c.t.Helper()
	return c.Do(method, "/api/v1"+path, fmt.Appendf(nil, body, args...))
}

// Want ends the test unless the answer has this status, and holds each of the phrases.
func (r Response) Want(status int, phrases ...string) Response {
	r.t.Helper()
	require.Equal(r.t, status, r.Status, "%s: %.500s", r.request, r.Body)
	for _, phrase := range phrases {
		require.Contains(r.t, string(r.Body), phrase, r.request)
	}
	return r
}

// Decode reads an answer's JSON body.
func Decode[T any](r Response) (document T) {
	r.t.Helper()
	require.NoError(r.t, json.Unmarshal(r.Body, &document), "%s: %.500s", r.request, r.Body)
	return document
}
