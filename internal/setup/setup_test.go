package setup_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/setup"
)

var target = setup.Target{Server: "https://r.test:8443", Namespace: "main", Repository: "my-lib", Token: "lrd_new"}

const mavenProfile = `<profiles>
    <profile>
      <id>larder--main--my-lib</id>
      <repositories>
        <repository>
          <id>larder--main--my-lib</id>
          <url>https://r.test:8443/main/maven/my-lib/</url>
        </repository>
      </repositories>
    </profile>
  </profiles>`

func TestMergeLeavesTheRestAlone(t *testing.T) {
	t.Parallel()
	const dockerEntry = `"r.test:8443": {"auth": "dG9rZW46bHJkX25ldw=="}`
	for _, c := range []struct{ client, before, after string }{
		{
			"npm", "; registry=kept\n@other:registry=kept\n registry = old\nfund=false",
			"; registry=kept\n@other:registry=kept\nregistry=https://r.test:8443/main/npm/my-lib/\nfund=false\n//r.test:8443/main/npm/my-lib/:_authToken=lrd_new\n",
		},
		{
			"pnpm", "registry=old\n[section]\nregistry=kept\n",
			"registry=https://r.test:8443/main/npm/my-lib/\n//r.test:8443/main/npm/my-lib/:_authToken=lrd_new\n[section]\nregistry=kept\n",
		},
		{"gradle", "home=C:\\jdk\\\n", "home=C:\\jdk\\\n\nlarderMainMyLib8608Username=token\nlarderMainMyLib8608Password=lrd_new\n"},
		{"gradle", "# caf\xe9\nlarderMainMyLib8608Password=old\n", "# caf\xe9\nlarderMainMyLib8608Password=lrd_new\nlarderMainMyLib8608Username=token\n"},
		{"docker", "{\n\t\"z\": 1.0\n}\n", "{\n\t\"auths\": {" + dockerEntry + "},\n\t\"z\": 1.0\n}\n"},
		{"docker", "{\n\t\"auths\": {}\n}", "{\n\t\"auths\": {\n\t\t" + dockerEntry + "\n\t}\n}"},
		{"docker", "{\"auths\":{\"a\":{},\n\"r.test:8443\": {\"identitytoken\":\"old\"}}}", "{\"auths\":{\"a\":{},\n" + dockerEntry + "}}"},
		{"podman", "{\n\t\"auths\": {}\n}", "{\n\t\"auths\": {\n\t\t" + strings.Replace(dockerEntry, "8443", "8443/main/my-lib", 1) + "\n\t}\n}"},
		{"helm", "{\n\t\"auths\": {}\n}", "{\n\t\"auths\": {\n\t\t" + dockerEntry + "\n\t}\n}"},
		{
			"yarn", "# kept\nnpmRegistryServer: old\n\nnpmRegistries:\n    # kept\n    //other:\n        npmAuthToken: kept",
			"# kept\nnpmRegistryServer: \"https://r.test:8443/main/npm/my-lib/\"\n\nnpmRegistries:\n    \"https://r.test:8443/main/npm/my-lib/\":\n" +
				"      npmAlwaysAuth: true\n      npmAuthToken: \"lrd_new\"\n    # kept\n    //other:\n        npmAuthToken: kept\n" +
				"npmPublishRegistry: \"https://r.test:8443/main/npm/my-lib/\"\n",
		},
		{
			"maven",
			"<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?>\n<settings xmlns=\"x\">\n  <!-- caf\xe9 <servers></servers> -->\n" +
				"  <servers>\n    <server><id>other</id></server>\n  </servers>\n  <profiles/>\n</settings>\n",
			"<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?>\n<settings xmlns=\"x\">\n  <!-- caf\xe9 <servers></servers> -->\n" +
				"  <servers>\n    <server><id>other</id></server>\n    <server>\n      <id>larder--main--my-lib</id>\n" +
				"      <username>token</username>\n      <password>lrd_new</password>\n    </server>\n  </servers>\n  " + mavenProfile +
				"\n  <activeProfiles>\n    <activeProfile>larder--main--my-lib</activeProfile>\n  </activeProfiles>\n</settings>\n",
		},
	} {
		fromWindows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
		for before, after := range map[string]string{c.before: c.after, c.after: c.after, fromWindows(c.before): fromWindows(c.after)} {
			merged, err := setup.Named(c.client).Merge(before, target)
			require.NoError(t, err)
			assert.Equal(t, after, merged)
		}
	}
}

func TestMergeRefusesWhatItWouldDamage(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ client, text, cause string }{
		{"npm", "\xff\xfea\x00", "UTF-16"},
		{"maven", "<settings><servers></settings>", "line 1"},
		{"maven", "<project/>", "<settings>"},
		{"docker", "[]", "JSON object"},
		{"docker", `{"credsStore":"desktop"}`, "run the login"},
		{"yarn", "npmRegistries: {a: {}}", "copy the settings"},
		{"yarn", "npmRegistryServer:\n  old", "copy the settings"},
		{"yarn", "- a list", "copy the settings"},
		{"yarn", "a: [", "line 1"},
	} {
		_, err := setup.Named(c.client).Merge(c.text, target)
		assert.ErrorContains(t, err, c.cause)
	}
}

func TestEveryClientGetsTheTokenAndNoInjectedText(t *testing.T) {
	t.Parallel()
	hostile := target
	hostile.Server += "\nscript-shell=evil"
	for _, client := range setup.Clients {
		settings, usage, err := client.Snippets(target)
		require.NoError(t, err)
		assert.Contains(t, settings.Text, target.Token, client.Name)
		assert.NotContains(t, usage.Text, target.Token, client.Name)
		assert.Contains(t, settings.Text+usage.Text, "r.test:8443/main/", client.Name)
		_, _, err = client.Snippets(hostile)
		assert.Error(t, err, client.Name)
	}
}

func TestYarnsListOfPlainHostsOnlyGrows(t *testing.T) {
	t.Parallel()
	scoped := setup.Target{Server: "http://r.test", Namespace: "main", Repository: "npm", Scope: "@acme"}
	const scope = "npmScopes:\n  \"acme\":\n    npmPublishRegistry: \"http://r.test/main/npm/npm/\"\n    npmRegistryServer: \"http://r.test/main/npm/npm/\"\n"
	for before, after := range map[string]string{
		"":                   ` ["r.test"]`,
		" [a] # kept":        ` ["r.test", a] # kept`,
		"\n- a\n# kept\n- b": "\n- \"r.test\"\n- a\n# kept\n- b",
		"\n  - r.test":       "\n  - r.test",
	} {
		merged, err := setup.Named("yarn").Merge("unsafeHttpWhitelist:"+before, scoped)
		require.NoError(t, err)
		assert.Equal(t, "unsafeHttpWhitelist:"+after+"\n"+scope, merged)
	}
}
