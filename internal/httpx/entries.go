package httpx

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/larder-registry/larder/internal/fault"
)

// CheckEntries fails with [fault.TooLarge] if an array or object in a JSON text
// has too many entries. Decoded, tiny ones take a hundred times their bytes.
// Bad syntax is left for the decoder to name.
func CheckEntries(text []byte, most int) error {
	if bytes.Count(text, []byte(",")) < most {
		return nil
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for _, err := decoder.ReadToken(); err == nil; _, err = decoder.ReadToken() {
		kind, entries := decoder.StackIndex(decoder.StackDepth())
		if kind == '{' {
			entries /= 2 // Names count as tokens.
		}
		if entries > int64(most) {
			return fault.TooLarge.Errorf("a list in the document has more than %d entries", most)
		}
	}
	return nil
}
