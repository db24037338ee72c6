package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

// httpClient uses no proxy and keeps a connection for each of many callers.
var httpClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}

// Client calls a server, with a bearer token unless Token is empty.
type Client struct {
	URL   string // scheme and host
	Token string
}

// StatusError is an answer other than 2xx.
type StatusError struct {
	Status int
	Body   string
}

func (e *StatusError) Error() string { return fmt.Sprintf("status %d: %s", e.Status, e.Body) }

// Answers returns a readiness check that passes once a GET of url succeeds.
func Answers(url string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := Client{URL: url}.Get(ctx, "")
		return err
	}
}

// Open sends a request, whose body is JSON if it has one, and returns the
// answer's body unread. Any status but 2xx is a *StatusError.
func (c Client) Open(ctx context.Context, method, path string, body io.Reader) (io.ReadCloser, error) {
	response, err := c.send(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

func (c Client) send(ctx context.Context, method, path string, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, body)
	if err != nil {
		return nil, err
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		defer response.Body.Close()
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10))
		return nil, fmt.Errorf("%s %s: %w", method, path, &StatusError{response.StatusCode, string(reason)})
	}
	return response, nil
}

// BeginUpload opens an upload to an image such as "/v2/main/images/app", and returns its address.
func (c Client) BeginUpload(ctx context.Context, image string) (string, error) {
	response, err := c.send(ctx, http.MethodPost, image+"/blobs/uploads/", nil)
	if err != nil {
		return "", err
	}
	return response.Header.Get("Location"), response.Body.Close()
}

// Do is Open with the whole answer read.
func (c Client) Do(ctx context.Context, method, path string, body io.Reader) ([]byte, error) {
	answer, err := c.Open(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	return io.ReadAll(answer)
}

// Get returns the body at path.
func (c Client) Get(ctx context.Context, path string) ([]byte, error) {
	return c.Do(ctx, http.MethodGet, path, nil)
}

// API calls the management API at a path below /api/v1. It sends in and fills
// out as JSON; either may be nil.
func (c Client) API(ctx context.Context, method, path string, in, out any) error {
	var body io.Reader
	if in != nil {
		encoded, err := json.Marshal(in)
		if err != nil {
			return err
		}
		body = bytes.NewReader(encoded)
	}
	answer, err := c.Do(ctx, method, "/api/v1"+path, body)
	if err != nil || out == nil {
		return err
	}
	return json.Unmarshal(answer, out)
}

// Counters are a repository's read-only figures.
type Counters struct {
	Artifacts int64 `json:"artifacts_count"`
	SizeBytes int64 `json:"size_bytes"`
	Downloads int64 `json:"downloads_count"`
}

// Counters drains the node and returns the figures of a repository in the
// namespace "main".
func (c Client) Counters(ctx context.Context, repository string) (Counters, error) {
	var counters Counters
	err := c.API(ctx, http.MethodPost, "/admin/drain", nil, nil)
	if err == nil {
		err = c.API(ctx, http.MethodGet, "/namespaces/main/repositories/"+repository, nil, &counters)
	}
	return counters, err
}

// CheckDownloads fails unless a repository's downloads_count comes to exactly
// want. It allows the count a moment to get there, since a server books a
// download only after the client has the last byte.
func (c Client) CheckDownloads(ctx context.Context, repository string, want int64) error {
	for pause := 50 * time.Millisecond; ; pause *= 4 { // few calls, which leave the log readable
		counters, err := c.Counters(ctx, repository)
		if err != nil || counters.Downloads == want {
			return err
		}
		if counters.Downloads > want || pause > 5*time.Second {
			return fmt.Errorf("%s has downloads_count %d after %d deliveries", repository, counters.Downloads, want)
		}
		time.Sleep(pause)
	}
}
