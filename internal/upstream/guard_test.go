package upstream

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Check is a pure function, so nothing here is connected to.
func TestGuardAdmitsOnlyPublicAndNamedAddresses(t *testing.T) {
	t.Parallel()
	strict, err := NewGuard(nil)
	require.NoError(t, err)
	for _, private := range []string{
		"127.0.0.1", "127.8.9.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "224.0.0.1",
		"::1", "::", "fe80::1%eth0", "fd00::1", "::ffff:127.0.0.1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::",
	} {
		assert.ErrorContains(t, strict.Check("example.test", netip.MustParseAddr(private)), "--upstream-allow", private)
	}
	for _, open := range []string{"93.184.215.14", "::ffff:93.184.215.14", "2606:2800:21f::1"} {
		assert.NoError(t, strict.Check("example.test", netip.MustParseAddr(open)), open)
	}

	named, err := NewGuard([]string{" Nexus.Corp.Test. ", "10.1.0.0/16", "192.168.1.1", "[::1]", ""})
	require.NoError(t, err)
	for _, c := range []struct {
		host, address string
		allowed       bool
	}{
		{"nexus.corp.test", "172.16.0.1", true},
		{"NEXUS.corp.test.", "172.16.0.1", true},
		{"other.nexus.corp.test", "172.16.0.1", false},
		{"any.test", "10.1.200.1", true},
		{"any.test", "::ffff:10.1.200.1", true},
		{"any.test", "10.2.0.1", false},
		{"any.test", "192.168.1.1", true},
		{"any.test", "192.168.1.2", false},
		{"any.test", "::1", true},
	} {
		assert.Equal(t, c.allowed, named.Check(c.host, netip.MustParseAddr(c.address)) == nil, "%s at %s", c.host, c.address)
	}
}

func TestGuardNamesAnEntryThatItCannotRead(t *testing.T) {
	t.Parallel()
	for _, entry := range []string{"https://nexus.test", "nexus.test:8081", "10.0.0.0/33", "*.test"} {
		_, err := NewGuard([]string{entry})
		assert.ErrorContains(t, err, entry)
	}
}
