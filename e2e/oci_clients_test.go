package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

var (
	jamAMD = rig.OCIImage("jam", "amd64", 300_000)
	jamARM = rig.OCIImage("jam", "arm64", 1000)
	jam    = rig.OCIIndex(jamAMD, jamARM)
)

func (r repository) host() string { return strings.TrimPrefix(r.URL, "http://") }

// image returns the reference of an image in an OCI repository.
func (r repository) image(name string) string { return r.host() + "/main/" + r.name + "/" + name }

// An ociUser runs one client from a home folder of their own.
type ociUser struct {
	t          *testing.T
	tool, home string
	// first goes before every command's arguments.
	first []string
}

func newOCIUser(t *testing.T, tool string, first ...string) ociUser {
	return ociUser{t, testenv.Need(t, tool), t.TempDir(), first}
}

func (u ociUser) command(args ...string) rig.Command {
	return rig.Command{Path: u.tool, Args: slices.Concat(u.first, args), Dir: u.home, Env: []string{
		"HOME=" + u.home, "XDG_RUNTIME_DIR=" + u.home, "REGISTRY_AUTH_FILE=" + filepath.Join(u.home, "auth.json"),
	}}
}

func (u ociUser) run(args ...string) string {
	u.t.Helper()
	return succeed(u.t, u.command(args...))
}

// login signs in with the client's own command.
func (u ociUser) login(repo repository, args ...string) ociUser {
	u.t.Helper()
	u.run(append(args, "-u", "any", "-p", repo.Token, repo.host())...)
	return u
}

func layoutOf(t *testing.T, o rig.OCIObject) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, o.WriteLayout(dir))
	return dir
}

// requireLayout asserts that a client has pulled all of o into dir.
func requireLayout(t *testing.T, dir string, o rig.OCIObject) {
	t.Helper()
	for _, object := range o.All() {
		pulled, err := os.ReadFile(filepath.Join(dir, "blobs", "sha256", object.Digest.Encoded()))
		require.NoError(t, err)
		require.Equal(t, object.Body, pulled)
	}
}

func TestSkopeo(t *testing.T) {
	t.Parallel()
	eachSetup(t, "oci", func(t *testing.T, repo repository) {
		const plain, plainSource, plainTarget = "--tls-verify=false", "--src-tls-verify=false", "--dest-tls-verify=false"
		skopeo := newOCIUser(t, "skopeo", "--insecure-policy")
		require.Contains(t, fail(t, skopeo.command("login", plain, "-u", "any", "-p", "wrong", repo.host())), "invalid username/password")
		skopeo.login(repo, "login", plain)
		ref := "docker://" + repo.image("jam")
		skopeo.run("copy", "--all", plainTarget, "oci:"+layoutOf(t, jam), ref+":1")
		repo.requireDownloads(t, 0)

		pulled := t.TempDir()
		skopeo.run("--override-arch=arm64", "copy", plainSource, ref+":1", "oci:"+pulled)
		requireLayout(t, pulled, jamARM)
		repo.requireDownloads(t, 1)
		skopeo.run("copy", "--all", plainSource, ref+":1", "oci:"+pulled)
		requireLayout(t, pulled, jam)
		repo.requireDownloads(t, 3)

		skopeo.run("copy", "--all", "--format=v2s2", plainSource, plainTarget, ref+":1", ref+":docker")
		require.Contains(t, skopeo.run("inspect", "--raw", plain, ref+":docker"), "application/vnd.docker.distribution.manifest.list.v2+json")
		skopeo.run("delete", plain, ref+":docker")
		require.JSONEq(t, `{"Repository":"`+repo.image("jam")+`","Tags":["1"]}`, skopeo.run("list-tags", plain, ref))
	})
}

func TestCrane(t *testing.T) {
	t.Parallel()
	eachSetup(t, "oci", func(t *testing.T, repo repository) {
		crane := newOCIUser(t, "crane").login(repo, "auth", "login")
		crane.run("push", layoutOf(t, jam), repo.image("jam:1"))
		require.Equal(t, jam.Digest.String()+"\n", crane.run("digest", repo.image("jam:1")))
		repo.requireDownloads(t, 0)

		crane.run("pull", "--platform=linux/amd64", repo.image("jam:1"), "jam.tar")
		crane.run("validate", "--tarball=jam.tar")
		repo.requireDownloads(t, 1)

		require.Contains(t, crane.run("copy", repo.image("jam:1"), repo.image("team/jelly:1")), "mounted blob")
		crane.run("tag", repo.image("team/jelly:1"), "2")
		require.Equal(t, "1\n2\n", crane.run("ls", repo.image("team/jelly")))
		crane.run("pull", "--format=oci", repo.image("team/jelly:2"), "jelly")
		requireLayout(t, filepath.Join(crane.home, "jelly"), jam)
		require.Contains(t, crane.run("catalog", repo.host()), "main/"+repo.name+"/team/jelly\n")
	})
}

