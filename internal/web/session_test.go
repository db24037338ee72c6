package web_test

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/testenv"
)

// twoNodes gives a test two nodes on PostgreSQL, and one in both parts on SQLite.
func twoNodes(t *testing.T, test func(t *testing.T, a, b *apptest.Node)) {
	testenv.Engines(t, func(t *testing.T, databaseURL string) {
		a := apptest.Start(t, databaseURL)
		if databaseURL == "" {
			test(t, a, a)
		} else {
			test(t, a, apptest.Start(t, databaseURL))
		}
	})
}

func expirePasses(t *testing.T, node *apptest.Node) {
	_, err := node.App.Store.DB().ExecContext(t.Context(), "UPDATE passes SET expires_at = 1")
	require.NoError(t, err)
}

func TestSessionsEndOnEveryNodeAtOnce(t *testing.T) {
	t.Parallel()
	twoNodes(t, func(t *testing.T, a, b *apptest.Node) {
		token := a.User("cook", auth.Viewer).Token
		change := func(body string) { a.API(http.MethodPatch, "/users/cook", "%s", body).Want(http.StatusOK) }
		for _, end := range []func(visitor){
			func(v visitor) { v.post("/sign-out").Want(http.StatusSeeOther) },
			func(visitor) { change(`{"password":"another long password"}`) },
			func(visitor) { change(`{"disabled":true}`); change(`{"disabled":false}`) },
			func(visitor) { expirePasses(t, a) },
			func(visitor) { a.Do(http.MethodDelete, apptest.NPM+"/-/user/token/"+token, nil).Want(http.StatusOK) },
		} {
			v := signIn(a, "", token)
			require.True(t, v.at(b).signedIn())
			end(v)
			require.False(t, v.at(b).signedIn())
		}
		require.Zero(t, a.Rows("passes"), "expired ones go when the next is made")
	})
}

func TestALinkWorksOnceAndLeadsToAPassword(t *testing.T) {
	t.Parallel()
	twoNodes(t, func(t *testing.T, a, b *apptest.Node) {
		cook := a.User("cook", auth.Admin)
		cook.API(http.MethodPost, "/users/cook/link", "").Want(http.StatusForbidden)
		byToken := signIn(a, "", cook.Token)
		byToken.post("/account/password", "password", password, "again", password).Want(http.StatusForbidden)

		link := linkFor(a, "cook")
		stranger(b).get(link).Want(http.StatusOK, "Continue as cook")
		var used atomic.Int32
		var v visitor
		var tries sync.WaitGroup
		for _, node := range []*apptest.Node{a, b, a, b} {
			tries.Go(func() {
				if answer := stranger(node).post(link); answer.Status == http.StatusSeeOther && used.Add(1) == 1 {
					v = stranger(a).after(answer)
				}
			})
		}
		tries.Wait()
		require.EqualValues(t, 1, used.Load())
		stranger(b).get(link).Want(http.StatusForbidden, "has been used")

		v.get("/").Want(http.StatusOK, "no password yet")
		v.post("/account/password", "password", password, "again", "another").Want(http.StatusBadRequest, "differ")
		renewed := v.after(v.post("/account/password", "password", password, "again", password))
		require.True(t, renewed.signedIn())
		require.False(t, v.signedIn() || byToken.signedIn())
		renewed.post("/account/password", "password", "a second password", "again", "a second password").Want(http.StatusForbidden, "current_password")

		link = linkFor(a, "cook")
		expirePasses(t, a)
		stranger(b).post(link).Want(http.StatusForbidden, "has expired")
	})
}

func TestEachSecretOpensOnlyItsOwnDoor(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "")
	v := signIn(node, "", apptest.AdminToken)
	_, session, _ := strings.Cut(v.cookie, "=")
	_, code, _ := strings.Cut(linkFor(node, "admin"), "=")
	for _, path := range []string{"/api/v1/user", apptest.NPM + "/-/whoami", "/main/maven/maven/", "/v2/main/images/app/tags/list", "/metrics"} {
		v.Get(path, "Cookie", v.cookie).Want(http.StatusUnauthorized)
		node.As(session).Get(path).Want(http.StatusUnauthorized)
		node.As(code).Get(path).Want(http.StatusUnauthorized)
	}
	for _, secret := range []string{code, apptest.AdminToken} {
		assert.False(t, visitor{v.Client, "larder-session=" + secret}.signedIn())
	}
	assert.False(t, visitor{Client: node.Client}.signedIn(), "an Authorization header")
	stranger(node).post("/welcome?code=" + session).Want(http.StatusForbidden)
	ticket := apptest.Decode[struct {
		Token string `json:"token"`
	}](node.Get("/v2/token").Want(http.StatusOK)).Token
	stranger(node).post("/sign-in", "password", ticket).Want(http.StatusForbidden)

	narrow := apptest.Decode[auth.Token](node.API(http.MethodPost, "/tokens", `{"name":"t","namespace":"main","repository":"npm","role":"viewer"}`))
	limited := signIn(node, "", narrow.Secret)
	limited.get(npmPages).Want(http.StatusOK)
	limited.get("/r/main/maven").Want(http.StatusNotFound)
	limited.get("/users").Want(http.StatusForbidden)
	limited.post(npmPages+"/setup", "role", "contributor").Want(http.StatusForbidden)

	for _, header := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://elsewhere.example"}} {
		v.Do(http.MethodPost, "/ui/sign-out", nil, append(header, "Cookie", v.cookie)...).Want(http.StatusForbidden)
	}
	assert.True(t, v.signedIn())
}

