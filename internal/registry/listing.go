package registry

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"sync"

	"github.com/klauspost/compress/gzip"

	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/store/db"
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
	Parts            Parts
	// Series, if set, makes the versions those of one series, with their files.
	Series string
	// Subject, if set, asks for the versions attached to it. Variant must name it too.
	Subject string
	// Render must give the same bytes for the same contents.
	Render func(context.Context, *Contents) ([]byte, error)
}

type listingKey struct {
	entryKey
	baseURL string
	gzip    bool
}

// Listing is a rendered [View]. It is shared between requests, so do not change it.
type Listing struct {
	Body []byte

	entity  entity
	gzipped bool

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

func (p *Package) listing(ctx context.Context, view View, compress bool) (*Listing, error) {
	key := listingKey{entryKey{p.key, view.Variant}, view.BaseURL, compress}
	return p.reg.listings.Get(ctx, key, p.stamp, func(ctx context.Context) (*Listing, error) {
		var contents *Contents
		err := p.reg.store.Snapshot(ctx, func(ctx context.Context, q *db.Queries) (err error) {
			contents, err = gather(ctx, q, p.key, view.Parts)
			if err == nil && view.Series != "" {
				contents.Versions, err = gatherSeries(ctx, q, p.key, view.Series)
			}
			if err == nil && view.Subject != "" {
				contents.Attached, err = attachedTo(ctx, q, p.key, view.Subject)
			}
			return err
		})
		if err != nil {
			return nil, p.orMissing(err, "", "")
		}
		body, err := view.Render(ctx, contents)
		if err != nil {
			return nil, err
		}
		return newListing(view.MediaType, body, compress && len(body) >= minGzipSize)
	})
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
