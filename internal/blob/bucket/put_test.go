package bucket

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPartsStayWithinTheLimitsOfS3(t *testing.T) {
	t.Parallel()
	var total int64
	for earlier := range maxParts {
		size := partSize(earlier)
		assert.True(t, size >= 5<<20 && size <= 5<<30, "part %d has %d bytes", earlier+1, size)
		if total <= 50<<30 {
			assert.Equal(t, usualPartSize, size, "memory does not grow up to the default blob limit")
		}
		total += int64(size)
	}
	assert.EqualValues(t, 546, total>>30)
}
