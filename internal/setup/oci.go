package setup

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/go-json-experiment/json"
)

// overHTTP returns the flag that a client needs to talk without TLS, if it must.
func (t Target) overHTTP(flag string) string {
	if t.insecure() {
		return flag
	}
	return ""
}

func (t Target) reference() string { return t.host() + "/" + t.Namespace + "/" + t.Repository }

func login(command, httpFlag string) func(Target) Snippet {
	return func(t Target) Snippet {
		if t.Token == "" {
			return Snippet{}
		}
		return Snippet{"To sign in", fmt.Sprintf("echo '%s' | %s%s --username token --password-stdin '%s'", t.Token, command, t.overHTTP(httpFlag), t.host())}
	}
}

func imageUsage(program, httpFlag string) func(Target) Snippet {
	return func(t Target) Snippet {
		return Snippet{"To use it", fmt.Sprintf("%[1]s tag IMAGE:TAG %[2]s\n%[1]s push%[3]s %[2]s\n%[1]s pull%[3]s %[2]s",
			program, t.reference()+"/IMAGE:TAG", t.overHTTP(httpFlag))}
	}
}

func helmUsage(t Target) Snippet {
	return Snippet{"To use it", fmt.Sprintf("helm push%[1]s CHART-VERSION.tgz oci://%[2]s\nhelm pull%[1]s oci://%[2]s/CHART", t.overHTTP(" --plain-http"), t.reference())}
}

func dockerFile(home Home) string {
	return filepath.Join(home.in("DOCKER_CONFIG", ".docker"), "config.json")
}

// podmanFile is not the one that podman login writes, which is gone after a reboot.
func podmanFile(home Home) string {
	return cmp.Or(home.Getenv("REGISTRY_AUTH_FILE"), filepath.Join(home.in("XDG_CONFIG_HOME", ".config"), "containers", "auth.json"))
}

func helmFile(home Home) string {
	usual := map[string]string{"darwin": "Library/Preferences", "windows": "AppData/Roaming"}[runtime.GOOS]
	folder := cmp.Or(home.Getenv("HELM_CONFIG_HOME"), filepath.Join(home.in("XDG_CONFIG_HOME", cmp.Or(usual, ".config")), "helm"))
	return cmp.Or(home.Getenv("HELM_REGISTRY_CONFIG"), filepath.Join(folder, "registry", "config.json"))
}

// mergeAuths edits a file in docker's format, which keeps a login under what keyOf returns.
func mergeAuths(keyOf func(Target) string) func(*file, Target) error {
	return func(f *file, t Target) error {
		if strings.TrimSpace(f.text) == "" {
			f.splice(0, len(f.text), "{}\n")
		}
		var config struct {
			Store   string            `json:"credsStore"`
			Helpers map[string]string `json:"credHelpers"`
		}
		if err := json.Unmarshal([]byte(f.text), &config); err != nil || !strings.HasPrefix(strings.TrimSpace(f.text), "{") {
			return errors.Join(errors.New("it is not a JSON object of logins"), err)
		}
		if helper := cmp.Or(config.Helpers[t.host()], config.Store); helper != "" {
			return fmt.Errorf("logins are kept by the helper %q, and one in this file would be ignored; leave out --write and run the login that is printed", helper)
		}
		if t.Token == "" {
			return nil
		}
		return f.setJSON(0, 0, []string{"auths", keyOf(t)}, fmt.Sprintf(`{"auth": %q}`, base64.StdEncoding.EncodeToString([]byte("token:"+t.Token))))
	}
}
