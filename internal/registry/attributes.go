package registry

import (
	"context"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/names"
	"github.com/larder-registry/larder/internal/store/db"
)

const (
	maxAttributes    = 2000
	maxAttributeSize = 1000
)

// SetAttributes records small facts about the package as a whole, and keeps
// those that it does not name. A package may have attributes and no version.
func (c *Change) SetAttributes(ctx context.Context, attributes map[string]string) error {
	stored, err := attributesOf(ctx, c.q, c.row.ID)
	if err != nil {
		return err
	}
	for name, value := range attributes {
		if old, known := stored[name]; known && old == value {
			continue
		}
		if len(name)+len(value) > maxAttributeSize || !names.Storable(name) || !names.Storable(value) {
			return fault.Invalid.Errorf("the entry %.80q must be text of at most %d bytes", name, maxAttributeSize)
		}
		if stored[name] = value; len(stored) > maxAttributes {
			return fault.TooLarge.Errorf("%s has reached the limit of %d entries", c.key.name, maxAttributes)
		}
		if err := c.q.SetAttribute(ctx, db.SetAttributeParams{PackageID: c.row.ID, Name: name, Value: value}); err != nil {
			return err
		}
		c.changed = true
	}
	return nil
}

func attributesOf(ctx context.Context, q *db.Queries, packageID int64) (map[string]string, error) {
	rows, err := q.Attributes(ctx, packageID)
	attributes := make(map[string]string, len(rows))
	for _, row := range rows {
		attributes[row.Name] = row.Value
	}
	return attributes, err
}
