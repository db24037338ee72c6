package npm

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// lenient admits the halves of surrogate pairs that JSON.stringify writes.
var lenient = jsontext.AllowInvalidUTF8(true)

var repeatedNames = jsontext.AllowDuplicateNames(true)

// A packument parses several objects for each of its versions.
var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

const usualMembers = 12

// maxMembers keeps tiny members from taking many times the memory of their text.
const maxMembers = 500_000

var (
	errNotObject = errors.New("a JSON object is expected")
	errTooWide   = fmt.Errorf("an object has more than %d members", maxMembers)
)

// object is a JSON object whose values stay as they were written, in their
// order. A struct would drop or refuse the odd shapes that real manifests have.
type object []member

type member struct {
	name  string
	value jsontext.Value
}

// parseObject returns an object that shares raw's memory. An absent value is empty.
func parseObject(raw jsontext.Value) (object, error) {
	if len(raw) == 0 {
		return nil, nil
	}
	o := make(object, 0, usualMembers)
	decoder, _ := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(decoder)
	decoder.Reset(bytes.NewBuffer(raw), lenient, repeatedNames)
	err := eachMember(decoder, func(name string) error {
		if len(o) == maxMembers {
			return errTooWide
		}
		value, err := decoder.ReadValue()
		end := int(decoder.InputOffset())
		o = append(o, member{name, raw[end-len(value) : end : end]})
		return err
	})
	return o, err
}

// eachMember walks the object that comes next. visit must read each value.
func eachMember(decoder *jsontext.Decoder, visit func(name string) error) error {
	opening, err := decoder.ReadToken()
	if err != nil {
		return err
	}
	if opening.Kind() != '{' {
		return errNotObject
	}
	for {
		token, err := decoder.ReadToken()
		if err != nil || token.Kind() == '}' {
			return err
		}
		if err := visit(token.String()); err != nil {
			return err
		}
	}
}

func (o object) index(name string) int {
	return slices.IndexFunc(o, func(m member) bool { return m.name == name })
}

// get returns a member's value, or nil.
func (o object) get(name string) jsontext.Value {
	if i := o.index(name); i >= 0 {
		return o[i].value
	}
	return nil
}

// text returns a member that is a string, and "" for any other.
func (o object) text(name string) string { return textOf(o.get(name)) }

// child returns a member that is an object, and an empty one for any other.
func (o object) child(name string) object {
	child, _ := parseObject(o.get(name))
	return child
}

func (o *object) set(name string, value jsontext.Value) {
	if i := o.index(name); i >= 0 {
		(*o)[i].value = value
	} else {
		o.add(name, value)
	}
}

// add appends a member that is known to be new.
func (o *object) add(name string, value jsontext.Value) { *o = append(*o, member{name, value}) }

func (o *object) remove(names ...string) {
	*o = slices.DeleteFunc(*o, func(m member) bool { return slices.Contains(names, m.name) })
}

func (o object) encode() jsontext.Value {
	size := 2
	for _, m := range o {
		size += len(m.name) + len(m.value) + 4
	}
	out := append(make([]byte, 0, size), '{')
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out, _ = jsontext.AppendQuote(out, m.name) // Invalid UTF-8 is replaced.
		out = append(append(out, ':'), m.value...)
	}
	return append(out, '}')
}

func quote(text string) jsontext.Value {
	quoted, _ := jsontext.AppendQuote(nil, text) // Invalid UTF-8 is replaced.
	return quoted
}

func textOf(value jsontext.Value) (text string) {
	if value.Kind() == '"' {
		_ = json.Unmarshal(value, &text, lenient) // The decoder has checked it.
	}
	return text
}
