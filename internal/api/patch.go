package api

import (
	"bytes"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"

	"github.com/larder-registry/larder/internal/fault"
)

// patch is a body that is described and validated as a T, and changes only the
// fields of a T that it names.
type patch[T any] struct{ text []byte }

// Schema implements [huma.SchemaProvider].
func (patch[T]) Schema(schemas huma.Registry) *huma.Schema {
	return schemas.Schema(reflect.TypeFor[T](), true, "")
}

// UnmarshalJSON keeps the text for apply.
func (p *patch[T]) UnmarshalJSON(text []byte) error {
	p.text = bytes.Clone(text)
	return nil
}

func (p *patch[T]) apply(target *T) error {
	if err := json.Unmarshal(p.text, target, json.MatchCaseInsensitiveNames(true)); err != nil {
		return fault.Invalid.Errorf("the body cannot be applied: %v", err)
	}
	return nil
}
