package api_test

import (
	"net/http"
	"strings"
	"testing"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/rig"
)

func inspect(node *apptest.Node, repository, query string) registry.VersionDetails {
	return apptest.Decode[registry.VersionDetails](node.API(http.MethodGet, repositories+"/"+repository+"/version?"+query, "").Want(http.StatusOK))
}

func TestAnNPMVersionIsDescribed(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		node.Do(http.MethodPut, apptest.NPM+"/@pantry/jam", []byte(`{"dist-tags":{"latest":"1.0.0"},"_attachments":{"a.tgz":{"data":"AAAA"}},
			"versions":{"1.0.0":{"name":"@pantry/jam","version":"1.0.0","readme":"# Jam","license":{"type":"MIT"},"author":7,
			"dependencies":{"sugar":"^2"},"peerDependencies":{"bread":"*"},"devDependencies":[]}}}`)).Want(http.StatusCreated)
		d := inspect(node, "npm", "package=@pantry/jam")
		assert.Equal(t, []any{"1.0.0", []string{"latest"}, "admin", "# Jam"}, []any{d.Version, d.Tags, d.Publisher, d.Readme})
		assert.Equal(t, []registry.Fact{{Name: "Licence", Value: "MIT"}}, d.Facts)
		assert.Equal(t, []registry.Dependency{{Name: "sugar", Version: "^2"}, {Name: "bread", Version: "*", Scope: "peer"}}, d.Dependencies)
		assert.Equal(t, "npm install --@pantry:registry="+node.URL+"/main/npm/npm/ @pantry/jam@1.0.0", d.Install[0].Text)
		assert.Equal(t, "29e2dcfbb16f63bb0254df7585a15bb6fb5e927d", d.Files[0].SHA1)

		node.Configure("npm", `{"blocked":["@pantry/jam@1.*"]}`)
		d = inspect(node, "npm", "package=@pantry/jam&version=latest")
		assert.Contains(t, d.Withheld, "blocked by the rule")
		assert.Zero(t, d.Description)
		node.API(http.MethodDelete, repositories+"/npm/packages?package=@pantry/jam", "").Want(http.StatusNoContent)
		for _, version := range []string{"", "1.0.0", "latest"} {
			node.API(http.MethodGet, repositories+"/npm/version?package=@pantry/jam&version="+version, "").Want(http.StatusNotFound)
		}
	})
}

func TestAMavenVersionIsDescribed(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "")
	put := func(path, body string) {
		node.Do(http.MethodPut, "/main/maven/maven/org/pantry/jam/"+path, []byte(body)).Want(http.StatusCreated)
	}
	put("1-SNAPSHOT/jam-1-20270101.120000-1.pom", "<?xml version='1.0' encoding='ISO-8859-1'?><project><description>Cr\xe8me\r\n br&ucirc;l&eacute;e</description>"+
		`<properties><sugar.version>2</sugar.version></properties><dependencies>
		<dependency><groupId>${project.groupId}</groupId><artifactId>sugar</artifactId><version>${sugar.version}</version><scope>compile</scope></dependency>
		<dependency><groupId>org</groupId><artifactId>spoon</artifactId><version>${inherited}</version><scope>test</scope></dependency>
		</dependencies></project>`)
	put("1-SNAPSHOT/jam-1-20270101.120000-1.pom.asc", "signed")
	d := inspect(node, "maven", "package=org.pantry:jam")
	assert.Equal(t, "Crème brûlée", d.Summary)
	assert.Equal(t, []registry.Dependency{{Name: "org.pantry:sugar", Version: "2"}, {Name: "org:spoon", Version: "${inherited}", Scope: "test"}}, d.Dependencies)
	assert.Equal(t, registry.Signature, d.Attachments[0].Kind)
	assert.Equal(t, `implementation("org.pantry:jam:1-SNAPSHOT")`, d.Install[1].Text)

	put("2$x&/jam-2$x&.pom", "<project>")
	d = inspect(node, "maven", "package=org.pantry:jam")
	assert.Contains(t, d.Problem, "cannot be read as XML")
	assert.Contains(t, d.Install[0].Text, "<version>2$x&amp;</version>")
	assert.Contains(t, d.Install[1].Text, `2\$x&"`)
}

func TestAnImageIsDescribed(t *testing.T) {
	t.Parallel()
	apptest.Each(t, func(t *testing.T, node *apptest.Node) {
		amd, arm := rig.OCIImage("app", "amd64", 100), rig.OCIImage("app", "arm64", 100)
		index := node.PushOCI(apptest.OCI, rig.OCIIndex(amd, arm), "v1")
		const signed = "application/vnd.dev.cosign.artifact.sig.v1+json"
		signature := node.PushOCI(apptest.OCI, rig.OCIManifest(v1.Manifest{ArtifactType: signed, Subject: &index.Descriptor},
			rig.OCIBlob(v1.MediaTypeEmptyJSON, []byte("{}")), rig.OCIBlob(signed, []byte("signed"))))
		node.Get(apptest.OCI + arm.Path()).Want(http.StatusOK)
		node.Repository("images")

		d := inspect(node, "images", "package=app")
		assert.Equal(t, index.Digest.String(), d.Version)
		assert.Equal(t, []registry.Platform{{Name: "linux/amd64", Version: amd.Digest.String()}, {Name: "linux/arm64", Version: arm.Digest.String()}}, d.Platforms)
		assert.Equal(t, []registry.Attachment{{Kind: registry.Signature, Type: signed, Version: signature.Digest.String()}}, d.Attachments)
		assert.Equal(t, "docker pull "+strings.TrimPrefix(node.URL, "http://")+"/main/images/app:v1", d.Install[0].Text)
		assert.EqualValues(t, 1, d.AllDownloads())
		node.API(http.MethodGet, repositories+"/images/downloads?package=app&version=v1", "").Want(http.StatusOK, `"downloads":1`)

		d = inspect(node, "images", "package=app&version="+amd.Digest.String())
		layer := amd.Needs[1]
		assert.Equal(t, []registry.Layer{{Digest: layer.Digest.String(), MediaType: layer.MediaType, SizeBytes: layer.Size}}, d.Layers)
		assert.Equal(t, index.Digest.String(), d.BelongsTo)
		assert.EqualValues(t, 1, node.Repository("images").DownloadsCount, "looking is no download")
	})
}
