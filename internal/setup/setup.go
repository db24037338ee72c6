// Package setup words the settings that point a client at a repository, and
// merges them into the client's own file.
package setup

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Target is a repository, and the way in.
type Target struct {
	// Server is the registry's address, without a final slash.
	Server                string
	Namespace, Repository string
	// Token is empty for anonymous reads.
	Token string
	// Scope, such as "@acme", sends only that scope's npm packages to the repository.
	Scope string
}

// plain needs no escape in any of the clients' files, or in a quoted shell word.
var plain = regexp.MustCompile(`^[\w.:/@\[\]~%+-]*$`)

func (t Target) check() error {
	if !plain.MatchString(t.Server + t.Namespace + t.Repository + t.Token + t.Scope) {
		return errors.New("the address, scope or token holds a character that cannot go into a client's settings")
	}
	return nil
}

func (t Target) url(format string) string {
	return t.Server + "/" + t.Namespace + "/" + format + "/" + t.Repository + "/"
}

func (t Target) host() string {
	_, rest, _ := strings.Cut(t.Server, "://")
	host, _, _ := strings.Cut(rest, "/")
	return host
}

func (t Target) insecure() bool { return strings.HasPrefix(t.Server, "http://") }

// Snippet is text to copy, and where it goes.
type Snippet struct {
	Title string `json:"title"`
	Text  string `json:"text"`
}

// Client is a program that can use a repository.
type Client struct {
	Name string
	// Format is that of the repositories that it can use.
	Format string

	// settings hold the token, and usage is what goes into a project or a shell.
	settings, usage func(Target) Snippet
	file            func(Home) string
	merge           func(*file, Target) error
}

// Clients lists them all.
var Clients = []Client{
	{"npm", "npm", npmrc, commands("npm install PACKAGE", "npm publish"), npmrcFile, mergeNpmrc},
	{"pnpm", "npm", npmrc, commands("pnpm add PACKAGE", "pnpm publish"), npmrcFile, mergeNpmrc},
	{"yarn", "npm", yarnrc, commands("yarn add PACKAGE", "yarn npm publish"), yarnFile, mergeYarn},
	{"maven", "maven", mavenSettings, mavenUsage, mavenFile, mergeMaven},
	{"gradle", "maven", gradleProperties, gradleUsage, gradleFile, mergeGradle},
	{"docker", "oci", login("docker login", ""), imageUsage("docker", ""), dockerFile, mergeAuths(Target.host)},
	{"podman", "oci", login("podman login", " --tls-verify=false"), imageUsage("podman", " --tls-verify=false"), podmanFile, mergeAuths(Target.reference)},
	{"helm", "oci", login("helm registry login", " --plain-http"), helmUsage, helmFile, mergeAuths(Target.host)},
}

// Named returns the client of that name, which must be one of [Clients].
func Named(name string) Client {
	return Clients[slices.IndexFunc(Clients, func(c Client) bool { return c.Name == name })]
}

// Snippets returns the client's settings, which may be empty without a token, and how to use them.
func (c Client) Snippets(t Target) (settings, usage Snippet, _ error) {
	if err := t.check(); err != nil {
		return settings, usage, err
	}
	return c.settings(t), c.usage(t), nil
}

// Home is where a user's settings are.
type Home struct {
	Folder string
	Getenv func(string) string
}

// in returns the path that a variable names, or else a usual one in the home folder.
func (h Home) in(variable, usual string) string {
	return cmp.Or(h.Getenv(variable), filepath.Join(h.Folder, usual))
}

// File returns the path of the user's settings.
func (c Client) File(home Home) string { return c.file(home) }

// Merge returns the text of the client's file with the settings in it. Every
// other byte stays, and new lines end as the file's own do.
func (c Client) Merge(text string, t Target) (string, error) {
	if err := t.check(); err != nil {
		return "", err
	}
	if strings.ContainsRune(text, 0) {
		return "", fmt.Errorf("it is UTF-16 or binary; save it as UTF-8, which %s reads", c.Name)
	}
	body := strings.TrimPrefix(text, "\ufeff")
	f := &file{text: body, newline: "\n"}
	if strings.Contains(body, "\r\n") {
		f.newline = "\r\n"
	}
	err := c.merge(f, t)
	return strings.TrimSuffix(text, body) + f.text, err
}

func commands(lines ...string) func(Target) Snippet {
	return func(Target) Snippet { return Snippet{"To use it", strings.Join(lines, "\n")} }
}
