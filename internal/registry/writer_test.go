package registry_test

import (
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/rig"
)

func TestAnUploadDoesNotOutliveItsRepository(t *testing.T) {
	t.Parallel()
	w := soleWorld(t, "maven")
	team := w.hosted("team")
	body, upload := io.Pipe()
	answered := make(chan error)
	go func() {
		_, err := rig.Client{URL: w.URL, Token: w.Token}.Do(t.Context(), http.MethodPut, team.root+"/org/lib/1/lib-1.jar", body)
		answered <- err
	}()
	_, err := upload.Write(noise("jar", large))
	require.NoError(t, err)
	require.Eventually(t, func() bool { return len(w.Objects()) == 1 }, time.Minute, 10*time.Millisecond)

	w.API(http.MethodDelete, team.api, "").Want(http.StatusNoContent)
	require.NoError(t, upload.Close())
	assert.ErrorContains(t, <-answered, "status 404")
	assert.Zero(t, w.Rows("files"))
}

func TestUnchangedSourcesDoNotBringADeletedJarBack(t *testing.T) {
	t.Parallel()
	w := soleWorld(t, "maven")
	team := w.hosted("team")
	bad, sources := team.publish("lib", "1.0"), team.root+"/org/lib/1.0/lib-1.0-sources.jar"
	w.Do(http.MethodPut, sources, []byte("sources")).Want(http.StatusCreated)
	team.trash("lib", "1.0", bad)

	w.Do(http.MethodPut, team.root+bad.bulk, []byte("fixed")).Want(http.StatusConflict)
	w.Do(http.MethodPut, sources, []byte("sources")).Want(http.StatusConflict, "in the trash")
	team.get(bad.bulk).Want(http.StatusNotFound)

	w.Do(http.MethodPut, team.root+bad.bulk, bad.content).Want(http.StatusCreated)
	w.Get(sources).Want(http.StatusOK)
}

func TestATagIsNoOtherListing(t *testing.T) {
	t.Parallel()
	w := soleWorld(t, "oci")
	team := w.hosted("team")
	team.serves(team.publish("app", "lines"))
	team.get("/app/tags/list?n=10").Want(http.StatusOK, `["lines"]`)
}

func TestARefusalDoesNotRepeatAPassword(t *testing.T) {
	t.Parallel()
	answer := soleWorld(t, "npm").API(http.MethodPost, "/users", `{"name":"ann","password":"hush-hush","surplus":1}`)
	assert.NotContains(t, string(answer.Want(http.StatusUnprocessableEntity, "surplus").Body), "hush")
}
