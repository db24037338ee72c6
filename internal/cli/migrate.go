package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/larder-registry/larder/internal/app"
	"github.com/larder-registry/larder/internal/datadir"
)

type migrateCommand struct {
	app.Migration `embed:""`
}

func (c *migrateCommand) Run(ctx context.Context, streams Streams) error {
	if err := app.Migrate(ctx, c.Migration, streams.Err); err != nil {
		return err
	}
	dir := datadir.Dir(strings.TrimSpace(c.Data))
	fmt.Fprintf(streams.Out, `The copy is complete and verified, and %s is as it was.

Start each node with the same --database-url and --storage-url, and with the old
server's secret key as LARDER_SECRET_KEY. Unless you chose that key yourself, it is in
%s.

Do not start the old server again: what it takes from now on stays behind.
`, dir, dir.Path(datadir.SecretKey))
	return nil
}
