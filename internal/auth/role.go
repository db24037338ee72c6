package auth

import (
	"slices"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/names"
)

// Role is what someone may do in a place. Each role includes those before it.
type Role uint8

// The roles.
const (
	NoRole      Role = iota
	Viewer           // Reads.
	Contributor      // Publishes.
	Manager          // Deletes and configures.
	Admin            // Creates and deletes repositories.
)

var roleNames = []string{"", "viewer", "contributor", "manager", "admin"}

func (r Role) String() string { return roleNames[r] }

// MarshalText writes the role's name.
func (r Role) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads a role's name. It fails with [fault.Invalid].
func (r *Role) UnmarshalText(text []byte) error {
	name := names.Fold(string(text))
	if *r = storedRole(name); r.String() != name {
		return fault.Invalid.Errorf("%.40q is not a role: use viewer, contributor, manager or admin", text)
	}
	return nil
}

// storedRole gives nothing for a role that only a newer version knows.
func storedRole(name string) Role {
	return Role(max(slices.Index(roleNames, name), 0)) //nolint:gosec // An index into roleNames.
}

// Place is where a role applies: one repository, a whole namespace when
// RepositoryID is zero, or everywhere when both are.
type Place struct {
	NamespaceID  int64
	RepositoryID int64
}

func (p Place) contains(other Place) bool {
	return p == Place{} || p == other || p == Place{NamespaceID: other.NamespaceID}
}
