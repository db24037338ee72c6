package e2e

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

const (
	password      = "a-password-to-keep-quiet"
	release       = `{"dist-tags":{"next":"1.0.0"},"versions":{"1.0.0":{"name":"p{n}","version":"1.0.0"}},"_attachments":{"p.tgz":{"data":"AAAA"}}}`
	imageManifest = `{"schemaVersion":2,"config":{"digest":"{config}","size":2}}`
)

var allRoutes = append(slices.Concat(pages...), routes...)

// world is a node with something of everything, and the state of one walk through the routes.
type world struct {
	admin  apptest.Client
	public bool
	// n names what is made next. id and secret belong to what was made last.
	n          int
	id, secret string
	secrets    []string
}

func (w *world) fill(text string) string {
	config := "sha256:" + sha256Hex([]byte("{}"))
	return strings.NewReplacer(
		"{npm}", apptest.NPM, "{maven}", "/main/maven/maven", "{oci}", "/v2/main/images",
		"{api}", "/api/v1", "{N}", "/api/v1/namespaces/main", "{R}", "/api/v1"+mainNPM,
		"{n}", fmt.Sprint(w.n), "{id}", w.id, "{secret}", w.secret, "{max}", fmt.Sprint(math.MaxInt64),
		"{config}", config, "{manifest}", "sha256:"+sha256Hex([]byte(strings.Replace(imageManifest, "{config}", config, 1))),
	).Replace(text)
}

func (w *world) call(c caller, call string) apptest.Response {
	method, rest, _ := strings.Cut(w.fill(call), " ")
	address, body, _ := strings.Cut(rest, " ")
	return w.admin.Do(method, address, []byte(body), "Authorization", c.authorization, "Cookie", c.cookie, "Content-Type", "application/x-www-form-urlencoded")
}

func (w *world) must(status int, call string) apptest.Response {
	return w.call(caller{authorization: "Bearer " + w.admin.Token}, call).Want(status)
}

func field(answer apptest.Response, name string) string {
	return strings.Trim(string(apptest.Decode[map[string]jsontext.Value](answer)[name]), `"`)
}

func (w *world) aPackage() {
	w.must(201, "PUT {npm}/p{n} "+release)
	w.id = field(w.must(200, "GET {npm}/p{n}"), "_rev")
}

func (w *world) aDeletedPackage() { w.aPackage(); w.must(204, "DELETE {R}/packages?package=p{n}") }

func (w *world) anUpload() {
	w.id = w.must(202, "POST {oci}/p{n}/blobs/uploads/").Header.Get("Location")
}

func (w *world) aBlob() { w.must(201, "POST {oci}/p{n}/blobs/uploads/?digest={config} {}") }

func (w *world) anImage() { w.aBlob(); w.must(201, "PUT {oci}/p{n}/manifests/v1 "+imageManifest) }

func (w *world) aUser() { w.must(201, `POST {api}/users {"name":"u{n}"}`) }

func (w *world) aGrant() {
	w.aUser()
	w.id = field(w.must(201, `POST {N}/grants {"user":"u{n}","role":"viewer"}`), "id")
}

func (w *world) aToken() {
	token := w.token(w.admin, "")
	w.id, w.secret = fmt.Sprintf("%d", token.ID), token.Secret
}

func (w *world) aLogin() {
	w.secret = path.Base(field(w.must(200, "POST {npm}/-/v1/login {}"), "doneUrl"))
	w.secrets = append(w.secrets, w.secret)
}

func (w *world) visibility() string {
	return map[bool]string{false: `"visibility":"private"`, true: `"visibility":"public"`}[w.public]
}

func (w *world) aRepository() {
	w.must(201, `POST {N}/repositories {"name":"r{n}","format":"npm",`+w.visibility()+"}")
}

func (w *world) aDeletedRepository() { w.aRepository(); w.must(204, "DELETE {N}/repositories/r{n}") }

func newWorld(t *testing.T, databaseURL string, public bool) (*world, *rig.Larder) {
	const upstreamPassword = "the-upstreams-password"
	secretKey := strings.Repeat("7c", 32)
	upstream := apptest.NewUpstream(t)
	node := testenv.Larder(t, databaseURL, rig.AllowLoopback, "--log-level=debug", "--access-log-rate=1000000", "--secret-key="+secretKey)
	w := &world{admin: apptest.Connect(t, node.URL, node.Token), public: public, secrets: []string{node.Token, secretKey, upstreamPassword}}
	upstream.Put("/cached", `{"versions":{"1.0.0":{"dist":{"attestations":{"url":"attested"}}}}}`)
	upstream.Put("/attested", `{"attestations":[]}`)
	for _, audit := range []string{"advisories/bulk", "audits/quick", "audits"} {
		upstream.Put("/-/npm/v1/security/"+audit, "{}")
	}
	require.NoError(t, node.Mirror(t.Context(), "npm", "npm", upstream.URL))
	w.admin.Configure("npm-remote", `{"remote":{"username":"larder","password":%q}}`, upstreamPassword)
	for _, repository := range []string{"npm", "maven", "images", "npm-remote", "npm-all"} {
		w.admin.Configure(repository, "{%s}", w.visibility())
	}
	w.must(201, `POST {api}/namespaces {"name":"other"}`)
	w.admin.PublishNPM("kept", "1.0.0")
	w.must(201, "PUT {maven}/org/kept/1/kept-1.jar bytes")
	w.must(201, "POST {oci}/kept/blobs/uploads/?digest={config} {}")
	w.must(201, "PUT {oci}/kept/manifests/v1 "+imageManifest)
	return w, node
}

