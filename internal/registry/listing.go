package registry

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/larder-registry/larder/internal/httpx"
)

// minGzipSize is the size below which compression saves no packet.
const minGzipSize = 1024

var (
	gzipped      = []string{"gzip"}
	listingsVary = []string{"Accept, Accept-Encoding"}
	gzipWriters  = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
)

// View is one way of showing a package as a document.
type View struct {
	// Variant and BaseURL must hold everything that Render depends on besides
	// the package, since its result is cached under them.
	Variant, BaseURL string
	MediaType        string
	Selection
	// Render must give the same bytes for the same contents, and ask for no other listing.
	Render func(context.Context, *Contents) ([]byte, error)
}

type listingKey struct {
	entryKey
	baseURL    string
	gzip       bool
	unfiltered bool
}

// Listing is a rendered [View]. It is shared between requests, so do not change it.
type Listing struct {
	Body []byte

	entity  entity
	gzipped bool
	// expires, if set, is when a version that it withholds comes of age.
	expires time.Time

	hashOnce sync.Once
	digests  Digests
}

// Digests returns all four digests of the body.
func (l *Listing) Digests() Digests {
	l.hashOnce.Do(func() {
		d := newDigester(nil, AllHashes)
		for _, h := range d.hashes {
			h.Write(l.Body)
		}
		l.digests = d.digests()
	})
	return l.digests
}

// Serve answers a GET or HEAD with exactly this rendering.
func (l *Listing) Serve(w http.ResponseWriter, r *http.Request) { l.entity.sendBytes(w, r, l.Body) }

// Listing renders a view, once for each change of the package.
func (p *Package) Listing(ctx context.Context, view View) (*Listing, error) {
	return p.listing(ctx, view, false)
}

// ServeListing answers a GET or HEAD with a view. After an error nothing has been written.
func (p *Package) ServeListing(w http.ResponseWriter, r *http.Request, view View) error {
	listing, err := p.listing(r.Context(), view, httpx.AcceptsGzip(r))
	if err != nil {
		return err
	}
	w.Header()["Vary"] = listingsVary
	if listing.gzipped {
		w.Header()["Content-Encoding"] = gzipped
	}
	listing.entity.sendBytes(w, r, listing.Body)
	return nil
}

func (l *Listing) expired() bool { return !l.expires.IsZero() && !time.Now().Before(l.expires) }

func (p *Package) listing(ctx context.Context, view View, compress bool) (*Listing, error) {
	s, err := p.survey(ctx, view.Selection)
	if err != nil {
		return nil, err
	}
	key := listingKey{entryKey{packageKey{p.repo.id, p.name}, view.Variant}, view.BaseURL, compress, p.unfiltered}
	render := func(ctx context.Context) (*Listing, error) { return p.render(ctx, s, view, compress) }
	listing, err := p.reg.listings.Get(ctx, key, s.stamp, render)
	if err == nil && listing.expired() {
		p.reg.listings.Forget(key, (*Listing).expired)
		listing, err = p.reg.listings.Get(ctx, key, s.stamp, render)
	}
	if view.Tag != "" {
		return listing, p.orMissing(s.orFailure(err), p.name, "tag", view.Tag)
	}
	return listing, p.orMissing(s.orFailure(err), p.name, "version", view.Version)
}

func (p *Package) render(ctx context.Context, s survey, view View, compress bool) (*Listing, error) {
	p.reg.rendering <- struct{}{}
	defer func() { <-p.reg.rendering }()
	contents, expires, err := p.merge(ctx, s, view.Selection)
	if err != nil {
		return nil, err
	}
	body, err := view.Render(ctx, contents)
	if err != nil {
		return nil, err
	}
	listing, err := newListing(view.MediaType, body, compress && len(body) >= minGzipSize)
	if err == nil {
		listing.expires = expires
	}
	return listing, err
}

func newListing(mediaType string, body []byte, compress bool) (*Listing, error) {
	if compress {
		var packed bytes.Buffer
		writer, _ := gzipWriters.Get().(*gzip.Writer)
		defer gzipWriters.Put(writer)
		writer.Reset(&packed)
		_, err := writer.Write(body)
		if err = errors.Join(err, writer.Close()); err != nil {
			return nil, err
		}
		body = packed.Bytes()
	}
	sum := sha256.Sum256(body)
	return &Listing{Body: bytes.Clone(body), gzipped: compress, entity: newEntity(mediaType, hex.EncodeToString(sum[:16]), int64(len(body)))}, nil
}
