package setup

import (
	"cmp"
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
