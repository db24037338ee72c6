package auth_test

import (
	"encoding/base64"
	"net/http"
	"testing"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	ping   = apptest.NPM + "/-/ping"
	npmAPI = "/namespaces/main/repositories/npm"
)

// token makes one, with more members in the request.
func token(c apptest.Client, members string) auth.Token {
	return apptest.Decode[auth.Token](c.API(http.MethodPost, "/tokens", `{"name":"t"%s}`, members).Want(http.StatusCreated))
}

func narrowed(c apptest.Client, members string) apptest.Client { return c.As(token(c, members).Secret) }

func basic(user, secret string) []string {
	return []string{"Authorization", "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+secret))}
}
