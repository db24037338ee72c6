package npm

import (
	"iter"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/registry"
)

// installFields are all that npm, pnpm, Yarn and bun read of a manifest to install it.
var installFields = map[string]bool{
	"name": true, "version": true, "dist": true, "deprecated": true, "bin": true, "directories": true,
	"dependencies": true, "optionalDependencies": true, "devDependencies": true, "acceptDependencies": true,
	"peerDependencies": true, "peerDependenciesMeta": true, "dependenciesMeta": true,
	"bundleDependencies": true, "bundledDependencies": true,
	"engines": true, "os": true, "cpu": true, "libc": true, "funding": true, "license": true,
	"hasInstallScript": true, "_hasShrinkwrap": true,
}

// manifestOf returns a version's manifest as clients see it, with links below base.
func manifestOf(base, name string, v registry.Version) (object, error) {
	manifest, err := parseObject(v.Metadata)
	if err != nil {
		return nil, err
	}
	switch {
	case v.Deprecation == nil:
	case *v.Deprecation == "":
		manifest.remove("deprecated")
	default:
		manifest.set("deprecated", quote(*v.Deprecation))
	}

	dist := manifest.child("dist")
	dist.set("tarball", quote(base+name+"/-/"+tarballName(name, v.Name)))
	if attestations := dist.child("attestations"); len(attestations) > 0 {
		attestations.set("url", quote(base+"-/npm/v1/attestations/"+strings.Replace(name, "/", "%2f", 1)+"@"+v.Name))
		dist.set("attestations", attestations.encode())
	}
	manifest.set("dist", dist.encode())
	return manifest, nil
}

// abbreviate keeps what installers read. They learn of scripts from a flag.
func abbreviate(manifest object) object {
	scripts := manifest.child("scripts")
	if scripts.text("preinstall") != "" || scripts.text("install") != "" || scripts.text("postinstall") != "" {
		manifest.set("hasInstallScript", jsontext.Value("true"))
	}
	return slices.DeleteFunc(manifest, func(m member) bool { return !installFields[m.name] })
}

// integrityOf yields each algorithm of a dist's integrity, with its digest in base64.
func integrityOf(dist object) iter.Seq2[string, string] {
	return func(yield func(algorithm, digest string) bool) {
		for entry := range strings.FieldsSeq(dist.text("integrity")) {
			entry, _, _ = strings.Cut(entry, "?")
			if algorithm, digest, _ := strings.Cut(entry, "-"); !yield(algorithm, digest) {
				return
			}
		}
	}
}

// keywordsOf reads a list of keywords, or one string of them.
func keywordsOf(manifest object) []string {
	const maxKeywords = 10_000
	if httpx.CheckEntries(manifest.get("keywords"), maxKeywords) != nil {
		return nil
	}
	var list []jsontext.Value
	if json.Unmarshal(manifest.get("keywords"), &list, lenient) != nil {
		return strings.Fields(strings.ReplaceAll(manifest.text("keywords"), ",", " "))
	}
	var keywords []string
	for _, value := range list {
		if keyword := textOf(value); keyword != "" {
			keywords = append(keywords, keyword)
		}
	}
	return keywords
}
