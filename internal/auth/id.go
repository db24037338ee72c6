package auth

import (
	"strconv"
	"strings"

	"github.com/larder-registry/larder/internal/fault"
)

// ID names a token or a grant. It travels as text, since JavaScript would round it.
type ID int64

func (id ID) String() string { return strconv.FormatInt(int64(id), 10) }

// MarshalText writes the id in decimal.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads an id. It fails with [fault.Invalid].
func (id *ID) UnmarshalText(text []byte) error {
	n, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	if err != nil {
		return fault.Invalid.Errorf("an id is a number, as lists show it") // The text may be a secret, sent by mistake.
	}
	*id = ID(n)
	return nil
}