func (rt route) verdict(c caller, public bool) int {
	switch {
	case strings.HasPrefix(rt.name, "web"):
		return pageVerdict(rt.rule, c, public)
	case strings.HasPrefix(rt.name, "api") && c.ticket:
		return http.StatusUnauthorized
	}
	return rt.rule(c, public)
}

// walk sends a route's call as each caller. Those who are refused come first, so
// that the first success shows that they have used nothing up.
func (w *world) walk(t *testing.T, rt route, callers []caller) {
	verdict := func(c caller) int { return rt.verdict(c, w.public) }
	prepare := func() {
		if w.n++; rt.given != nil {
			rt.given(w)
		}
	}
	check := func(c caller, want int) {
		answer := w.call(c, rt.call)
		assert.Equal(t, want, answer.Status, "%s with %s: %.300s", rt.call, c.name, answer.Body)
		if target, isRead := strings.CutPrefix(rt.call, "GET "); isRead && !strings.HasPrefix(rt.name, "web") {
			assert.Equal(t, want, w.call(c, "HEAD "+target).Status, "HEAD for %s with %s", rt.call, c.name)
		}
		if want == http.StatusUnauthorized {
			assert.NotEmpty(t, answer.Header.Get("WWW-Authenticate"), "%s with %s", rt.call, c.name)
		}
		said := fmt.Sprint(answer.Header, string(answer.Body))
		if rt.name != "oci GET /token" || !c.ticket { // A ticket is renewed as itself.
			w.requireDiscreet(t, said, rt.call)
		}
		if !w.public && c.role == auth.NoRole && !strings.Contains(rt.call, "kept") {
			assert.NotContains(t, said, "kept", "%s with %s", rt.call, c.name)
		}
	}

	prepare()
	lastDeed := w.must(200, "GET {api}/audit?limit=1").Body
	for _, c := range callers {
		if refusal := verdict(c); refusal != allowed {
			check(c, refusal)
		}
	}
	assert.Equal(t, string(lastDeed), string(w.must(200, "GET {api}/audit?limit=1").Body), "a refusal of %s changed something", rt.call)
	for _, c := range callers {
		if verdict(c) == allowed && rt.status != notTried {
			check(c, rt.status)
			prepare()
		}
	}
}

func (w *world) requireDiscreet(t *testing.T, text, where string) {
	t.Helper()
	for _, secret := range w.secrets {
		if at := strings.Index(text, secret); at >= 0 {
			t.Fatalf("%s shows a secret: %s", where, text[max(0, at-200):at+len(secret)])
		}
	}
}

func TestEveryRouteWithEveryCaller(t *testing.T) {
	t.Parallel()
	testenv.Engines(t, func(t *testing.T, databaseURL string) {
		// Each engine takes one visibility, unless there is time for all four.
		for _, public := range []bool{false, true} {
			if public != (databaseURL != "") && !*thorough {
				continue
			}
			if *thorough && databaseURL != "" {
				databaseURL = testenv.Postgres(t)
			}
			w, node := newWorld(t, databaseURL, public)
			callers := w.makeCallers()
			for _, rt := range allRoutes {
				w.walk(t, rt, callers)
			}
			w.requireDiscreet(t, string(w.must(200, "GET /metrics").Body), "a metric")
			w.requireDiscreet(t, string(w.must(200, "GET {api}/audit?limit=1000").Body), "the audit log")
			require.NoError(t, node.Stop())
			w.requireDiscreet(t, node.Output(), "the log")
			require.NotRegexp(t, auth.TokenPrefix+`\w|"level":"ERROR"`, node.Output())
		}
	})
}

func TestTheTableOfAccessHasEveryRoute(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "")
	served := slices.Clone(node.App.Handler().Routes())
	described := apptest.Decode[struct {
		Paths map[string]map[string]jsontext.Value `json:"paths"`
	}](node.Get("/api/v1/openapi.json").Want(http.StatusOK))
	shorten := strings.NewReplacer("/namespaces/{namespace}/repositories/{repository}", "R", "/namespaces/{namespace}", "N")
	for address, operations := range described.Paths {
		for method := range operations {
			served = append(served, "api "+strings.ToUpper(method)+" "+shorten.Replace(address))
		}
	}
	walked := map[string]bool{}
	for _, rt := range allRoutes {
		walked[rt.name] = true
	}
	require.ElementsMatch(t, served, slices.Collect(maps.Keys(walked)), "list A is the server's, and list B the table's")
}