func TestOras(t *testing.T) {
	t.Parallel()
	eachSetup(t, "oci", func(t *testing.T, repo repository) {
		const plain = "--plain-http"
		oras := newOCIUser(t, "oras")
		oras.home = folder(t, map[string]string{"recipe.txt": "plums", "sbom.json": "{}", "signature": "signed"})
		oras.login(repo, "login", plain)
		ref := repo.image("recipe:1")
		oras.run("push", plain, "--artifact-type=text/recipe", ref, "recipe.txt")
		oras.run("attach", plain, "--artifact-type=a/sbom+json", ref, "sbom.json")
		oras.run("attach", plain, "--artifact-type=a/signature", ref, "signature")
		found := oras.run("discover", plain, "--format=json", "--artifact-type=a/sbom+json", ref)
		require.Contains(t, found, "a/sbom+json")
		require.NotContains(t, found, "a/signature")
		require.Equal(t, "1\n", oras.run("repo", "tags", plain, repo.image("recipe")), "no tag stands in for the referrers API")

		oras.run("pull", plain, "--output=pulled", ref)
		require.Equal(t, "plums", readText(t, filepath.Join(oras.home, "pulled", "recipe.txt")))
		repo.requireDownloads(t, 1)

		oras.run("copy", "--from-oci-layout", "--to-plain-http", layoutOf(t, jam)+"@"+jam.Digest.String(), repo.image("jam:1"))
		oras.run("copy", "--from-plain-http", "--to-oci-layout", repo.image("jam:1"), "jam:1")
		requireLayout(t, filepath.Join(oras.home, "jam"), jam)
	})
}

func TestHelm(t *testing.T) {
	t.Parallel()
	eachSetup(t, "oci", func(t *testing.T, repo repository) {
		const plain, archive = "--plain-http", "pantry-1.0.0+build.tgz"
		helm := newOCIUser(t, "helm").login(repo, "registry", "login", plain)
		helm.run("package", folder(t, map[string]string{"Chart.yaml": "apiVersion: v2\nname: pantry\nversion: 1.0.0+build\n"}))
		helm.run("push", plain, archive, "oci://"+repo.image("charts"))
		repo.requireDownloads(t, 1) // Helm reads the manifest back in order to tag it.

		pulled := t.TempDir()
		helm.run("pull", plain, "--version=^1", "--destination", pulled, "oci://"+repo.image("charts/pantry"))
		require.Equal(t, readText(t, filepath.Join(helm.home, archive)), readText(t, filepath.Join(pulled, archive)))
		repo.requireDownloads(t, 2)
	})
}

func TestAnonymousClientsPullOnlyFromPublicRepositories(t *testing.T) {
	t.Parallel()
	node := testenv.Larder(t, "")
	private, public := defaultOCI(node), createRepository(t, node.Client, "oci", "open")
	require.NoError(t, node.API(t.Context(), http.MethodPatch, "/namespaces/main/repositories/open", map[string]string{"visibility": "public"}, nil))
	member, source := newOCIUser(t, "crane").login(private, "auth", "login"), layoutOf(t, jam)
	member.run("push", source, private.image("jam:1"))
	member.run("push", source, public.image("jam:1"))

	crane, skopeo := newOCIUser(t, "crane"), newOCIUser(t, "skopeo", "inspect", "--raw", "--tls-verify=false")
	crane.run("validate", "--remote", public.image("jam:1"))
	require.Equal(t, string(jam.Body), skopeo.run("docker://"+public.image("jam:1")))
	require.Contains(t, fail(t, crane.command("manifest", private.image("jam:1"))), "credentials are needed")
	require.Contains(t, fail(t, skopeo.command("docker://"+private.image("jam:1"))), "credentials are needed")
	require.Contains(t, fail(t, crane.command("tag", public.image("jam:1"), "2")), "credentials are needed")
}
