package e2e

import (
	"archive/zip"
	"bytes"
	"crypto/sha1"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

// A mirror is a virtual repository with its two members.
type mirror struct {
	repository

	hosted, remote repository
}

func newMirror(t *testing.T, format, upstream string) mirror {
	t.Helper()
	admin := testenv.Larder(t, "", rig.AllowLoopback).Client
	hosted := createRepository(t, admin, format, "team")
	require.NoError(t, admin.Mirror(t.Context(), format, hosted.name, upstream))
	return mirror{repository{admin, format, format + "-all"}, hosted, repository{admin, format, format + "-remote"}}
}

// withAndWithoutUpstream runs fetch twice. The second time the upstream is gone,
// and all that it said has expired. Each run must make these downloads.
func (m mirror) withAndWithoutUpstream(t *testing.T, stop func(), hosted, remote int64, fetch func()) {
	t.Helper()
	// Helm and oras have read back what they pushed.
	hostedBefore, hostedErr := m.Counters(t.Context(), m.hosted.name)
	remoteBefore, remoteErr := m.Counters(t.Context(), m.remote.name)
	require.NoError(t, errors.Join(hostedErr, remoteErr))
	for run := int64(1); run <= 2; run++ {
		fetch()
		onHosted, onRemote := hostedBefore.Downloads+run*hosted, remoteBefore.Downloads+run*remote
		m.hosted.requireDownloads(t, onHosted)
		m.remote.requireDownloads(t, onRemote)
		m.requireDownloads(t, onHosted+onRemote)
		stop()
		m.remote.configure(t, rig.Repository{Remote: rig.Remote{MetadataTTL: "0s"}})
	}
}

func (r repository) configure(t *testing.T, change rig.Repository) {
	t.Helper()
	require.NoError(t, r.Configure(t.Context(), r.name, change))
}

var aDayOld = rig.Repository{Remote: rig.Remote{MinReleaseAge: "1d"}}

const tooYoung = "is younger than the minimum release age of 1d"

func startPeer(t *testing.T, peer rig.Peer) (_ rig.Client, stop func()) {
	t.Helper()
	testenv.Need(t, peer.Tool)
	addr, err := rig.FreeAddr()
	require.NoError(t, err)
	process, err := peer.Start(t.Context(), t.TempDir(), addr.String(), "")
	require.NoError(t, err)
	t.Cleanup(process.Kill)
	return rig.Client{URL: "http://" + addr.String()}, process.Kill
}

func TestNPMClientsThroughAVirtualRepository(t *testing.T) {
	t.Parallel()
	verdaccio, stop := startPeer(t, rig.Verdaccio)
	m := newMirror(t, "npm", verdaccio.URL)
	succeed(t, npm.user(t, m.repository).publishing(honey2))
	bread := rig.NPMPackage{Name: "bread", Version: "1.0.0", Dependencies: map[string]string{"@mill/flour": "^1.0.0"}}
	for _, p := range []rig.NPMPackage{
		bread, {Name: "@mill/flour", Version: "1.0.0"}, {Name: "@mill/flour", Version: "1.1.0", Padding: 500_000}, {Name: honey2.Name, Version: "99.0.0"},
	} {
		require.NoError(t, verdaccio.PublishNPM(t.Context(), "", p))
	}

	var locked string
	n := int64(len(npmClients))
	m.withAndWithoutUpstream(t, stop, n, 2*n, func() {
		for _, client := range npmClients {
			dir, _ := client.user(t, m.repository).install(map[string]string{honey2.Name: "*", bread.Name: "latest"})
			requireInstalled(t, dir, honey2, bread)
			if client.tool == npm.tool {
				locked = dir
			}
		}
	})

	m.configure(t, rig.Repository{Blocked: []string{"@mill/flour@1.1.0"}})
	user := npm.user(t, m.repository)
	assert.Contains(t, fail(t, user.in(locked, "ci")), "@mill/flour@1.1.0 is blocked by the rule @mill/flour@1.1.0 of main/npm-all")
	m.remote.configure(t, aDayOld)
	assert.Contains(t, fail(t, user.in(user.home, "install", bread.Name)), "bread@1.0.0 "+tooYoung)
}

// mavenTree serves static files with their checksums, as a plain web server does.
// Each jar says "artifact:version upstream".
func mavenTree(t *testing.T, artifacts map[string][]string) *httptest.Server {
	t.Helper()
	files := map[string]string{}
	add := func(path, content string) {
		files["com/example/"+path], files["com/example/"+path+".sha1"] = content, fmt.Sprintf("%x", sha1.Sum([]byte(content)))
	}
	for artifact, versions := range artifacts {
		listed := ""
		for _, version := range versions {
			var jar bytes.Buffer
			archive := zip.NewWriter(&jar)
			entry, err := archive.Create("says")
			require.NoError(t, err)
			_, err = io.WriteString(entry, artifact+":"+version+" upstream")
			require.NoError(t, err)
			require.NoError(t, archive.Close())
			stem := fmt.Sprintf("%s/%s/%[1]s-%[2]s", artifact, version)
			add(stem+".jar", jar.String())
			add(stem+".pom", pom(artifact, version, ""))
			listed += "<version>" + version + "</version>"
		}
		add(artifact+"/maven-metadata.xml", "<metadata><versioning><versions>"+listed+"</versions></versioning></metadata>")
	}
	server := httptest.NewServer(http.FileServer(http.Dir(folder(t, files))))
	t.Cleanup(server.Close)
	return server
}

const gradleConsumer = `
apply plugin: 'jvm-ecosystem'
repositories.maven {
	url = System.getenv('REPOSITORY')
	allowInsecureProtocol = true
	credentials { username = 'any'; password = System.getenv('TOKEN') }
}
def wanted = ['own:+', 'ranged:[1.0,1.99)'].collect { dependencies.create("com.example:$it") }
tasks.register('resolve', Copy) { from configurations.detachedConfiguration(*wanted); into 'resolved' }
`

func TestMavenAndGradleThroughAVirtualRepository(t *testing.T) {
	t.Parallel()
	tree := mavenTree(t, map[string][]string{"ranged": {"1.9", "1.10", "2.0"}, "own": {"99"}})
	m := newMirror(t, "maven", tree.URL)
	succeed(t, newMaven(t, "mvn39", m.repository, debianMirror).deploy("ours", "own:1.0"))
	resolving := func(ranged string) rig.Command {
		user := newMaven(t, "mvn39", m.repository, debianMirror)
		project := folder(t, map[string]string{"pom.xml": pom("consumer", "1", `<dependencies>
			<dependency><groupId>com.example</groupId><artifactId>own</artifactId><version>[1.0,)</version></dependency>
			<dependency><groupId>com.example</groupId><artifactId>ranged</artifactId><version>`+ranged+`</version></dependency>
		</dependencies><repositories><repository><id>larder</id><url>`+user.repositoryURL+`</url>
			<releases><checksumPolicy>fail</checksumPolicy></releases></repository></repositories>`)})
		return user.command(project, user.goal("dependency", "copy-dependencies"), "-DoutputDirectory=resolved")
	}

	m.withAndWithoutUpstream(t, tree.Close, 2, 2, func() {
		gradle := gradleCommand(t, m.repository, map[string]string{"build.gradle": gradleConsumer, "settings.gradle": ""}, "resolve")
		for _, command := range []rig.Command{resolving("[1.0,1.99)"), gradle} {
			succeed(t, command)
			assert.Equal(t, []string{"own:1.0 ours", "ranged:1.10 upstream"}, jarsSay(t, filepath.Join(command.Dir, "resolved")))
		}
	})

	m.remote.configure(t, aDayOld)
	assert.Contains(t, fail(t, resolving("1.10")), "com.example:ranged@1.10 "+tooYoung)
}

func TestOCIClientsThroughAVirtualRepository(t *testing.T) {
	t.Parallel()
	const plain, chart = "--plain-http", "pantry-1.0.0.tgz"
	distribution, stop := startPeer(t, rig.Distribution)
	upstream, m := repository{Client: distribution}.host(), newMirror(t, "oci", distribution.URL)
	crane := newOCIUser(t, "crane").login(m.repository, "auth", "login")
	skopeo := newOCIUser(t, "skopeo", "--insecure-policy").login(m.repository, "login", "--tls-verify=false")
	oras := newOCIUser(t, "oras").login(m.repository, "login", plain)
	helm := newOCIUser(t, "helm").login(m.repository, "registry", "login", plain)

	// The upstream has each name and blob that is pushed, which must make no client skip an upload.
	source := layoutOf(t, jam)
	for _, name := range []string{"jam", "by-crane", "by-skopeo", "by-oras"} {
		crane.run("push", source, upstream+"/"+name+":1")
	}
	helm.run("package", folder(t, map[string]string{"Chart.yaml": "apiVersion: v2\nname: pantry\nversion: 1.0.0\n"}))
	for _, place := range []string{upstream + "/charts", upstream + "/by-helm", m.image("by-helm")} {
		helm.run("push", plain, chart, "oci://"+place)
	}
	crane.run("push", source, m.image("by-crane:2"))
	skopeo.run("copy", "--all", "--dest-tls-verify=false", "oci:"+source, "docker://"+m.image("by-skopeo:2"))
	oras.run("copy", "--from-oci-layout", "--to-plain-http", source+"@"+jam.Digest.String(), m.image("by-oras:2"))
	assert.Equal(t, "2\n", crane.run("ls", m.image("by-crane")))

	m.withAndWithoutUpstream(t, stop, 2, 6, func() {
		for _, ref := range []string{"jam:1", "by-skopeo:2"} {
			pulled := t.TempDir()
			skopeo.run("copy", "--all", "--src-tls-verify=false", "docker://"+m.image(ref), "oci:"+pulled)
			requireLayout(t, pulled, jam)
		}
		pulled := t.TempDir()
		oras.run("copy", "--from-plain-http", "--to-oci-layout", m.image("jam:1"), pulled+":1")
		requireLayout(t, pulled, jam)
		crane.run("pull", "--platform=linux/arm64", m.image("jam:1"), "jam.tar")
		crane.run("validate", "--tarball=jam.tar")
		helm.run("pull", plain, "--version=^1", "--destination", pulled, "oci://"+m.image("charts/pantry"))
		assert.Equal(t, readText(t, filepath.Join(helm.home, chart)), readText(t, filepath.Join(pulled, chart)))
	})

	assert.Contains(t, crane.run("copy", m.image("jam:1"), m.image("jelly:1")), "mounted blob")
	assert.Contains(t, crane.run("catalog", m.host()), "main/oci-all/jam\nmain/oci-all/jelly\n")
	m.remote.configure(t, aDayOld)
	assert.Contains(t, fail(t, crane.command("pull", m.image("jam:1"), "jam.tar")), tooYoung)
	m.configure(t, rig.Repository{Blocked: []string{"jelly:1"}})
	assert.Contains(t, fail(t, crane.command("pull", m.image("jelly:1"), "jam.tar")), "is blocked by the rule jelly:1 of main/oci-all")
}
