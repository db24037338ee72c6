package registry_test

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/larder-registry/larder/internal/app/apptest"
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
