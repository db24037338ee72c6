package httpx_test

import (
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/httpx"
)

func widest(value any) (most int) {
	switch value := value.(type) {
	case []any:
		for _, entry := range value {
			most = max(most, len(value), widest(entry))
		}
	case map[string]any:
		for _, entry := range value {
			most = max(most, len(value), widest(entry))
		}
	}
	return most
}

func FuzzEntriesAreCountedAsDecoded(f *testing.F) {
	for _, seed := range []string{`[1,[2,3],{}]`, `{"a":",,,","b":[[],[],[],[]]}`, `{"a":1,"b":2,"c":3,"d":{}}`, `[1,2,`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var value any
		if err := httpx.CheckEntries(text, 3); json.Unmarshal(text, &value) == nil {
			require.Equal(t, widest(value) > 3, err != nil)
		}
	})
}
