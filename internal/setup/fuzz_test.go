package setup_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/larder-registry/larder/internal/setup"
)

// fuzzMerge asserts that a merge is refused, or adds the token, can be repeated, and passes check.
func fuzzMerge(f *testing.F, client string, check func(t *testing.T, before, after string), seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	target := target
	target.Server = "http://r.test:8443" // Which takes more settings.
	f.Fuzz(func(t *testing.T, before string) {
		after, err := setup.Named(client).Merge(before, target)
		if err != nil {
			return
		}
		again, err := setup.Named(client).Merge(after, target)
		require.NoError(t, err)
		require.Equal(t, after, again)
		check(t, strings.TrimPrefix(before, "\ufeff"), strings.TrimPrefix(after, "\ufeff"))
	})
}

func FuzzMergeLines(f *testing.F) {
	fuzzMerge(f, "npm", func(t *testing.T, before, after string) {
		linesOf := func(text string) []string {
			return strings.FieldsFunc(text, func(r rune) bool { return r == '\r' || r == '\n' })
		}
		require.Contains(t, linesOf(after), "//r.test:8443/main/npm/my-lib/:_authToken=lrd_new")
		for _, line := range linesOf(before) {
			if !strings.Contains(line, "registry") && !strings.Contains(line, "_authToken") {
				require.Contains(t, linesOf(after), line)
			}
		}
	}, "; a\r\nregistry = old\r\n[s]\r\nregistry=kept", "\ufefffund=false", "a=1\rregistry=old\r")
}

func FuzzMergeXML(f *testing.F) {
	fuzzMerge(f, "maven", func(t *testing.T, before, after string) {
		require.Contains(t, after, "<password>lrd_new</password>")
		if !strings.Contains(before, "larder") {
			require.Greater(t, len(after), len(strings.TrimSpace(before)))
		}
	}, "<settings/>", "<?xml version='1.0'?><!-- é --><settings xmlns='a'>\r\n<servers ><server><id>x</id></server></servers><profiles /></settings>", "<s:settings xmlns:s='a'/>")
}

func FuzzMergeJSON(f *testing.F) {
	fuzzMerge(f, "docker", func(t *testing.T, before, after string) {
		var old, merged map[string]any
		if json.Unmarshal([]byte(before), &old) != nil {
			return
		}
		require.NoError(t, json.Unmarshal([]byte(after), &merged))
		logins, _ := old["auths"].(map[string]any)
		if logins == nil {
			logins = map[string]any{}
		}
		old["auths"], logins["r.test:8443"] = logins, map[string]any{"auth": base64.StdEncoding.EncodeToString([]byte("token:lrd_new"))}
		require.Equal(t, old, merged)
	}, "{}", `{"auths":{"a":{},"r.test:8443":null},"z":[1]}`, " {\r\n\"\\u0061uths\" : null }")
}

func FuzzMergeYAML(f *testing.F) {
	fuzzMerge(f, "yarn", func(t *testing.T, before, after string) {
		var old, merged map[string]any
		if yaml.Unmarshal([]byte(strings.TrimSuffix(before, "\n")+"\n"), &old) != nil {
			return
		}
		require.NoError(t, yaml.Unmarshal([]byte(after), &merged))
		require.Equal(t, "http://r.test:8443/main/npm/my-lib/", merged["npmRegistryServer"])
		require.Contains(t, after, `npmAuthToken: "lrd_new"`)
		for key, value := range old {
			if !strings.HasPrefix(key, "npm") && key != "unsafeHttpWhitelist" {
				was, _ := yaml.Marshal(value) // As text, where NaN equals itself.
				is, _ := yaml.Marshal(merged[key])
				require.Equal(t, string(was), string(is), key)
			}
		}
	}, "# a\nnpmRegistryServer: old\nnpmRegistries:\n  //other:\n    npmAuthToken: kept\nb: [1]", "---\r\na: |\r\n  text", "npmRegistryServer: a\n  b\nc: &d 1\n...\n", "a: 1\n...", "npmRegistryServer: old\rnodeLinker: kept\r", "unsafeHttpWhitelist: [a]")
}
