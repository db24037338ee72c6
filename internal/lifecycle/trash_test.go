package lifecycle_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/registry"
)

func TestTheTrashGivesBackWhatItTook(t *testing.T) {
	each(t, func(t *testing.T, w world) {
		signed := w.pushSigned("v1")
		shared := w.push("other", indexOf(signed[2]))
		w.Do(http.MethodDelete, app+"/manifests/"+digestOf(signed[0]), nil).Want(http.StatusAccepted)
		w.wantManifests(http.StatusNotFound, signed[0], signed[1], signed[3], signed[4])
		w.wantManifests(http.StatusOK, shared, signed[2])
		assert.Len(t, apptest.Items[registry.TrashedVersion](w.Client, repositories+"images/trash"), 4)
		assert.Zero(t, w.collect().Versions, "nothing is due yet")

		w.API(http.MethodPost, repositories+"images/versions/restore?package=app&version="+digestOf(signed[0]), "").Want(http.StatusOK)
		w.wantManifests(http.StatusOK, signed...)
		w.Get(app + "/manifests/v1").Want(http.StatusOK)

		for _, version := range []string{"1.0.0", "2.0.0", "3.0.0"} {
			w.PublishNPM("left", version)
		}
		w.API(http.MethodDelete, repositories+"npm/versions?package=left&version=1.0.0", "").Want(http.StatusNoContent)
		w.User("carol", auth.Contributor).API(http.MethodDelete, repositories+"npm/packages?package=left", "").Want(http.StatusForbidden)
		w.API(http.MethodDelete, repositories+"npm/packages?package=left", "").Want(http.StatusNoContent)
		w.Get(apptest.NPM + "/left").Want(http.StatusNotFound)
		w.API(http.MethodPost, repositories+"npm/packages/restore?package=left", "").Want(http.StatusOK)
		assert.Equal(t, []string{"3.0.0", "2.0.0"}, w.versions("npm", "left"))
		w.Get(apptest.NPM+"/left").Want(http.StatusOK, `"latest":"3.0.0"`)

		updated := w.Repository("npm").LastUpdatedAt
		w.API(http.MethodDelete, repositories+"npm/trash", "").Want(http.StatusOK, `"versions":1`)
		w.API(http.MethodPost, repositories+"npm/packages/restore?package=left", "").Want(http.StatusNotFound)
		assert.Equal(t, updated, w.Repository("npm").LastUpdatedAt, "a purge changes nothing that clients see")
		assert.Zero(t, w.collect().Blobs, "the grace has not ended")
		w.requireNoDrift()
	})
}

func TestPurgingARepositoryFreesItsNameAndTakesItsAccess(t *testing.T) {
	each(t, func(t *testing.T, w world) {
		w.pushSigned("v1")
		w.putJar("1", "base").Want(http.StatusCreated)
		w.Do(http.MethodPost, app+"/blobs/uploads/", nil).Want(http.StatusAccepted)
		w.User("bob", auth.NoRole)
		w.API(http.MethodPost, "/namespaces/main/grants", `{"user":"bob","role":"viewer","repository":"images"}`).Want(http.StatusCreated)
		narrowed := w.As(apptest.Decode[auth.Token](w.API(http.MethodPost, "/tokens", `{"name":"ci","namespace":"main","repository":"images"}`)).Secret)
		narrowed.API(http.MethodGet, "/user", "").Want(http.StatusOK)

		w.API(http.MethodDelete, repositories+"images", "").Want(http.StatusNoContent)
		assert.EqualValues(t, 1, w.collect().Repositories)
		w.API(http.MethodPost, repositories+"images/restore", "").Want(http.StatusNotFound)
		narrowed.API(http.MethodGet, "/user", "").Want(http.StatusUnauthorized)
		assert.Zero(t, w.Rows("grants"))
		w.API(http.MethodPost, "/namespaces/main/repositories", `{"name":"images","format":"oci"}`).Want(http.StatusCreated)
		w.Get(app + "/manifests/v1").Want(http.StatusNotFound)
		w.Get(jar("1")).Want(http.StatusOK, "base")

		w.trashJar("1")
		w.collect()
		w.requireEmpty()
		assert.Equal(t, 1, w.Rows("packages"), "the hosted name stays held")
	}, atOnce...)
}

func TestTheAuditLogTellsWhoDidWhatToThoseWhoManageIt(t *testing.T) {
	each(t, func(t *testing.T, w world) {
		manager, viewer := w.User("mia", auth.Manager), w.User("vic", auth.Viewer)
		w.API(http.MethodPatch, "/users/vic", `{"password":"a-secret-password"}`).Want(http.StatusOK)
		w.API(http.MethodPost, "/namespaces/main/repositories",
			`{"name":"up","format":"npm","kind":"remote","remote":{"url":"https://upstream.invalid","token":"a-secret-token"}}`).Want(http.StatusCreated)
		manager.PublishNPM("left", "1.0.0")
		manager.PublishNPM("left", "2.0.0")
		viewer.API(http.MethodDelete, repositories+"npm/versions?package=left&version=2.0.0", "").Want(http.StatusForbidden)
		w.keep("npm", `{"keep_last":1}`)
		w.retain("")
		manager.API(http.MethodPost, repositories+"npm/versions/restore?package=left&version=1.0.0", "").Want(http.StatusOK)

		var story []string
		for _, entry := range apptest.Items[audit.Entry](manager, "/audit?namespace=main&repository=npm") {
			story = append(story, entry.Actor+" "+string(entry.Action)+" "+entry.Target)
		}
		assert.Equal(t, []string{
			"mia version.restore left@1.0.0", "(retention) version.delete left@1.0.0", "admin repository.update npm",
			"mia version.publish left@2.0.0", "mia version.publish left@1.0.0",
		}, story)
		all := w.API(http.MethodGet, "/audit", "").Want(http.StatusOK, "user.create", "user.update", "grant.create", "token.create", "repository.create")
		assert.NotContains(t, string(all.Body), "a-secret")
		assert.Len(t, apptest.Items[audit.Entry](w.Client, "/audit?actor=Mia&action=version.publish"), 2)
		manager.API(http.MethodGet, "/audit", "").Want(http.StatusForbidden)
		viewer.API(http.MethodGet, "/audit?namespace=main", "").Want(http.StatusForbidden)

		entries := w.Rows("audit_log")
		w.exec("UPDATE audit_log SET id = 1 WHERE action = 'user.update'") // As old as an id can be.
		w.collect()
		require.Equal(t, entries-1, w.Rows("audit_log"))
	}, "--audit-retention=1h")
}
