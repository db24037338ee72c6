package oci_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/auth"
)

// exchange returns a client with the ticket that c gets from the token route.
func exchange(c apptest.Client, headers ...string) apptest.Client {
	return c.As(ticketIn(c.Get("/v2/token?scope=repository:a:pull&scope=repository:b:*", headers...)))
}

func ticketIn(answer apptest.Response) string {
	return apptest.Decode[struct {
		Token string `json:"token"`
	}](answer.Want(200)).Token
}

func basic(user, secret string) []string {
	return []string{"Authorization", "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+secret))}
}

func TestAnonymousPullAndSignedInPushWorkSideBySide(t *testing.T) {
	t.Parallel()
	const open = "/v2/main/open/app"
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		createRepository(node, "main", "open", "public")
		nobody := node.As("")
		challenge := `Bearer realm="` + node.URL + `/v2/token",service="larder"`
		assert.Equal(t, challenge, nobody.Get("/v2/").Want(401, "UNAUTHORIZED").Header.Get("WWW-Authenticate"))

		builder := exchange(nobody, basic("any", node.User("bob", auth.Contributor).Token)...)
		builder.Get("/v2/").Want(200)
		a := builder.PushOCI(open, builder.PushOCI(app, image("a")))
		for _, anonymous := range []apptest.Client{nobody, exchange(nobody)} {
			requirePullable(t, anonymous, open, a)
			assert.Equal(t, challenge+`,scope="repository:main/open/app:pull,push"`, anonymous.PutOCI(open, a).Want(401).Header.Get("WWW-Authenticate"))
			assert.Equal(t, anonymous.Get(app+a.Path()).Want(401).Body, anonymous.Get("/v2/main/absent/app"+a.Path()).Want(401).Body)
		}
	})
}

func TestEveryRoutePassesTheGate(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "")
	a, upload := node.PushOCI(app, image("a"), "v1"), begin(node.Client)
	stranger, viewer := exchange(node.User("sam", auth.NoRole)), exchange(node.User("vera", auth.Viewer))
	for _, path := range []string{"/manifests/v1", a.Path(), a.Needs[0].Path(), "/tags/list", "/referrers/" + a.Digest.String()} {
		node.As("").Get(app + path).Want(401)
		stranger.Get(app+path).Want(404, "NAME_UNKNOWN")
		viewer.Get(app + path).Want(200)
	}
	for _, write := range []string{
		"PUT " + app + "/manifests/v2", "DELETE " + app + "/manifests/v1", "DELETE " + app + a.Path(), "DELETE " + app + a.Needs[0].Path(),
		"POST " + app + "/blobs/uploads/", "GET " + upload, "PATCH " + upload, "PUT " + upload, "DELETE " + upload,
	} {
		method, path, _ := strings.Cut(write, " ")
		node.As("").Do(method, path, a.Body).Want(401)
		stranger.Do(method, path, a.Body).Want(404, "NAME_UNKNOWN")
		viewer.Do(method, path, a.Body).Want(403, "DENIED")
	}
}

func TestATicketTakesGoodCredentialsAndEndsWithThem(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "")
	nobody := node.As("")
	post := func(form string) apptest.Response { return nobody.Do("POST", "/v2/token", []byte(form)) }
	node.API("POST", "/users", `{"name":"pat","password":"a-long-password"}`).Want(201)
	node.As(ticketIn(post("grant_type=password&username=pat&password=a-long-password"))).Get("/v2/").Want(200)

	nobody.Get("/v2/token", basic("pat", "wrong")...).Want(401)
	node.As("wrong").Get("/v2/token").Want(401)
	post("grant_type=password&username=pat&password=wrong").Want(401)
	post("grant_type=refresh_token").Want(401)
	post("grant_type=other").Want(400, "grant_type")

	token := apptest.Decode[auth.Token](node.API("POST", "/tokens", `{"name":"ci","namespace":"main","role":"viewer"}`).Want(201))
	holder := node.As(ticketIn(post("grant_type=refresh_token&refresh_token=" + token.Secret)))
	holder.PutOCI(app, blob("a")).Want(403)
	node.API("DELETE", fmt.Sprint("/tokens/", token.ID), "").Want(204)
	holder.Get("/v2/").Want(401)
}

func TestNamesAndRoutes(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "")
	for _, name := range []string{"a/b/c", "a__b--c.d", "blobs/uploads", "manifests", "tags/list", "blobs"} {
		address := "/v2/main/images/" + name
		requirePullable(t, node.Client, address, node.PushOCI(address, image(name), "list"))
		node.Get(address+"/tags/list").Want(200, `"main/images/`+name+`"`)
	}
	node.Get("/v2/Main/Images//a/b/c/manifests/list/").Want(200)
	node.PutOCI("/v2/main/images/App", blob("a")).Want(400, "NAME_INVALID", "lower-case")
	node.PutOCI("/v2/main/images/"+strings.Repeat("a", 256), blob("a")).Want(400, "NAME_INVALID")
	node.PutOCI("/v2/main/images", blob("a")).Want(404, "NAMESPACE/REPOSITORY/IMAGE")
	node.PutOCI("/v2/main/npm/app", blob("a")).Want(404, "NAME_UNKNOWN", "for npm")
	node.Do("POST", app+"/tags/list", nil).Want(405, "UNSUPPORTED")
	node.Get(app+"/other").Want(404, "UNSUPPORTED")
}
