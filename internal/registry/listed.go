package registry

import (
	"context"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/store/db"
)

// listedOverhead allows for what a listing puts around a version or a tag.
const listedOverhead = 256

// checkListingSize keeps a hosted package small enough to be listed in memory.
// The trash counts, so that a restore is never refused.
func (c *Change) checkListingSize(ctx context.Context) (err error) {
	limit := c.writer.reg.Limits.Listing
	c.row.ListedBytes += int64(c.listed)
	if c.listed == 0 || c.writer.repo.kind != Hosted || c.growth.Artifacts < 0 || c.row.ListedBytes <= int64(limit.Bytes) {
		return nil
	}
	c.row.ListedBytes, err = c.q.ListedBytes(ctx, db.ListedBytesParams{PackageID: c.row.ID, Overhead: listedOverhead})
	if err == nil && c.row.ListedBytes > int64(limit.Bytes) {
		return fault.TooLarge.Errorf("the versions and tags of %s would pass the limit of %s (%s); delete some, and empty the trash", c.key.name, limit.Bytes, limit.Setting)
	}
	return err
}
