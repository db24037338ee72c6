package registry

import (
	"context"
	"crypto"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/upstream"
)

// Pull is how a format asks an upstream for things. When to ask, what to keep
// and what to do in an outage is the core's business.
//
// Its functions fail as [upstream.Endpoint.Open] does. Only the upstream's own
// word may become a fault.NotFound, or a name that the protocol would spell
// otherwise: names also come from the API and the pages, and rules go by them.
type Pull struct {
	// Fetch gets the document that covers a topic of a package.
	Fetch func(ctx context.Context, from *upstream.Endpoint, name string, topic Topic, unless upstream.Validators) (upstream.Document, error)

	// Parse reads such a document. A version without a time is dated by the
	// document's UpdatedAt, or else by when it was first seen.
	Parse func(name string, topic Topic, body []byte) (*Contents, error)

	// Open begins to download a file of a package.
	Open func(ctx context.Context, from Origin, path string) (*Offer, error)

	// OpensOnlyListed says that Open finds no version but by [Origin.Version].
	OpensOnlyListed bool

	// Probe asks for something that any upstream of the format has.
	Probe func(ctx context.Context, from *upstream.Endpoint) error

	// CleanAddress, if set, corrects an upstream's address as people type it.
	CleanAddress func(*url.URL)

	// Alias, if set, returns another name that a package has at an upstream, or "".
	// Rules about either name apply.
	Alias func(address *url.URL, name string) string

	// ReleasedAt, if set, finds out when an undated version appeared. It is
	// asked only about those that might be too young.
	ReleasedAt func(ctx context.Context, from *upstream.Endpoint, name string, v Version) (time.Time, error)
}

// Topic is a part of a package that an upstream describes in a document of its
// own. At most one field is set; none means the package as a whole.
type Topic struct {
	// Series asks for the versions of one series, with their files.
	Series string
	// Subject asks for the versions that are attached to another.
	Subject string
	// Tag asks for one tag and its version.
	Tag string
}

// key names the topic in the database and in caches.
func (t Topic) key() string {
	switch {
	case t.Series != "":
		return "series " + t.Series
	case t.Subject != "":
		return "subject " + t.Subject
	case t.Tag != "":
		return tagTopic + t.Tag
	}
	return ""
}

const tagTopic = "tag "

// Origin is one package at one upstream.
type Origin struct {
	*upstream.Endpoint
	Name   string
	Limits Limits
	// Unless is set for a cached file that is overwritten. An [Offer] of a 304 then keeps it.
	Unless upstream.Validators

	reg    *Registry
	source source
}

// Version finds a version in the upstream's listing. One that is not there may
// just have appeared, so a listing older than the memory of a miss is asked for again.
func (o Origin) Version(ctx context.Context, name string) (Version, error) {
	remote := o.source.repo.remote
	for _, maxAge := range []time.Duration{remote.ttl(), remote.missTTL()} {
		doc, err := o.reg.document(ctx, o.source, Topic{}, maxAge)
		if err != nil {
			return Version{}, err
		}
		contents, err := o.reg.parsed(ctx, o.source, Topic{}, doc)
		if err != nil {
			return Version{}, err
		}
		for _, version := range contents.Versions {
			if version.Name == name {
				return version, nil
			}
		}
		if doc.failure != nil {
			return Version{}, errors.Join(doc.failure, errWasAbsent) // An old copy cannot say that a version does not exist.
		}
	}
	return Version{}, errAbsent
}

// Offer is a file that an upstream has begun to send.
type Offer struct {
	// NewFile describes it, without Content. A PublishedAt on its version is the upstream's.
	NewFile
	// Response is closed by the core.
	Response *http.Response
	Limit    httpx.Limit
	// Expect holds the digests that the upstream gave. Each is verified.
	Expect Digests
	// Hashes are the digests to compute besides SHA-256 and the expected ones.
	Hashes []crypto.Hash

	// Description is as for [Change.Describe].
	Description string
	// Needs are the paths of the files that the version needs, and Children the
	// versions among them. Those are as old as this one, whenever they are fetched.
	Needs, Children []string
	// Subject is the version that this one is attached to.
	Subject string
}
