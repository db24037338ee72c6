package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/units"
)

var (
	//go:embed templates static
	files embed.FS
	//go:embed static/larder.js
	script string
)

// contentPolicy names the one script by its hash. 'self' would also cover every file that users upload.
var contentPolicy = func() string {
	hash := sha256.Sum256([]byte(script))
	return "default-src 'none'; script-src 'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) +
		"'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
}()

// parsePages gives each page its own copy of the templates whose names begin with "shared-".
func (s *site) parsePages() map[string]*template.Template {
	shared := template.Must(template.New("shared-layout.html").Funcs(s.functions()).ParseFS(files, "templates/shared-*.html"))
	entries, _ := files.ReadDir("templates") // It is embedded.
	pages := map[string]*template.Template{}
	for _, entry := range entries {
		if name := entry.Name(); !strings.HasPrefix(name, "shared-") {
			pages[strings.TrimSuffix(name, ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, "templates/"+name))
		}
	}
	return pages
}

func (s *site) functions() template.FuncMap {
	assets := map[string]string{}
	entries, _ := files.ReadDir("static") // It is embedded.
	for _, entry := range entries {
		content, _ := files.ReadFile("static/" + entry.Name())
		assets[entry.Name()] = s.link("/static/"+entry.Name(), "v", fingerprint(content))
	}
	return template.FuncMap{
		"link": s.link, "repoLink": s.repoLink,
		"asset":  func(name string) string { return assets[name] },
		"script": func() template.JS { return template.JS(script) },

		"count": humanize.Comma, "plural": plural, "ago": ago, "short": short, "label": label, "webAddress": webAddress, "share": share,
		"size":     func(n int64) string { return units.Bytes(n).String() },
		"quota":    func(n int64) string { return setting(units.Bytes(n)) },
		"duration": setting[units.Duration], "number": setting[int],
		"lines": func(list []string) string { return strings.Join(list, "\n") },
		"past":  func(t time.Time) bool { return t.Before(time.Now()) },
		"base":  path.Base, "clientsOf": clientsOf,
	}
}

func (v *visit) asset() error {
	name := "static/" + v.r.PathValue("name")
	if _, err := fs.Stat(files, name); err != nil {
		return fault.NotFound.Errorf("there is no such file")
	}
	v.w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	http.ServeFileFS(v.w, v.r, files, name)
	return nil
}

func fingerprint(content []byte) string {
	hash := sha256.Sum256(content)
	return hex.EncodeToString(hash[:6])
}

// setting words a value for a form, where none is an empty field.
func setting[T int | units.Bytes | units.Duration](value T) string {
	if value == 0 {
		return ""
	}
	return fmt.Sprint(value)
}

func plural(n int64, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return humanize.Comma(n) + " " + thing
}

// ago words a time in the past or the future, with the exact one at hand.
func ago(t time.Time) template.HTML {
	t = t.UTC()
	words := humanize.Time(t)
	if time.Since(t).Abs() < time.Minute {
		words = "just now"
	} else if time.Until(t) > 24*time.Hour {
		words = t.Format("on 2 Jan 2006")
	}
	return template.HTML(`<time datetime="` + t.Format(time.RFC3339) + `" title="` + t.Format(time.DateTime) + ` UTC">` + words + `</time>`)
}

var longDigest = regexp.MustCompile(`(sha\d+:[0-9a-f]{12})[0-9a-f]{52,}`)

// short abbreviates the digests in a text.
func short(text string) string { return longDigest.ReplaceAllString(text, "$1") }

// label is what people call a version: one that is named by a digest goes by its most telling tag.
func label(version string, tags []string) string {
	if len(tags) == 0 || !longDigest.MatchString(version) {
		return short(version)
	}
	return slices.MaxFunc(tags, func(a, b string) int {
		return len(strings.TrimPrefix(a, "latest")) - len(strings.TrimPrefix(b, "latest"))
	})
}

// webAddress returns the text to show for a link, or nothing if value is not one.
func webAddress(value string) string {
	address, err := url.Parse(value)
	if err != nil || address.Scheme != "https" && address.Scheme != "http" || address.Host == "" || address.User != nil {
		return ""
	}
	return strings.TrimSuffix(address.Host+address.Path, "/")
}

// share is a part of a whole, as SVG takes it.
func share(part, whole int64) string {
	return fmt.Sprintf("%.2f%%", min(100*float64(part)/float64(max(whole, 1)), 100))
}
