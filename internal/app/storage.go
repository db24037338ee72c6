package app

import (
	"errors"
	"net/url"

	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/datadir"
)

func openStorage(address string, dir datadir.Dir) (blob.Store, error) {
	if address == "" {
		return blob.OpenDisk(dir.Path(datadir.Blobs))
	}
	location, err := url.Parse(address)
	if err != nil || location.Scheme != "file" || location.Host != "" || location.Path == "" {
		return nil, errors.New("--storage-url must be file:///folder, with three slashes")
	}
	return blob.OpenDisk(location.Path)
}
