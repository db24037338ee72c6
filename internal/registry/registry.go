// Package registry is the core that every format stands on: permission,
// lookup, serving, counting and publishing, each written once.
//
// [Registry.Open] is the gate. It returns a [Reader], which is the only way to
// a repository's content and to a [Writer], so no route can skip a check.
package registry

import (
	"log/slog"
	"net/http"
	"runtime"
	"time"

	"github.com/larder-registry/larder/internal/accounting"
	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/cache"
	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/upstream"
	"github.com/larder-registry/larder/internal/usage"
)

// Limits bound what clients may send, and how long what they leave is kept.
type Limits struct {
	File     httpx.Limit // An npm tarball or a Maven file.
	Blob     httpx.Limit // An OCI blob.
	Manifest httpx.Limit // The document that describes one version.
	Listing  httpx.Limit // The document that lists all of them.
	Request  httpx.Limit // Any other body.
	Versions int64       // In one package.
	Members  int         // Of one virtual repository.

	TrashRetention time.Duration
	Grace          time.Duration // Of unreferenced bytes and idle uploads.
}

// Options are the parts and settings of a [Registry].
type Options struct {
	Store     *store.Store
	Blobs     blob.Store
	Ledger    *accounting.Ledger
	Usage     *usage.Log
	Log       *slog.Logger
	Upstreams *upstream.Client
	Formats   []Format
	Limits    Limits
	// BaseURL is the public address, without a final slash. Empty means the request's.
	BaseURL    string
	CacheBytes int64
	// Redirect sends clients to signed addresses in the store for payloads.
	Redirect bool
	// CredentialKey is 32 bytes, and encrypts the upstreams' credentials.
	CredentialKey []byte
	// SpoolFolder holds files while they are on their way to a store that is not a disk.
	SpoolFolder string
}

// Registry holds every namespace and repository.
type Registry struct {
	// Limits are for the formats to apply to what they read.
	Limits Limits

	store    *store.Store
	blobs    blob.Store
	ledger   *accounting.Ledger
	usage    *usage.Log
	log      *slog.Logger
	baseURL  string
	redirect bool
	formats  []Format
	sites    map[string]*accounting.Site

	epoch        *cache.Epoch
	repositories *cache.Cache[repositoryKey, *repository]
	quotas       *cache.Cache[int64, int64]

	stamps   *packageStamps
	files    *cache.Cache[entryKey, *File]
	holds    *cache.Cache[packageKey, bool]
	aliases  *cache.Cache[entryKey, []string]
	listings *cache.Cache[listingKey, *Listing]
	bodies   *cache.Cache[int64, []byte]
	handOffs *cache.Cache[handOffKey, string]
	lexicon  lexicon
	// rendering bounds the listings that are being built, each at a few times its size.
	rendering chan struct{}

	upstreams   *upstream.Client
	vault       vault
	spoolFolder string
	endpoints   endpoints
	background  *background
	refreshes   flights[*answer]
	fills       flights[*arrival]
	answers     *cache.Cache[entryKey, *answer]
	keptMisses  *cache.Cache[entryKey, struct{}]
	documents   *cache.Cache[entryKey, *answer]
	parses      *cache.Cache[entryKey, *Contents]
}

// New returns a registry. Close it after use.
func New(o Options) (*Registry, error) {
	share := func(percent int64) int64 { return o.CacheBytes * percent / 100 }
	// A huge listing is kept although it passes its share, or each file of it would parse it again.
	heaviestParse := int(share(8))
	reg := &Registry{
		Limits: o.Limits, store: o.Store, blobs: o.Blobs, ledger: o.Ledger, usage: o.Usage, log: o.Log, baseURL: o.BaseURL,
		redirect: o.Redirect, formats: o.Formats, sites: map[string]*accounting.Site{},
		epoch:  cache.NewEpoch(o.Store.Shared()),
		stamps: newPackageStamps(o.Store), rendering: make(chan struct{}, max(8, runtime.GOMAXPROCS(0))),

		upstreams: o.Upstreams, spoolFolder: o.SpoolFolder, background: newBackground(),
		endpoints: endpoints{byRepo: map[int64]revisedEndpoint{}},

		repositories: cache.New(share(2), func(_ repositoryKey, repo *repository) int { return repo.weight() }),
		quotas:       cache.New(share(1), func(int64, int64) int { return 0 }),
		holds:        cache.New(share(2), func(key packageKey, _ bool) int { return len(key.name) }),
		aliases:      cache.New(share(1), func(key entryKey, tags []string) int { return key.weight() + 40*len(tags) }),
		files:        cache.New(share(12), func(key entryKey, _ *File) int { return 2*key.weight() + 800 }),
		listings:     cache.New(share(29), func(key listingKey, l *Listing) int { return key.weight() + 300 + cap(l.Body) }),
		bodies:       cache.New(share(25), func(_ int64, body []byte) int { return cap(body) }),
		handOffs:     cache.New(share(1), func(key handOffKey, address string) int { return len(key.filename) + len(address) }),
		documents:    cache.New(share(3), weighAnswer),
		parses:       cache.New(share(20), func(_ entryKey, contents *Contents) int { return min(contents.weight(), heaviestParse) }),
		answers:      cache.New(share(4), weighAnswer),
		keptMisses:   cache.New(share(1), func(key entryKey, _ struct{}) int { return key.weight() }),
	}
	for _, format := range o.Formats {
		reg.sites[format.Name] = o.Ledger.Site()
	}
	var err error
	reg.vault, err = newVault(o.CredentialKey)
	return reg, err
}

// Close abandons the fetches that no client waits for any more.
func (reg *Registry) Close() error {
	reg.background.close()
	return nil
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
