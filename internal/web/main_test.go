package web_test

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/api"
	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	npmPages = "/r/main/npm"
	password = "a long enough password"
)

// visitor is a browser as far as HTTP goes: it holds a session's cookie.
type visitor struct {
	apptest.Client
	cookie string
}

func stranger(node *apptest.Node) visitor { return visitor{Client: node.As("")} }

func (v visitor) at(node *apptest.Node) visitor { return visitor{node.As(""), v.cookie} }

func (v visitor) get(path string) apptest.Response { return v.Get("/ui"+path, "Cookie", v.cookie) }

// post sends a form, whose fields are given as name, value, name, value.
func (v visitor) post(path string, fields ...string) apptest.Response {
	form := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		form.Add(fields[i], fields[i+1])
	}
	return v.Do(http.MethodPost, "/ui"+path, []byte(form.Encode()), "Cookie", v.cookie, "Content-Type", "application/x-www-form-urlencoded")
}

// after takes the session that an answer began.
func (v visitor) after(answer apptest.Response) visitor {
	for _, line := range answer.Want(http.StatusSeeOther).Header["Set-Cookie"] {
		if strings.Contains(line, "larder-session=") {
			v.cookie, _, _ = strings.Cut(line, ";")
		}
	}
	return v
}

func signIn(node *apptest.Node, user, secret string) visitor {
	v := stranger(node)
	return v.after(v.post("/sign-in", "user", user, "password", secret))
}

func (v visitor) signedIn() bool { return v.get("/account").Status == http.StatusOK }

func linkFor(node *apptest.Node, user string) string {
	link := apptest.Decode[api.SignInLink](node.API(http.MethodPost, "/users/"+user+"/link", "").Want(http.StatusCreated))
	return strings.TrimPrefix(link.URL, node.URL+"/ui")
}

func find(t *testing.T, page apptest.Response, pattern string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindSubmatch(page.Body)
	require.NotNil(t, match, "%s is not in: %s", pattern, page.Body)
	return html.UnescapeString(string(match[1]))
}
