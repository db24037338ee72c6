// Package installation ties a database, a blob store and a secret key
// together, so that no node runs with parts that belong to different ones.
//
// The database holds the installation's id, and the store an empty object that
// is named after it.
package installation

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

const markers = "installation/"

// ID names an installation for life, through backups and migrations.
type ID int64

// Marker returns the key of the object that says whose a store is.
func (id ID) Marker() string { return markers + strconv.FormatInt(int64(id), 10) }

// Join returns the database's installation, and fails unless blobs is its
// store. A new database takes an empty store for its own.
func Join(ctx context.Context, database *store.Store, blobs blob.Store) (ID, error) {
	var id ID
	err := database.Write(ctx, func(ctx context.Context, q *db.Queries) error {
		named, err := q.NameInstallation(ctx, database.NewID())
		id = ID(named)
		return err
	})
	if err != nil {
		return 0, err
	}
	// The id is committed before a marker names it. The row stays locked while
	// the marker is written, so of two first nodes the second finds a store chosen.
	var chosenNow bool
	err = database.Write(ctx, func(ctx context.Context, q *db.Queries) error {
		chosen, err := q.ChooseStorage(ctx)
		if chosenNow = chosen == 1; err != nil || !chosenNow {
			return err
		}
		return id.Claim(ctx, blobs)
	})
	if err != nil || chosenNow {
		return id, err
	}
	return id, id.Owns(ctx, blobs)
}

// Claim marks an empty store as the installation's. It accepts one that is so already.
func (id ID) Claim(ctx context.Context, blobs blob.Store) error {
	if marked, err := id.marked(ctx, blobs); err != nil || marked {
		return err
	}
	for object, err := range blobs.List(ctx, "2", "") {
		if err != nil {
			return err
		}
		if _, isBlob := blob.MadeAt(object.Key); isBlob {
			return fmt.Errorf("the blob store holds blobs, such as %s, that this database does not know: "+
				"check --database-url, or give --storage-url an empty folder or prefix", object.Key)
		}
	}
	if err := blobs.Put(ctx, id.Marker(), strings.NewReader("")); err != nil {
		return fmt.Errorf("write to the blob store: %w", err)
	}
	// Another database may have found the store empty at the same moment.
	if _, err := id.marked(ctx, blobs); err != nil {
		return errors.Join(err, blobs.Delete(ctx, id.Marker()))
	}
	return nil
}

// Owns fails unless the store has the installation's marker, and no other.
func (id ID) Owns(ctx context.Context, blobs blob.Store) error {
	marked, err := id.marked(ctx, blobs)
	if err == nil && !marked {
		return fmt.Errorf("the blob store is not the one that this database uses: every node needs the same --storage-url. "+
			"If the blobs have moved here, or are lost, create the empty object %s in it", id.Marker())
	}
	return err
}

func (id ID) marked(ctx context.Context, blobs blob.Store) (marked bool, _ error) {
	for object, err := range blobs.List(ctx, markers, "") {
		if err != nil {
			return false, fmt.Errorf("read the blob store: %w", err)
		}
		owner, err := strconv.ParseInt(strings.TrimPrefix(object.Key, markers), 10, 64)
		if err != nil {
			continue // A file manager's dropping.
		}
		if ID(owner) != id {
			return false, fmt.Errorf("the blob store belongs to another database, that of installation %d, and this is %d: "+
				"check --database-url and --storage-url", owner, id)
		}
		marked = true
	}
	return marked, nil
}

// Reachable fails while the store does not answer, or has lost its marker, as
// a folder does when its volume is not mounted.
func (id ID) Reachable(ctx context.Context, blobs blob.Store) error {
	marker, _, err := blobs.Probe(ctx, id.Marker())
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the blob store has lost its marker %s", id.Marker())
	}
	if err != nil {
		return err
	}
	return marker.Close()
}
