package apptest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/larder-registry/larder/internal/rig"
)

// Upstream is a mock registry. It answers 404 to what it was not given.
type Upstream struct {
	URL string

	mu     sync.Mutex
	routes map[string]http.HandlerFunc
	asked  []Question
}

// Question is a request that an [Upstream] got.
type Question struct {
	// Line is such as "GET /a?b=c", spelt as it was sent.
	Line, Body string
	Header     http.Header
}

// NewUpstream starts one on loopback, for the length of the test.
func NewUpstream(t testing.TB) *Upstream {
	u := &Upstream{routes: map[string]http.HandlerFunc{}}
	server := httptest.NewServer(http.HandlerFunc(u.serve))
	t.Cleanup(server.Close)
	u.URL = server.URL
	return u
}

func (u *Upstream) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // A test sees a cut one for what it is.
	u.mu.Lock()
	u.asked = append(u.asked, Question{r.Method + " " + r.RequestURI, string(body), r.Header})
	exact, byPath := u.routes[r.RequestURI], u.routes[r.URL.Path]
	u.mu.Unlock()
	switch {
	case exact != nil:
		exact(w, r)
	case byPath != nil:
		byPath(w, r)
	default:
		http.NotFound(w, r)
	}
}

// Handle sets what answers an unescaped path, or an exact path and query.
func (u *Upstream) Handle(path string, handler http.HandlerFunc) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.routes[path] = handler
}

// Put serves a body, with headers given as name, value, name, value.
func (u *Upstream) Put(path, body string, headers ...string) {
	u.Handle(path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		_, _ = io.WriteString(w, body)
	})
}

// Asked returns the requests since it, or [Upstream.Lines], was last called.
func (u *Upstream) Asked() (asked []Question) {
	u.mu.Lock()
	defer u.mu.Unlock()
	asked, u.asked = u.asked, nil
	return asked
}

// Lines is [Upstream.Asked] with only each request's line.
func (u *Upstream) Lines() (lines []string) {
	for _, question := range u.Asked() {
		lines = append(lines, question.Line)
	}
	return lines
}

// Mirror starts a node with the remote repository "up" for a new upstream, and
// the virtual one "all", which merges a hosted one with it and publishes there.
func Mirror(t testing.TB, format, hosted string, flags ...string) (*Node, *Upstream) {
	t.Helper()
	const repositories = "/namespaces/main/repositories"
	up, node := NewUpstream(t), Start(t, "", append(flags, rig.AllowLoopback)...)
	node.API(http.MethodPost, repositories, `{"name":"up","format":%q,"kind":"remote","remote":{"url":%q}}`, format, up.URL).Want(http.StatusCreated)
	node.API(http.MethodPost, repositories, `{"name":"all","format":%q,"kind":"virtual","members":[%[2]q,"up"],"publish_to":%[2]q}`, format, hosted).Want(http.StatusCreated)
	return node, up
}

// Configure changes the settings of a repository in the namespace main. A remote
// one then asks its upstream again, as after a purge.
func (c Client) Configure(repository, body string, args ...any) {
	c.t.Helper()
	c.API(http.MethodPatch, "/namespaces/main/repositories/"+repository, body, args...).Want(http.StatusOK)
}
