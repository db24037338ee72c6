package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/larder-registry/larder/internal/backup"
	"github.com/larder-registry/larder/internal/datadir"
	"github.com/larder-registry/larder/internal/units"
)

type backupCommand struct {
	Data string `default:"./larder-data" placeholder:"DIR" help:"The data folder, on which a server may be running."`
	To   string `required:"" placeholder:"DIR" help:"A new folder, or the last backup, to which only the changes are copied."`
}

func (c *backupCommand) Run(ctx context.Context, streams Streams) error {
	report, err := backup.Make(ctx, folderOf(c.Data), folderOf(c.To), streams.Err)
	return reportCopy(streams, report, err)
}

type restoreCommand struct {
	From string `required:"" placeholder:"DIR" help:"A folder that larder backup made."`
	Data string `default:"./larder-data" placeholder:"DIR" help:"The data folder to make."`
}

func (c *restoreCommand) Run(ctx context.Context, streams Streams) error {
	report, err := backup.Restore(ctx, folderOf(c.From), folderOf(c.Data), streams.Err)
	return reportCopy(streams, report, err)
}

func folderOf(typed string) datadir.Dir { return datadir.Dir(strings.TrimSpace(typed)) }

func reportCopy(streams Streams, report backup.Report, err error) error {
	if err != nil {
		return err
	}
	fmt.Fprintf(streams.Out, "Copied the database and %d blobs (%s); %d were there already, and %d are no longer needed.\n",
		report.Copied, units.Bytes(report.CopiedBytes), report.Unchanged, report.Removed)
	if report.LacksSecretKey {
		fmt.Fprintln(streams.Err, "The secret key is not in the folder: keep the value of --secret-key too.")
	}
	for _, damage := range report.Damaged {
		fmt.Fprintln(streams.Err, damage)
	}
	if len(report.Damaged) > 0 {
		return fmt.Errorf("all is copied but %d damaged blobs; larder verify names their files", len(report.Damaged))
	}
	return nil
}
