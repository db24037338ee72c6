package progress

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestALogGetsFewPlainLines(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		bar := Start(&out, "Rows", 2000, Count)
		for range 20 {
			time.Sleep(time.Second)
			bar.Add(100)
		}
		bar.Finish()
		Start(&out, "Blobs", 0, Bytes).Finish()
		assert.Equal(t, "Rows  55%  1,100 of 2,000\nRows 100%  2,000 of 2,000\nBlobs 100%  0 B of 0 B\n", out.String())
	})
}
