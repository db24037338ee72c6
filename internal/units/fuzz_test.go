package units_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/units"
)

func FuzzADurationComesBackFromItsText(f *testing.F) {
	for _, seed := range []string{"7d", " 1 H 30m", "1.5w", "106751d23h47m16s854ms775us807ns", "0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var read, again units.Duration
		if read.UnmarshalText([]byte(text)) == nil {
			require.GreaterOrEqual(t, read, units.Duration(0))
			require.NoError(t, again.UnmarshalText([]byte(read.String())))
			require.Equal(t, read, again)
		}
	})
}

func FuzzASizeIsNeverNegativeOrWrapped(f *testing.F) {
	for _, seed := range []string{"5GiB", "20 mb", "1.5k", "8EiB", "9223372036854775807"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var size, tenfold units.Bytes
		if size.UnmarshalText([]byte(text)) != nil {
			return
		}
		require.GreaterOrEqual(t, size, units.Bytes(0))
		if tenfold.UnmarshalText([]byte("1"+strings.TrimSpace(text))) == nil {
			require.Greater(t, tenfold, size)
		}
	})
}
