package registry

import (
	"context"
	"errors"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// The kinds of edge. Whatever a live version needs is live as well: this file
// checks that when the version comes, and keeps it so through trash and restore.
const (
	needsEdge    = "needs"
	attachesEdge = "attaches"
)

// ErrUnmet marks the refusal of a version that needs a file which is not there.
var ErrUnmet = errors.New("a needed file is missing")

// Need is a file of the same package without which a version is of no use.
type Need struct {
	Path string
	Size int64
	// Optional files may be absent, and are kept if they are not.
	Optional bool
}

// Need records what a live version needs. It fails with [fault.Invalid], which
// wraps [ErrUnmet] if a file is missing.
func (c *Change) Need(ctx context.Context, versionName string, needs []Need) error {
	sizes, err := c.liveSizes(ctx, needs)
	if err != nil {
		return err
	}
	var targets [][]string
	for _, need := range needs {
		switch size, present := sizes[need.Path]; {
		case present && size != need.Size:
			return fault.Invalid.Errorf("%s is given as %d bytes long, but has %d", need.Path, need.Size, size)
		case present:
			targets = append(targets, []string{need.Path})
		case !need.Optional:
			return fault.Invalid.Because(ErrUnmet, "%s is needed, but %s has no such file in %s; upload it first", need.Path, c.key.name, c.writer.repo.address)
		}
	}
	return c.addEdges(ctx, versionName, needsEdge, targets)
}

func (c *Change) liveSizes(ctx context.Context, needs []Need) (map[string]int64, error) {
	paths := make([][]string, len(needs))
	for i, need := range needs {
		paths[i] = []string{need.Path}
	}
	table, err := db.Table(paths)
	if err != nil {
		return nil, err
	}
	rows, err := c.q.LiveFilesAmong(ctx, db.LiveFilesAmongParams{PackageID: c.row.ID, Paths: table})
	sizes := make(map[string]int64, len(rows))
	for _, row := range rows {
		sizes[row.Path] = row.SizeBytes
	}
	return sizes, err
}

// Attach records that a live version is about another, as a signature is. That
// subject may come later, or never.
func (c *Change) Attach(ctx context.Context, versionName, subject string) error {
	return c.addEdges(ctx, versionName, attachesEdge, [][]string{{subject}})
}

func (c *Change) addEdges(ctx context.Context, versionName, kind string, targets [][]string) error {
	version, err := c.liveVersion(ctx, versionName)
	if err != nil {
		return err
	}
	table, err := db.Table(targets)
	if err != nil {
		return err
	}
	if kind == needsEdge {
		if err := c.q.SettleParts(ctx, db.SettlePartsParams{PackageID: c.row.ID, Paths: table}); err != nil {
			return err
		}
	}
	added, err := c.q.InsertEdges(ctx, db.InsertEdgesParams{VersionID: version.ID, Kind: kind, PackageID: c.row.ID, Targets: table})
	c.changed = c.changed || added > 0
	return err
}

// checkUnneeded fails with [fault.Conflict] while a live version needs this one.
func (c *Change) checkUnneeded(ctx context.Context, version *db.Version) error {
	dependant, err := c.q.LiveDependantOfVersion(ctx, db.Optional(version.ID))
	return c.refuseIfNeeded(version.Name, dependant, err)
}

func (c *Change) refuseIfNeeded(needed, dependant string, lookup error) error {
	switch {
	case store.IsMissing(lookup):
		return nil
	case lookup != nil:
		return lookup
	}
	return fault.Conflict.Errorf("%s cannot be deleted while version %s of %s needs it; delete that first", needed, dependant, c.key.name)
}

// restoreWhole takes a version out of the trash, with all that it needs.
func (c *Change) restoreWhole(ctx context.Context, version *db.Version) error {
	if err := c.restore(ctx, version); err != nil {
		return err
	}
	unmet, err := c.q.UnmetNeeds(ctx, version.ID)
	if err != nil {
		return err
	}
	for _, need := range unmet {
		switch {
		case !need.FileID.Valid:
			err = fault.Conflict.Errorf("version %s of %s cannot be restored, since it needs %s, which is gone", version.Name, c.key.name, need.Target)
		case !need.Version.Valid:
			err = c.q.RestorePart(ctx, need.FileID.Int64)
		default:
			var needed *db.Version
			// Two needs may lead to one version.
			if needed, err = c.findVersion(ctx, need.Version.String); err == nil && needed.DeletedAt != 0 {
				err = c.restoreWhole(ctx, needed)
			}
		}
		if err != nil {
			return err
		}
	}
	return c.restoreAttached(ctx, version)
}

// attachedTo loads the live versions that are attached to a subject.
func attachedTo(ctx context.Context, q *db.Queries, key packageKey, subject string) ([]Version, error) {
	rows, err := q.AttachedVersions(ctx, db.AttachedVersionsParams{RepositoryID: key.repositoryID, Package: key.name, Subject: subject})
	versions := make([]Version, len(rows))
	for i, row := range rows {
		versions[i] = versionOf(row)
	}
	return versions, err
}

// addNeededBytes grows each version, in a list with the newest first, by the size of what it needs.
func (rd *Reader) addNeededBytes(ctx context.Context, packageID int64, versions []db.ListVersionsRow) error {
	if len(versions) == 0 {
		return nil
	}
	rows, err := rd.reg.store.Read.NeededBytes(ctx, db.NeededBytesParams{PackageID: packageID, FirstID: versions[len(versions)-1].ID, LastID: versions[0].ID})
	needed := make(map[int64]int64, len(rows))
	for _, row := range rows {
		needed[row.VersionID] = row.SizeBytes
	}
	for i := range versions {
		versions[i].SizeBytes += needed[versions[i].ID]
	}
	return err
}
