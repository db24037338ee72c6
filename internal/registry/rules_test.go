package registry

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/larder-registry/larder/internal/pattern"
)

func TestARuleAppliesUnderEitherNameAtTheUpstream(t *testing.T) {
	t.Parallel()
	aliases := map[string]string{"alpine": "library/alpine", "library/alpine": "alpine"}
	format := &Format{Pull: Pull{Alias: func(_ *url.URL, name string) string { return aliases[name] }}}
	remote, hosted := &repository{format: format, kind: Remote}, &repository{format: format, kind: Hosted}
	rules := parseRules(remote, pattern.List{"alpine:3", "library/alpine@edge", "busybox"})
	for name := range aliases {
		assert.Equal(t, rules[:2], remote.rulesAbout(name, rules, nil), name)
		assert.Len(t, hosted.rulesAbout(name, rules, nil), 1, name)
	}
	assert.Empty(t, remote.rulesAbout("acme/alpine", rules, nil))
}