func TestSignInIsThrottledAndStaysOnThisSite(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "", "--base-url=https://example.com/larder")
	v := stranger(node)
	assert.Equal(t, "/larder/ui/", v.Get("/").Want(http.StatusFound).Header.Get("Location"))
	assert.Equal(t, "/larder/ui/sign-in?next=%2Flarder%2Fui%2Fusers", v.get("/users").Want(http.StatusSeeOther).Header.Get("Location"))
	for next, want := range map[string]string{
		"/larder/ui/search?q=a": "/larder/ui/search?q=a", "//elsewhere.example/larder/ui/a": "/larder/ui/",
		"https://elsewhere.example/larder/ui/a": "/larder/ui/", "/larder/ui/../../a": "/larder/ui/", `/\elsewhere.example`: "/larder/ui/",
	} {
		answer := v.post("/sign-in", "password", apptest.AdminToken, "next", next).Want(http.StatusSeeOther)
		assert.Equal(t, want, answer.Header.Get("Location"))
		assert.Regexp(t, `^__Host-larder-session=\w+; Path=/; Max-Age=\d+; HttpOnly; Secure; SameSite=Lax$`, answer.Header.Get("Set-Cookie"))
	}

	wrong := v.post("/sign-in", "user", "admin", "password", "not the password").Want(http.StatusForbidden, `value="admin"`)
	assert.NotContains(t, string(wrong.Body), "not the password")
	assert.Empty(t, wrong.Header.Get("WWW-Authenticate"))
	for tries := 0; wrong.Status == http.StatusForbidden && tries < 50; tries++ {
		wrong = v.post("/sign-in", "user", "admin", "password", "not the password")
	}
	wrong.Want(http.StatusTooManyRequests, "too many wrong passwords")
}

func TestAClientLogsInOnlyOnAUsersWord(t *testing.T) {
	t.Parallel()
	twoNodes(t, func(t *testing.T, a, b *apptest.Node) {
		client := a.As("")
		begin := func() (page, done string) {
			urls := apptest.Decode[map[string]string](client.Do(http.MethodPost, apptest.NPM+"/-/v1/login", []byte("{}")).Want(http.StatusOK))
			return strings.TrimPrefix(urls["loginUrl"], a.URL+"/ui"), strings.TrimPrefix(urls["doneUrl"], a.URL)
		}
		page, done := begin()
		require.Zero(t, a.Rows("passes"))
		cook, outsider := signIn(b, "", a.User("cook", auth.Contributor).Token), signIn(b, "", a.User("outsider", auth.NoRole).Token)
		stranger(b).post(page, "answer", "approve").Want(http.StatusSeeOther)
		outsider.post(page, "answer", "approve").Want(http.StatusNotFound)
		cook.get(page+"&answer=approve").Want(http.StatusOK, "Approve this login?", "main/npm")
		client.Get(done).Want(http.StatusAccepted)

		cook.post(page, "answer", "approve").Want(http.StatusOK, "Approved")
		_, request, _ := strings.Cut(page, "request=")
		client.Get(apptest.NPM + "/-/v1/done/" + request).Want(http.StatusAccepted)
		holder := a.As(apptest.Decode[map[string]string](client.Get(done).Want(http.StatusOK))["token"])
		client.Get(done).Want(http.StatusAccepted)
		holder.Get(apptest.NPM+"/-/whoami").Want(http.StatusOK, "cook")
		holder.Get("/main/maven/maven/").Want(http.StatusNotFound)

		page, done = begin()
		cook.post(page, "answer", "refuse").Want(http.StatusOK, "Refused")
		cook.post(page, "answer", "approve").Want(http.StatusConflict)
		client.Get(done).Want(http.StatusForbidden, "refused")

		late := func(address string) string { return address[:strings.LastIndexByte(address, '.')] + ".1" }
		cook.get(late(page)).Want(http.StatusForbidden, "expired")
		client.Get(late(done)).Want(http.StatusForbidden, "expired")
	})
}
