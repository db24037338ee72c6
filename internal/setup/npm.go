package setup

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
)

func npmSettings(t Target) []setting {
	settings := []setting{{strings.TrimPrefix(t.Scope+":registry", ":"), t.url("npm")}}
	if _, address, _ := strings.Cut(t.url("npm"), ":"); t.Token != "" {
		settings = append(settings, setting{address + ":_authToken", t.Token})
	}
	return settings
}

func npmrc(t Target) Snippet { return Snippet{"In ~/.npmrc", lines(npmSettings(t))} }

func npmrcFile(home Home) string {
	return cmp.Or(home.Getenv("npm_config_userconfig"), home.in("NPM_CONFIG_USERCONFIG", ".npmrc"))
}

func mergeNpmrc(f *file, t Target) error {
	f.setLines(npmSettings(t))
	return nil
}

func yarnrc(t Target) Snippet {
	text := fmt.Sprintf("npmRegistryServer: %q", t.url("npm"))
	if t.Token != "" {
		text += fmt.Sprintf("\nnpmAuthToken: %q\nnpmAlwaysAuth: true", t.Token)
	}
	if t.Scope != "" {
		text = fmt.Sprintf("npmScopes:\n  %q:%s", strings.TrimPrefix(t.Scope, "@"), indented("\n"+text, 2))
	}
	if t.insecure() {
		text += fmt.Sprintf("\nunsafeHttpWhitelist: [%q]", (&url.URL{Host: t.host()}).Hostname())
	}
	return Snippet{"In ~/.yarnrc.yml, for Yarn 2 and later", text}
}
