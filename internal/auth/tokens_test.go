package auth_test

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/datadir"
	"github.com/larder-registry/larder/internal/testenv"
)

func TestTokenNeverExceedsItsMaker(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		node.API(http.MethodPost, "/namespaces/main/repositories", `{"name":"other","format":"npm"}`).Want(http.StatusCreated)
		parent := token(node.Client, `,"namespace":"main","repository":"npm","role":"contributor","expires_in":"1d"`)
		maker := node.As(parent.Secret)
		for _, members := range []string{"", `,"namespace":"main"`, `,"expires_in":"2d"`} {
			child := token(maker, members)
			assert.Equal(t, parent.Narrowing, child.Narrowing)
			assert.Equal(t, parent.ExpiresAt, child.ExpiresAt)
			node.As(child.Secret).Get("/main/npm/other/-/ping").Want(http.StatusNotFound)
		}
		for members, status := range map[string]int{
			`"role":"manager"`: 403, `"metrics_only":true`: 403, `"namespace":"main","repository":"other"`: 404, `"repository":"npm"`: 400,
		} {
			maker.API(http.MethodPost, "/tokens", `{"name":"t",%s}`, members).Want(status)
		}
		assert.Len(t, apptest.Items[auth.Token](maker, "/tokens"), 4, "itself and those that it made")
		maker.API(http.MethodDelete, "/tokens/"+token(node.Client, "").ID.String(), "").Want(http.StatusNotFound)
	})
}

func TestEndedTokensAreRefusedAtOnce(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		vera := node.User("vera", auth.Viewer)
		root := token(vera, "")
		chain := []apptest.Client{node.As(root.Secret)}
		for last := chain[0]; len(chain) < 31; chain = append(chain, last) {
			last = narrowed(last, "")
			last.Get(ping).Want(http.StatusOK)
		}
		chain[30].API(http.MethodPost, "/tokens", `{"name":"t"}`).Want(http.StatusForbidden, "chain")
		node.User("other", auth.Admin).API(http.MethodDelete, "/tokens/"+root.ID.String(), "").Want(http.StatusNotFound)
		vera.API(http.MethodDelete, "/tokens/"+root.ID.String(), "").Want(http.StatusNoContent)
		for _, revoked := range chain {
			revoked.Get(ping).Want(http.StatusUnauthorized)
		}

		brief := token(vera, `,"expires_in":"200ms"`)
		require.Eventually(t, func() bool {
			node.As(brief.Secret).Get(ping) // Keeps it cached.
			return time.Now().After(*brief.ExpiresAt)
		}, time.Minute, 20*time.Millisecond)
		node.As(brief.Secret).Get(ping).Want(http.StatusUnauthorized, "expired")

		node.API(http.MethodPatch, "/users/vera", `{"disabled":true}`).Want(http.StatusOK)
		vera.Get(ping).Want(http.StatusUnauthorized, "disabled")
		node.API(http.MethodPatch, "/users/vera", `{"disabled":false}`).Want(http.StatusOK)
		node.Get(ping, basic("anyone", vera.Token+"\r\n")...).Want(http.StatusOK)
		node.API(http.MethodDelete, "/users/vera", "").Want(http.StatusNoContent)
		vera.Get(ping).Want(http.StatusUnauthorized)
	})
}

func TestRevocationReachesOtherNodes(t *testing.T) {
	t.Parallel()
	database := testenv.Postgres(t)
	one, two := apptest.Start(t, database), apptest.Start(t, database)
	shared := token(one.Client, "")
	two.As(shared.Secret).Get(ping).Want(http.StatusOK)
	one.API(http.MethodDelete, "/tokens/"+shared.ID.String(), "").Want(http.StatusNoContent)
	promised := time.Now().Add(2 * time.Second)
	require.Eventually(t, func() bool {
		asked := time.Now()
		refused := two.As(shared.Secret).Get(ping).Status == http.StatusUnauthorized
		assert.True(t, refused || asked.Before(promised))
		return refused
	}, time.Minute, 50*time.Millisecond)
}

func TestMetricsTokenReadsNothingElse(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		scraper := narrowed(node.Client, `,"metrics_only":true`)
		for _, c := range []apptest.Client{scraper, narrowed(scraper, "")} {
			c.Get("/metrics").Want(http.StatusOK, "larder_http_requests_total")
			c.Get(ping).Want(http.StatusNotFound)
			c.Get("/api/v1/users").Want(http.StatusForbidden)
		}
		node.User("ada", auth.Admin).API(http.MethodPost, "/tokens", `{"name":"t","metrics_only":true}`).Want(http.StatusForbidden)
	})
}

