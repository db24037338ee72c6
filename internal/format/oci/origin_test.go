package oci

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNamesAtAnUpstream(t *testing.T) {
	t.Parallel()
	const hub = "https://" + dockerHub + "/v2"
	for _, c := range []struct{ address, name, wantRoot, wantName, wantAlias string }{
		{"https://docker.io", "alpine", hub, "library/alpine", "library/alpine"},
		{"https://index.docker.io/v1", "library/alpine", hub, "library/alpine", "alpine"},
		{"https://hub.docker.com/v2", "alpine", hub, "library/alpine", "library/alpine"},
		{"https://docker.io", "acme/app", hub, "acme/app", ""},
		{"https://docker.io", "library/a/b", hub, "library/a/b", ""},
		{"https://docker.io/acme", "app", hub, "acme/app", ""},
		{"https://mirror.gcr.io", "alpine", "https://mirror.gcr.io/v2", "library/alpine", "library/alpine"},
		{"https://r.example", "alpine", "https://r.example/v2", "alpine", ""},
		{"https://r.example/team/sub", "app", "https://r.example/v2", "team/sub/app", ""},
		{"https://r.example/api/docker/v2", "app", "https://r.example/api/docker/v2", "app", ""},
		{"https://r.example/v2/team/v2", "app", "https://r.example/v2", "team/v2/app", ""},
	} {
		address, err := url.Parse(c.address)
		require.NoError(t, err)
		cleanAddress(address)
		root, name := locate(address, c.name)
		assert.Equal(t, c.wantRoot, root.String(), c)
		assert.Equal(t, c.wantName, name, c)
		assert.Equal(t, c.wantAlias, aliasOf(address, c.name), c)
	}
}
