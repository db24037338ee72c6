package registry_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/rig"
)

func TestAHostedListingStaysWithinItsLimit(t *testing.T) {
	t.Parallel()
	const limit, repository = 16 << 10, "/namespaces/main/repositories/npm"
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		publish := func(name string, n, size int) apptest.Response {
			return node.PutNPM(apptest.NPM, rig.NPMPackage{Name: name, Version: fmt.Sprintf("1.0.%d", n), Description: strings.Repeat("x", size)})
		}
		tag := func(name, tag string, n int) apptest.Response {
			return node.Do(http.MethodPut, apptest.NPM+"/-/package/"+name+"/dist-tags/"+tag, fmt.Appendf(nil, `"1.0.%d"`, n))
		}
		deprecate := func(name string, n int) apptest.Response {
			return node.Do(http.MethodPut, apptest.NPM+"/"+name, fmt.Appendf(nil, `{"versions":{"1.0.%d":{"deprecated":%q}}}`, n, strings.Repeat("x", 4000)))
		}
		for name, grow := range map[string]func(name string, n int) apptest.Response{
			"versions": func(name string, n int) apptest.Response { return publish(name, 10+n, 1000) },
			"tags": func(name string, n int) apptest.Response {
				return tag(name, fmt.Sprint(strings.Repeat("t", 200), n), 0)
			},
			"deprecations": deprecate,
		} {
			for n := range 5 {
				publish(name, n, 0).Want(http.StatusCreated)
			}
			answer := grow(name, 0)
			for n := 1; answer.Status < 300 && n < 100; n++ {
				answer = grow(name, n)
			}
			answer.Want(http.StatusRequestEntityTooLarge, "--max-listing-size")
			size := len(node.Get(apptest.NPM + "/" + name).Want(http.StatusOK).Body)
			require.True(t, limit/3 < size && size < limit, "%s: %d bytes", name, size)

			for n := range 4 { // A tag that moves takes no more room.
				tag(name, "latest", n).Want(http.StatusCreated)
			}
		}

		node.API(http.MethodDelete, repository+"/versions?package=versions&version=1.0.10", "").Want(http.StatusNoContent)
		publish("versions", 99, 1000).Want(http.StatusRequestEntityTooLarge, "empty the trash")
		node.API(http.MethodDelete, repository+"/trash", "").Want(http.StatusOK)
		publish("versions", 99, 1000).Want(http.StatusCreated)
	}, fmt.Sprint("--max-listing-size=", limit))
}
