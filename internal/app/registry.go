package app

import (
	"errors"
	"os"
	"time"

	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/datadir"
	"github.com/larder-registry/larder/internal/installation"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/upstream"
)

// Go's heap grows to twice what is live before it is collected.
const heapPerLiveByte = 2

func (a *App) openRegistry(dir datadir.Dir, blobs blob.Store, secret installation.SecretKey) (*registry.Registry, error) {
	c := &a.config
	upstreams, err := upstream.NewClient(upstream.Options{
		Allow: c.UpstreamAllow, CAFile: c.UpstreamCA, Patience: time.Duration(c.UpstreamTimeout), DocumentLimit: c.limits().Listing,
	})
	if err != nil {
		return nil, err
	}
	a.closers = append(a.closers, upstreams.Close)
	if err := errors.Join(dir.Remove(datadir.Spool), os.Mkdir(dir.Path(datadir.Spool), 0o700)); err != nil {
		return nil, err
	}
	reg, err := registry.New(registry.Options{
		Store: a.Store, Blobs: blobs, Ledger: a.ledger, Usage: a.usage, Upstreams: upstreams, Log: a.log, Formats: formats,
		Limits: c.limits(), BaseURL: c.BaseURL, CacheBytes: int64(c.CacheSize) / heapPerLiveByte, Redirect: c.Delivery == redirect,
		CredentialKey: secret.Derive("upstream credentials"), SpoolFolder: dir.Path(datadir.Spool),
	})
	if err == nil {
		a.closers = append(a.closers, reg.Close)
	}
	return reg, err
}