func TestSecretsAreStoredOnlyAsHashes(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "")
	secret := token(node.Client, "").Secret
	node.API(http.MethodPost, "/users", `{"name":"findable","password":"open sesame"}`).Want(http.StatusCreated)
	kept := node.Get("/api/v1/tokens").Want(http.StatusOK).Body
	node.Stop()
	files, err := filepath.Glob(filepath.Join(node.Data, "*"))
	require.NoError(t, err)
	for _, file := range files {
		content, _ := os.ReadFile(file) // One is a folder.
		kept = append(kept, content...)
	}
	for text, want := range map[string]bool{"findable": true, secret: false, apptest.AdminToken: false, "open sesame": false} {
		assert.Equal(t, want, bytes.Contains(kept, []byte(text)), text)
	}
}

func TestAdminTokenIsGeneratedKeptAndRotated(t *testing.T) {
	t.Parallel()
	testenv.Engines(t, func(t *testing.T, databaseURL string) {
		data := datadir.Dir(t.TempDir())
		node := apptest.Start(t, databaseURL, "--data="+string(data), "--admin-token=")
		restart := func(chosen string) {
			node.Stop()
			node = apptest.Start(t, databaseURL, "--data="+string(data), "--admin-token="+chosen)
		}
		generated, err := data.Read(datadir.AdminToken)
		require.NoError(t, err)
		info, err := os.Stat(data.Path(datadir.AdminToken))
		require.NoError(t, err)
		assert.EqualValues(t, 0o600, info.Mode().Perm())
		child := token(node.As(generated), "").Secret
		node.Do(http.MethodDelete, apptest.NPM+"/-/user/token/"+generated, nil).Want(http.StatusConflict)
		node.As(generated).API(http.MethodPatch, "/users/admin", `{"disabled":true}`).Want(http.StatusConflict)
		node.As(generated).API(http.MethodDelete, "/users/admin", "").Want(http.StatusConflict)

		restart("")
		assert.Empty(t, node.App.NewAdminToken)
		node.As(generated).Get(ping).Want(http.StatusOK)

		restart(apptest.AdminToken + "\r\n")
		node.As(generated).Get(ping).Want(http.StatusUnauthorized)
		node.As(child).Get(ping).Want(http.StatusOK)
		assert.NoFileExists(t, data.Path(datadir.AdminToken))
		node.API(http.MethodDelete, "/tokens/"+apptest.Items[auth.Token](node.Client, "/tokens")[0].ID.String(), "").Want(http.StatusNoContent)

		restart(apptest.AdminToken)
		node.Get(ping).Want(http.StatusUnauthorized)
		restart("")
		node.As(node.App.NewAdminToken).Get(ping).Want(http.StatusOK)
	})
}

func TestPasswords(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "")
	node.API(http.MethodPost, "/users", `{"name":"short","password":"1234567"}`).Want(http.StatusBadRequest, "8 to 72")
	paul := node.User("paul", auth.Viewer)
	node.API(http.MethodPatch, "/users/paul", `{"password":"first password"}`).Want(http.StatusOK)
	node.Get(ping, basic("Paul", "first password")...).Want(http.StatusOK)

	login := node.As("").Do(http.MethodPut, apptest.NPM+"/-/user/org.couchdb.user:paul", []byte(`{"name":"paul","password":"first password"}`))
	session := node.As(apptest.Decode[auth.Token](login.Want(http.StatusCreated)).Secret)
	session.Get(apptest.NPM+"/-/whoami").Want(http.StatusOK, "paul")
	session.Do(http.MethodDelete, apptest.NPM+"/-/user/token/"+session.Token, nil).Want(http.StatusOK)
	session.Get(ping).Want(http.StatusUnauthorized)

	// A guess longer than any password costs no hash, so a slow machine earns no new ones meanwhile.
	guess := strings.Repeat("x", 80)
	for range 10 {
		paul.API(http.MethodPatch, "/users/paul", `{"password":"stolen account","current_password":%q}`, guess)
	}
	paul.API(http.MethodPatch, "/users/paul", `{"password":"stolen account"}`).Want(http.StatusTooManyRequests)
	node.API(http.MethodPatch, "/users/paul", `{"password":"second password"}`).Want(http.StatusOK)
	node.Get(ping, basic("paul", "second password")...).Want(http.StatusOK)
	node.Get(ping, basic("paul", "first password")...).Want(http.StatusUnauthorized)

	for range 11 {
		node.Get(ping, basic("paul", guess)...)
	}
	assert.NotEmpty(t, node.Get(ping, basic("paul", "second password")...).Want(http.StatusTooManyRequests).Header.Get("Retry-After"))
	node.Get(ping, basic("paul", paul.Token)...).Want(http.StatusOK)
}
