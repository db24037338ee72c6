package registry

import (
	"context"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/httpx"
)

// Format describes one wire protocol.
type Format struct {
	// Name is a repository's format, and the second segment of its address.
	Name string
	// Root, if set, is the first segment of all the format's paths instead.
	Root string
	// FirstRepository is the name of the one that the first start creates.
	FirstRepository string
	// SecretAfter, if set, is the part of a path after which a credential follows.
	SecretAfter string
	// Routes are what Handler answers, each as "METHOD pattern".
	Routes []string
	// Handler builds the format's routes.
	Handler func(*Registry, *auth.Service) httpx.Handler

	// Identify tells what a path of a package is, from the two names alone.
	Identify func(name, path string) Identity
	// NameColons is how many colons a package's name has.
	NameColons int
	// TagsNameVersions says that people know a version by its tags, so that a
	// rule about a version applies to them too.
	TagsNameVersions bool
	// VersionPath, which goes with TagsNameVersions, returns the path of a version's one file.
	VersionPath func(version string) string
	// Predecessor, if set, picks the version on which a tag stays while its own is
	// withheld, or "" for none. Otherwise a tag stays where it pointed before.
	Predecessor func(tag Tag, allowed []Version) string

	Pull Pull
	// Describe tells people about a version.
	Describe func(context.Context, *Specimen) (Description, error)
}

// Identity is what a file's path says of it.
type Identity struct {
	Version, Series string
	// Overwritten marks a path to which the protocol publishes other bytes over time.
	Overwritten bool
	// Payload marks what clients come for, which the store may deliver. The rest is metadata.
	Payload bool
}

// format returns a format that knows nothing for one that only a newer node has.
func (reg *Registry) format(name string) *Format {
	for i := range reg.formats {
		if reg.formats[i].Name == name {
			return &reg.formats[i]
		}
	}
	return &Format{Name: name}
}

// Formats returns the names of the formats.
func (reg *Registry) Formats() []string {
	known := make([]string, len(reg.formats))
	for i, format := range reg.formats {
		known[i] = format.Name
	}
	return known
}
