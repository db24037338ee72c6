package app

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/blob/bucket"
	"github.com/larder-registry/larder/internal/datadir"
)

func openStorage(ctx context.Context, address string, dir datadir.Dir) (blob.Store, error) {
	if address == "" {
		return blob.OpenDisk(dir.Path(datadir.Blobs))
	}
	switch location, err := url.Parse(address); {
	case strings.Contains(address, "#"), err == nil && location.Scheme == "file" && strings.Contains(address, "?"):
		return nil, errors.New("--storage-url would end at its # or ?: in a name, write them as %23 and %3F")
	case err == nil && location.Scheme == "file" && location.Host == "" && location.Path != "":
		return blob.OpenDisk(location.Path)
	case err == nil && location.Scheme == "s3":
		blobs, err := bucket.Open(ctx, location)
		if err != nil {
			return nil, fmt.Errorf("--storage-url: %w", err)
		}
		return blobs, nil
	default:
		return nil, errors.New("--storage-url must be s3://bucket/prefix, or file:///folder with three slashes")
	}
}

// readiness follows the database and the blob store. Redis has no say: without
// it, counts go straight to the database.
func (a *App) readiness(blobs blob.Store) func(context.Context) error {
	// Anyone may ask, and S3 bills each request, so a good answer lasts a second.
	var goodUntil atomic.Int64
	began := time.Now()
	return func(ctx context.Context) error {
		if _, err := a.Store.Read.Instance(ctx); err != nil || int64(time.Since(began)) < goodUntil.Load() {
			return err
		}
		err := a.Installation.Reachable(ctx, blobs)
		if err == nil {
			goodUntil.Store(int64(time.Since(began) + time.Second))
		}
		return err
	}
}
