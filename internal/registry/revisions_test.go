package registry_test

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

// Readers of several packages keep a shared query under way at all times, and
// each must still get its own package's revision, from after its own write.
func TestABusyNodeSeesAnotherNodesWriteAtOnce(t *testing.T) {
	t.Parallel()
	database := testenv.Postgres(t)
	writer, reader := apptest.Start(t, database), apptest.Start(t, database)
	for i := range 3 {
		t.Run(fmt.Sprint("package ", i), func(t *testing.T) {
			t.Parallel()
			name := fmt.Sprint("jam", i)
			var done atomic.Bool
			var crowd sync.WaitGroup
			defer crowd.Wait()
			defer done.Store(true)
			crowd.Go(func() {
				for !done.Load() {
					reader.For(t).Get(apptest.NPM + "/" + name)
				}
			})
			for minor := range 15 {
				p := writer.For(t).PublishNPM(name, fmt.Sprintf("1.%d.0", minor))
				reader.For(t).Get(apptest.NPM+"/"+name).Want(http.StatusOK, `"`+p.Version+`":{`)
			}
		})
	}
}

func TestATagThatIsNewerThanTheStampFindsItsManifest(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, testenv.Postgres(t))
	node.PushOCI(apptest.OCI, rig.OCIImage("old", "amd64", 10), "old")
	revise := func() {
		_, err := node.App.Store.DB().ExecContext(t.Context(), "UPDATE packages SET revision = 1000")
		require.NoError(t, err)
	}
	image := rig.OCIImage("new", "amd64", 10)
	revise()
	node.Do(http.MethodHead, apptest.OCI+image.Path(), nil).Want(http.StatusNotFound)
	node.PushOCI(apptest.OCI, image, "new")
	revise() // As for a request that read the stamp just before the push.
	assert.Equal(t, image.Body, node.Get(apptest.OCI+"/manifests/new").Want(http.StatusOK).Body)
}
