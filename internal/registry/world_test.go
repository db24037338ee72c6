package registry_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/rig"
)

// dialect says in one format what a scenario means in all of them.
type dialect struct {
	format string
	// prefix comes before a scenario's short name in a package's name.
	prefix string
	// root is a repository's address, and listing a package's versions below it.
	root    func(namespace, repository string) string
	listing func(name string) string
	publish func(c apptest.Client, root, name, version string, size int64) release
}

// release holds paths below a repository's address.
type release struct {
	// counted is what a client asks for by version, and pinned the same by content.
	counted, pinned string
	// bulk is where content is.
	bulk    string
	content []byte
}

func noise(seed string, size int64) []byte {
	content, _ := io.ReadAll(io.LimitReader(rig.Noise(seed), size))
	return content
}

var dialects = []dialect{{
	format:  "npm",
	root:    func(namespace, repository string) string { return "/" + namespace + "/npm/" + repository },
	listing: func(name string) string { return "/" + name },
	publish: func(c apptest.Client, root, name, version string, size int64) release {
		p := rig.NPMPackage{Name: name, Version: version, Description: root, Padding: size}
		c.PutNPM(root, p).Want(http.StatusCreated)
		return release{p.TarballPath(), p.TarballPath(), p.TarballPath(), p.Tarball()}
	},
}, {
	format: "maven", prefix: "org:",
	root:    func(namespace, repository string) string { return "/" + namespace + "/maven/" + repository },
	listing: func(name string) string { return "/org/" + name + "/maven-metadata.xml" },
	publish: func(c apptest.Client, root, name, version string, size int64) release {
		base := fmt.Sprintf("/org/%[1]s/%[2]s/%[1]s-%[2]s", name, version)
		content := noise(root+base, size)
		c.Do(http.MethodPut, root+base+".pom", []byte("<project/>")).Want(http.StatusCreated)
		c.Do(http.MethodPut, root+base+".jar", content).Want(http.StatusCreated)
		return release{base + ".jar", base + ".jar", base + ".jar", content}
	},
}, {
	format:  "oci",
	root:    func(namespace, repository string) string { return "/v2/" + namespace + "/" + repository },
	listing: func(name string) string { return "/" + name + "/tags/list" },
	publish: func(c apptest.Client, root, name, version string, size int64) release {
		content := noise(root+name+version, size)
		blob := fmt.Sprintf("sha256:%x", sha256.Sum256(content))
		c.Do(http.MethodPost, root+"/"+name+"/blobs/uploads/?digest="+blob, content).Want(http.StatusCreated)
		manifest := fmt.Appendf(nil, `{"schemaVersion": 2,  "config": {"mediaType":"application/vnd.oci.image.config.v1+json","digest":%q,"size":%d}}`, blob, size)
		manifests := "/" + name + "/manifests/"
		c.Do(http.MethodPut, root+manifests+version, manifest).Want(http.StatusCreated)
		return release{manifests + version, fmt.Sprintf("%ssha256:%x", manifests, sha256.Sum256(manifest)), "/" + name + "/blobs/" + blob, content}
	},
}}

// world is one scenario's corner of a shared node, in one format.
type world struct {
	*apptest.Node
	dialect
	t  *testing.T
	id int64
}

var worlds atomic.Int64

// inEveryFormat runs each scenario in each format, against one node for each engine.
func inEveryFormat(t *testing.T, scenarios map[string]func(*testing.T, *world)) {
	t.Helper()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		node.API(http.MethodPost, "/namespaces", `{"name":"far"}`).Want(http.StatusCreated)
		for name, scenario := range scenarios {
			for _, d := range dialects {
				t.Run(name+"/"+d.format, func(t *testing.T) {
					t.Parallel()
					own := *node
					own.Client = node.For(t)
					scenario(t, &world{Node: &own, dialect: d, t: t, id: worlds.Add(1)})
				})
			}
		}
	}, "--upstream-allow=127.0.0.1")
}

// soleWorld has a node of its own, on SQLite.
func soleWorld(t *testing.T, format string, flags ...string) *world {
	t.Helper()
	node := apptest.Start(t, "", flags...)
	node.API(http.MethodPost, "/namespaces", `{"name":"far"}`).Want(http.StatusCreated)
	return &world{Node: node, dialect: dialects[slices.IndexFunc(dialects, func(d dialect) bool { return d.format == format })], t: t}
}

// repo is a repository of a world.
type repo struct {
	w          *world
	name, root string
	// api is its path in the management API.
	api string
}

func (w *world) create(namespace, name, settings string) repo {
	w.t.Helper()
	name = fmt.Sprintf("%s-%d", name, w.id)
	w.API(http.MethodPost, "/namespaces/"+namespace+"/repositories", `{"name":%q,"format":%q%s}`, name, w.format, settings).Want(http.StatusCreated)
	return repo{w, name, w.root(namespace, name), "/namespaces/" + namespace + "/repositories/" + name}
}

