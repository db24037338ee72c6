package store

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/testenv"
)

func TestBothEnginesAcceptEveryQuery(t *testing.T) {
	t.Parallel()
	var queries []string
	files, _ := filepath.Glob("db/*.sql.go")
	for _, file := range files {
		code, err := os.ReadFile(file)
		require.NoError(t, err)
		queries = append(queries, regexp.MustCompile(named+"[^`]*").FindAllString(string(code), -1)...)
	}
	require.Greater(t, len(queries), 100)

	testenv.Engines(t, func(t *testing.T, url string) {
		pool := open(t, url, t.TempDir()).DB()
		for _, query := range queries {
			if statement, err := pool.PrepareContext(t.Context(), query); assert.NoError(t, err, query) {
				require.NoError(t, statement.Close()) //nolint:sqlclosecheck // It is closed here.
			}
		}
	})
}
