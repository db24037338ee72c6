package oci

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/upstream"
)

const (
	dockerHub = "registry-1.docker.io"
	// officialPrefix is where Docker Hub keeps the images that people name without a slash.
	officialPrefix = "library/"
)

// cleanAddress takes the names under which people know Docker Hub to its API's.
func cleanAddress(address *url.URL) {
	if slices.Contains([]string{"docker.io", "index.docker.io", "hub.docker.com", "registry.hub.docker.com"}, address.Host) {
		address.Host = dockerHub
		if address.Path == "/v1" { // As Docker's own settings write it.
			address.Path = ""
		}
	}
}

// aliasOf returns an image's other name at an upstream, if it has one.
func aliasOf(address *url.URL, name string) string {
	if _, prefix := splitAddress(address); prefix != "" || address.Host != dockerHub && address.Host != "mirror.gcr.io" {
		return ""
	}
	if short := strings.TrimPrefix(name, officialPrefix); strings.Contains(short, "/") {
		return ""
	} else if short != name {
		return short
	}
	return officialPrefix + name
}

// splitAddress parts an upstream's address at /v2. What follows is a prefix of
// every image's name, and so is the whole path of an address without /v2.
func splitAddress(address *url.URL) (root *url.URL, prefix string) {
	segments := httpx.Segments(address.Path)
	end := slices.Index(segments, "v2")
	root = &url.URL{Scheme: address.Scheme, Host: address.Host, Path: "/" + path.Join(append(slices.Clip(segments[:max(end, 0)]), "v2")...)}
	return root, path.Join(segments[end+1:]...)
}

// locate returns the root of an upstream's API, and an image's full name there.
func locate(address *url.URL, name string) (root *url.URL, fullName string) {
	root, prefix := splitAddress(address)
	if alias := aliasOf(address, name); len(alias) > len(name) {
		name = alias
	}
	return root, path.Join(prefix, name)
}

// below returns a request for a path below an image. Its parts have been checked.
func below(from *upstream.Endpoint, name, suffix, accept string) upstream.Request {
	root, name := locate(from.URL(), name)
	return upstream.Request{Link: root.JoinPath(name, suffix).String(), Accept: accept, Scope: "repository:" + name + ":pull", DeniedMeansAbsent: root.Host == dockerHub}
}