func (w *world) hosted(name string) repo { return w.create("main", name, "") }

// remote caches an upstream. more is further members of its remote settings.
func (w *world) remote(name string, up *upstreamServer, ttl, more string) repo {
	return w.create("main", name, fmt.Sprintf(`,"kind":"remote","remote":{"url":%q,"metadata_ttl":%q%s}`, up.url+up.root, ttl, more))
}

func (w *world) virtual(name, more string, members ...repo) repo {
	names := make([]string, len(members))
	for i, member := range members {
		names[i] = member.name
	}
	return w.create("main", name, fmt.Sprintf(`,"kind":"virtual","members":["%s"]%s`, strings.Join(names, `","`), more))
}

func (r repo) publish(name, version string) release { return r.publishSized(name, version, 500) }

func (r repo) publishSized(name, version string, size int64) release {
	return r.w.publish(r.w.Client, r.root, name, version, size)
}

func (r repo) get(path string, headers ...string) apptest.Response {
	return r.w.Get(r.root+path, headers...)
}

func (r repo) list(name string) apptest.Response { return r.get(r.w.listing(name)) }

// serves checks that a release downloads whole, with one counted request.
func (r repo) serves(rel release) {
	r.w.t.Helper()
	if rel.counted != rel.bulk {
		r.get(rel.counted).Want(http.StatusOK)
	}
	require.Equal(r.w.t, sha256.Sum256(rel.content), sha256.Sum256(r.get(rel.bulk).Want(http.StatusOK).Body))
}

func (r repo) patch(body string, args ...any) apptest.Response {
	return r.w.API(http.MethodPatch, r.api, body, args...)
}

// trash deletes a release.
func (r repo) trash(name, version string, rel release) {
	r.w.t.Helper()
	if r.w.format == "oci" {
		_, version, _ = strings.Cut(rel.pinned, "/manifests/")
	}
	r.w.API(http.MethodDelete, r.api+"/versions?package="+r.w.prefix+name+"&version="+version, "").Want(http.StatusNoContent)
}

// upstreamServer is a public repository behind a server that can misbehave.
type upstreamServer struct {
	repo
	url string

	mu       sync.Mutex
	requests []*http.Request
	conduct  conduct
}

// conduct answers in an upstream's place. honest is what it would answer.
type conduct func(w http.ResponseWriter, r *http.Request, honest *httptest.ResponseRecorder)

func (w *world) upstream(name string) *upstreamServer {
	up := &upstreamServer{repo: w.create("far", name, `,"visibility":"public"`), conduct: faithfully}
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		up.mu.Lock()
		up.requests = append(up.requests, r)
		conduct := up.conduct
		up.mu.Unlock()
		anonymous, honest := r.Clone(r.Context()), httptest.NewRecorder()
		if !strings.Contains(r.Header.Get("Authorization"), auth.TokenPrefix) { // Any login will do.
			anonymous.Header.Del("Authorization")
		}
		w.App.Handler().ServeHTTP(honest, anonymous)
		conduct(rw, r, honest)
	}))
	w.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	up.url = server.URL
	return up
}

func (up *upstreamServer) behave(c conduct) {
	up.mu.Lock()
	defer up.mu.Unlock()
	up.conduct = c
}

// asked returns the requests whose path holds part.
func (up *upstreamServer) asked(part string) (found []*http.Request) {
	up.mu.Lock()
	defer up.mu.Unlock()
	for _, r := range up.requests {
		if strings.Contains(r.URL.Path, part) {
			found = append(found, r)
		}
	}
	return found
}

// begin sends the honest status and headers, and then body.
func begin(w http.ResponseWriter, honest *httptest.ResponseRecorder, body []byte) {
	maps.Copy(w.Header(), honest.Header())
	w.WriteHeader(honest.Code)
	_, _ = w.Write(body)
	_ = http.NewResponseController(w).Flush()
}

func faithfully(w http.ResponseWriter, _ *http.Request, honest *httptest.ResponseRecorder) {
	begin(w, honest, honest.Body.Bytes())
}

func failingWith(status int) conduct {
	return func(w http.ResponseWriter, _ *http.Request, _ *httptest.ResponseRecorder) { w.WriteHeader(status) }
}

// only misbehaves for one path.
func only(path string, c conduct) conduct {
	return func(w http.ResponseWriter, r *http.Request, honest *httptest.ResponseRecorder) {
		if strings.HasSuffix(r.URL.Path, path) {
			c(w, r, honest)
		} else {
			faithfully(w, r, honest)
		}
	}
}

// open begins a download, for a test that reads it by itself.
func (r repo) open(path string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(r.w.t.Context(), http.MethodGet, r.w.URL+r.root+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+r.w.Token)
	return (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
}
