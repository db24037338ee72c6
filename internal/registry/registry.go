// Package registry is the core that every format stands on: permission,
// lookup, serving, counting and publishing, each written once.
//
// [Registry.Open] is the gate. It returns a [Reader], which is the only way to
// a repository's content and to a [Writer], so no route can skip a check.
package registry

import (
	"log/slog"
	"net/http"

	"github.com/larder-registry/larder/internal/accounting"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/cache"
	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/usage"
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
	// Handler builds the format's routes.
	Handler func(*Registry, *auth.Service) httpx.Handler
}

// Limits bound what clients may send.
type Limits struct {
	File     httpx.Limit // An npm tarball or a Maven file.
	Blob     httpx.Limit // An OCI blob.
	Manifest httpx.Limit // The document that describes one version.
	Listing  httpx.Limit // The document that lists all of them.
	Request  httpx.Limit // Any other body.
	Versions int64       // In one package.
	Members  int         // Of one virtual repository.
}

// Options are the parts and settings of a [Registry].
type Options struct {
	Store   *store.Store
	Blobs   blob.Store
	Ledger  *accounting.Ledger
	Usage   *usage.Log
	Log     *slog.Logger
	Formats []Format
	Limits  Limits
	// BaseURL is the public address, without a final slash. Empty means the request's.
	BaseURL    string
	CacheBytes int64
}

// Registry holds every namespace and repository.
type Registry struct {
	// Limits are for the formats to apply to what they read.
	Limits Limits

	store   *store.Store
	blobs   blob.Store
	ledger  *accounting.Ledger
	usage   *usage.Log
	log     *slog.Logger
	baseURL string
	formats []Format
	sites   map[string]*accounting.Site

	epoch        *cache.Epoch
	repositories *cache.Cache[repositoryKey, *repository]

	stamps   *packageStamps
	files    *cache.Cache[entryKey, *File]
	tags     *cache.Cache[entryKey, string]
	listings *cache.Cache[listingKey, *Listing]
	bodies   *cache.Cache[int64, []byte]
}

// New returns a registry.
func New(o Options) *Registry {
	share := func(percent int64) int64 { return o.CacheBytes * percent / 100 }
	reg := &Registry{
		Limits: o.Limits, store: o.Store, blobs: o.Blobs, ledger: o.Ledger, usage: o.Usage, log: o.Log, baseURL: o.BaseURL,
		formats: o.Formats, sites: map[string]*accounting.Site{},
		epoch:  cache.NewEpoch(o.Store.Shared()),
		stamps: newPackageStamps(o.Store),

		repositories: cache.New(share(2), func(repositoryKey, *repository) int { return 512 }),
		tags:         cache.New(share(3), func(key entryKey, version string) int { return key.weight() + len(version) }),
		files:        cache.New(share(20), func(key entryKey, _ *File) int { return 2*key.weight() + 700 }),
		listings:     cache.New(share(45), func(key listingKey, l *Listing) int { return key.weight() + 200 + cap(l.Body) }),
		bodies:       cache.New(share(30), func(_ int64, body []byte) int { return cap(body) }),
	}
	for _, format := range o.Formats {
		reg.sites[format.Name] = o.Ledger.Site()
	}
	return reg
}

// BaseURL returns the server's address as the client of r should use it,
// without a final slash.
func (reg *Registry) BaseURL(r *http.Request) string {
	switch {
	case reg.baseURL != "":
		return reg.baseURL
	case r.TLS != nil, r.Header.Get("X-Forwarded-Proto") == "https":
		return "https://" + r.Host
	default:
		return "http://" + r.Host
	}
}
