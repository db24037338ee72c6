package e2e

import (
	"github.com/larder-registry/larder/internal/auth"
)

// A route is one row of the table of access. In its call, {n} is a number that
// is new after each success, and other braces are filled in by [world.fill].
type route struct {
	// name is as the server lists it, and call is "METHOD address body".
	name, call string
	rule       rule
	// status is what an allowed caller gets.
	status int
	// given prepares what a success uses up.
	given func(*world)
}

var (
	readNPM, writeNPM, manageNPM, ownNPM = on("npm", auth.Viewer), on("npm", auth.Contributor), on("npm", auth.Manager), on("npm", auth.Admin)
	readOCI, writeOCI, manageOCI         = on("images", auth.Viewer), on("images", auth.Contributor), on("images", auth.Manager)
)

// routes says who may do what. A route that the server has, and this lacks, fails the test.
var routes = []route{
	{"health GET /healthz", "GET /healthz", unguarded, 200, nil},
	{"health GET /readyz", "GET /readyz", unguarded, 200, nil},
	{"metrics GET /metrics", "GET /metrics", scrapers, 200, nil},
	{"profile GET /debug/pprof/*", "GET /debug/pprof/goroutine?debug=1", administrators, 200, nil},

	{"npm GET /", "GET {npm}/", readNPM, 200, nil},
	{"npm GET /-/ping", "GET {npm}/-/ping", readNPM, 200, nil},
	{"npm GET /-/whoami", "GET {npm}/-/whoami", both(signedIn, readNPM), 200, nil},
	{"npm GET /*", "GET {npm}/kept", readNPM, 200, nil},
	{"npm GET /*", "GET /main/npm/npm-all/kept", on("npm-all", auth.Viewer), 200, nil},
	{"npm GET /*", "GET /main/npm/npm-remote/cached", on("npm-remote", auth.Viewer), 200, nil},
	{"npm GET /*/*", "GET {npm}/kept/latest", readNPM, 200, nil},
	{"npm GET /*/-/*", "GET {npm}/kept/-/kept-1.0.0.tgz", readNPM, 200, nil},
	{"npm GET /-/package/*/dist-tags", "GET {npm}/-/package/kept/dist-tags", readNPM, 200, nil},
	{"npm GET /-/v1/search", "GET {npm}/-/v1/search?text=kept", readNPM, 200, nil},
	{"npm GET /-/npm/v1/attestations/*", "GET /main/npm/npm-remote/-/npm/v1/attestations/cached@1.0.0", on("npm-remote", auth.Viewer), 200, nil},
	{"npm POST /-/npm/v1/security/advisories/bulk", "POST " + bulkAudit + " {}", on("npm-all", auth.Viewer), 200, nil},
	{"npm POST /-/npm/v1/security/audits/quick", "POST " + treeAudit + " {}", on("npm-all", auth.Viewer), 200, nil},
	{"npm POST /-/npm/v1/security/audits", "POST /main/npm/npm-all/-/npm/v1/security/audits {}", on("npm-all", auth.Viewer), 200, nil},
	{"npm PUT /*", "PUT {npm}/p{n} " + release, writeNPM, 201, nil},
	{"npm PUT /*", "PUT /main/npm/npm-all/p{n} " + release, both(on("npm-all", auth.Viewer), writeNPM), 201, nil},
	{"npm PUT /*", `PUT {npm}/kept {"_rev":"{max}","versions":{"1.0.0":{"deprecated":"{n}"}}}`, writeNPM, 200, nil},
	{"npm PUT /-/package/*/dist-tags/*", `PUT {npm}/-/package/kept/dist-tags/t{n} "1.0.0"`, writeNPM, 201, nil},
	{"npm POST /-/package/*/dist-tags/*", `POST {npm}/-/package/kept/dist-tags/t{n} "1.0.0"`, writeNPM, 201, nil},
	{"npm DELETE /-/package/*/dist-tags/*", "DELETE {npm}/-/package/p{n}/dist-tags/next", writeNPM, 200, (*world).aPackage},
	{"npm PUT /*/-rev/*", `PUT {npm}/p{n}/-rev/{id} {"versions":{}}`, manageNPM, 200, (*world).aPackage},
	{"npm DELETE /*/-rev/*", "DELETE {npm}/p{n}/-rev/{id}", manageNPM, 200, (*world).aPackage},
	{"npm DELETE /*/-/*/-rev/*", "DELETE {npm}/p{n}/-/p{n}-1.0.0.tgz/-rev/{id}", manageNPM, 200, (*world).aPackage},
	// These bring credentials of their own, or none.
	{"npm PUT /-/user/*", `PUT {npm}/-/user/org.couchdb.user:contributor {"name":"contributor","password":"` + password + `"}`, unguarded, 201, nil},
	{"npm PUT /-/user/*", `PUT {npm}/-/user/org.couchdb.user:admin {"name":"admin","password":"lrd_` + password + `"}`, unguarded, 401, nil},
	{"npm DELETE /-/user/token/*", "DELETE {npm}/-/user/token/{secret}", unguarded, 200, (*world).aToken},
	{"npm POST /-/v1/login", "POST {npm}/-/v1/login {}", unguarded, 200, nil},
	{"npm GET /-/v1/done/*", "GET {npm}/-/v1/done/{secret}", unguarded, 202, (*world).aLogin},

	{"maven GET /*", "GET {maven}/org/kept/1/kept-1.jar", on("maven", auth.Viewer), 200, nil},
	{"maven GET /*", "GET {maven}/org/kept/1/kept-1.jar.sha1", on("maven", auth.Viewer), 200, nil},
	{"maven GET /*", "GET {maven}/org/kept/maven-metadata.xml", on("maven", auth.Viewer), 200, nil},
	{"maven GET /*", "GET {maven}/org/", on("maven", auth.Viewer), 200, nil},
	{"maven PUT /*", "PUT {maven}/org/a/{n}/a-{n}.jar bytes", on("maven", auth.Contributor), 201, nil},
	{"maven PUT /*", "PUT {maven}/org/maven-metadata.xml <metadata/>", on("maven", auth.Contributor), 200, nil},

	{"oci GET /", "GET /v2/", signedIn, 200, nil},
	{"oci GET /_catalog", "GET /v2/_catalog", signedIn, 200, nil},
	{"oci GET /token", "GET /v2/token", anyone, 200, nil},
	{"oci POST /token", "POST /v2/token grant_type=password&username=contributor&password=" + password, unguarded, 200, nil},
	{"oci GET /*/manifests/*", "GET {oci}/kept/manifests/v1", readOCI, 200, nil},
	{"oci GET /*/blobs/*", "GET {oci}/kept/blobs/{config}", readOCI, 200, nil},
	{"oci GET /*/tags/list", "GET {oci}/kept/tags/list", readOCI, 200, nil},
	{"oci GET /*/referrers/*", "GET {oci}/kept/referrers/{config}", readOCI, 200, nil},
	{"oci POST /*/blobs/uploads", "POST {oci}/p{n}/blobs/uploads/", writeOCI, 202, nil},
	{"oci POST /*/blobs/uploads", "POST {oci}/p{n}/blobs/uploads/?mount={config}&from=main/images/kept", writeOCI, 201, nil},
	{"oci GET /*/blobs/uploads/*", "GET {id}", writeOCI, 204, (*world).anUpload},
	{"oci PATCH /*/blobs/uploads/*", "PATCH {id} {}", writeOCI, 202, (*world).anUpload},
	{"oci PUT /*/blobs/uploads/*", "PUT {id}?digest={config} {}", writeOCI, 201, (*world).anUpload},
	{"oci DELETE /*/blobs/uploads/*", "DELETE {id}", writeOCI, 204, (*world).anUpload},
	{"oci PUT /*/manifests/*", "PUT {oci}/p{n}/manifests/v1 " + imageManifest, writeOCI, 201, (*world).aBlob},
	{"oci DELETE /*/blobs/*", "DELETE {oci}/p{n}/blobs/{config}", manageOCI, 202, (*world).aBlob},
	{"oci DELETE /*/manifests/*", "DELETE {oci}/p{n}/manifests/v1", manageOCI, 202, (*world).anImage},
	{"oci DELETE /*/manifests/*", "DELETE {oci}/p{n}/manifests/{manifest}", manageOCI, 202, (*world).anImage},

	{"api", "GET {api}/openapi.json", anyone, 200, nil},
	{"api GET /overview", "GET {api}/overview", signedIn, 200, nil},
	{"api GET /repositories", "GET {api}/repositories", signedIn, 200, nil},
	{"api GET /search", "GET {api}/search?q=ke", signedIn, 200, nil},
	{"api GET /audit", "GET {api}/audit", administrators, 200, nil},
	{"api GET /audit", "GET {api}/audit?namespace=main", onNamespace(auth.Manager), 200, nil},
	{"api GET /audit", "GET {api}/audit?namespace=main&repository=npm", manageNPM, 200, nil},

	{"api GET /namespaces", "GET {api}/namespaces", signedIn, 200, nil},
	{"api POST /namespaces", `POST {api}/namespaces {"name":"n{n}"}`, administrators, 201, nil},
	{"api GET N", "GET {N}", inNamespace(signedIn), 200, nil},
	{"api PATCH N", `PATCH {N} {"quota_bytes":0}`, inNamespace(administrators), 200, nil},
	{"api GET N/grants", "GET {N}/grants", onNamespace(auth.Manager), 200, nil},
	{"api GET N/grants", "GET {N}/grants?repository=npm", manageNPM, 200, nil},
	{"api POST N/grants", `POST {N}/grants {"user":"u{n}","role":"manager"}`, onNamespace(auth.Manager), 201, (*world).aUser},
	{"api POST N/grants", `POST {N}/grants {"user":"u{n}","role":"admin","repository":"npm"}`, ownNPM, 201, (*world).aUser},
	{"api DELETE N/grants/{id}", "DELETE {N}/grants/{id}", onNamespace(auth.Manager), 204, (*world).aGrant},

	{"api GET N/repositories", "GET {N}/repositories", orPublic(inNamespace(signedIn)), 200, nil},
	{"api POST N/repositories", `POST {N}/repositories {"name":"r{n}","format":"npm"}`, onNamespace(auth.Admin), 201, nil},
	{"api GET R", "GET {R}", readNPM, 200, nil},
	{"api GET R", "GET {R}-remote", on("npm-remote", auth.Viewer), 200, nil},
	{"api PATCH R", `PATCH {R} {"description":"{n}"}`, manageNPM, 200, nil},
	{"api PATCH R/blocked", `PATCH {R}/blocked {"add":["b{n}"]}`, manageNPM, 200, nil},
	{"api DELETE R", "DELETE {N}/repositories/r{n}", on("", auth.Admin), 204, (*world).aRepository},
	{"api POST R/restore", "POST {N}/repositories/r{n}/restore", neverPublic(on("", auth.Admin)), 200, (*world).aDeletedRepository},
	{"api GET R/packages", "GET {R}/packages", readNPM, 200, nil},
	{"api GET R/versions", "GET {R}/versions?package=kept", readNPM, 200, nil},
	{"api GET R/version", "GET {R}/version?package=kept", readNPM, 200, nil},
	{"api GET R/downloads", "GET {R}/downloads", readNPM, 200, nil},
	{"api GET R/explain", "GET {R}/explain?package=kept", readNPM, 200, nil},
	{"api GET R/pending", "GET {N}/repositories/images/pending", writeOCI, 200, nil},
	{"api GET R/trash", "GET {R}/trash", manageNPM, 200, nil},
	{"api DELETE R/versions", "DELETE {R}/versions?package=p{n}&version=1.0.0", manageNPM, 204, (*world).aPackage},
	{"api DELETE R/packages", "DELETE {R}/packages?package=p{n}", manageNPM, 204, (*world).aPackage},
	{"api POST R/versions/restore", "POST {R}/versions/restore?package=p{n}&version=1.0.0", manageNPM, 200, (*world).aDeletedPackage},
	{"api POST R/packages/restore", "POST {R}/packages/restore?package=p{n}", manageNPM, 200, (*world).aDeletedPackage},
	{"api POST R/packages/release", "POST {R}/packages/release?package=p{n}", manageNPM, 204, (*world).aDeletedPackage},
	{"api DELETE R/trash", "DELETE {R}/trash", ownNPM, 200, (*world).aDeletedPackage},
	{"api POST R/retention", "POST {R}/retention", manageNPM, 200, nil},
	{"api POST R/test", "POST {R}-remote/test", on("npm-remote", auth.Manager), 200, nil},
	{"api POST R/purge", "POST {R}-remote/purge", on("npm-remote", auth.Manager), 200, nil},

	{"api GET /user", "GET {api}/user", signedIn, 200, nil},
	{"api GET /users", "GET {api}/users", administrators, 200, nil},
	{"api POST /users", `POST {api}/users {"name":"u{n}"}`, administrators, 201, nil},
	{"api GET /users/{user}", "GET {api}/users/u{n}", administrators, 200, (*world).aUser},
	{"api PATCH /users/{user}", `PATCH {api}/users/u{n} {"password":"` + password + `"}`, administrators, 200, (*world).aUser},
	{"api PATCH /users/{user}", `PATCH {api}/users/admin {"administrator":true}`, administrators, 200, nil},
	{"api DELETE /users/{user}", "DELETE {api}/users/u{n}", administrators, 204, (*world).aUser},
	{"api POST /users/{user}/link", "POST {api}/users/admin/link", administrators, 201, nil},
	{"api GET /tokens", "GET {api}/tokens", signedIn, 200, nil},
	{"api GET /tokens", "GET {api}/tokens?user=u{n}", administrators, 200, (*world).aUser},
	{"api POST /tokens", `POST {api}/tokens {"name":"mine"}`, signedIn, 201, nil},
	{"api POST /tokens", `POST {api}/tokens {"name":"theirs","user":"u{n}"}`, administrators, 201, (*world).aUser},
	{"api DELETE /tokens/{id}", "DELETE {api}/tokens/{id}", hidden, 204, (*world).aToken},

	{"api POST /admin/drain", "POST {api}/admin/drain", administrators, 200, nil},
	{"api POST /admin/reconcile", "POST {api}/admin/reconcile", administrators, 200, nil},
	{"api POST /admin/retention", "POST {api}/admin/retention", administrators, 200, nil},
	{"api POST /admin/gc", "POST {api}/admin/gc", administrators, 200, nil},
	{"api POST /admin/verify", "POST {api}/admin/verify", administrators, 200, nil},
	{"api POST /admin/accept-store", "POST {api}/admin/accept-store", administrators, 200, nil},
}
