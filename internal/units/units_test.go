package units_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/units"
)

func TestDurations(t *testing.T) {
	t.Parallel()
	var d units.Duration
	for typed, want := range map[string]string{"90s": "1m30s", " 7D\r\n": "7d", "36h": "1d12h", "1d 30m": "1d30m", "14d": "14d", "0": "0s"} {
		require.NoError(t, d.UnmarshalText([]byte(typed)), typed)
		assert.Equal(t, want, d.String())
	}
	for _, typed := range []string{"", "7", "-1h", "soon", "999999d"} {
		assert.ErrorContains(t, d.UnmarshalText([]byte(typed)), "not a duration", typed)
	}
}

func TestSizes(t *testing.T) {
	t.Parallel()
	var size units.Bytes
	for typed, want := range map[string]units.Bytes{"1024": 1024, " 5gib\r\n": 5 << 30, "20 MB": 20e6, "1.5KiB": 1536} {
		require.NoError(t, size.UnmarshalText([]byte(typed)), typed)
		assert.Equal(t, want, size)
	}
	for _, typed := range []string{"", "-1", "big", "9EiB", "1,5GiB"} {
		assert.ErrorContains(t, size.UnmarshalText([]byte(typed)), "not a size", typed)
	}
}
