package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/larder-registry/larder/internal/datadir"
	"github.com/larder-registry/larder/internal/migrate"
	"github.com/larder-registry/larder/internal/store"
)

// Migration is the settings of `larder migrate`.
type Migration struct {
	Data           string `default:"./larder-data" placeholder:"DIR" help:"Data folder to copy. Its server must be stopped."`
	DatabaseURL    string `required:"" placeholder:"URL" help:"postgres://… of an empty database."`
	StorageURL     string `required:"" placeholder:"URL" help:"s3://bucket/prefix?endpoint=URL&region=R or file:///folder, with nothing in it."`
	FromStorageURL string `placeholder:"URL" help:"Where the blobs are now, if not in the data folder. The same as --storage-url leaves them there."`
}

// Migrate copies an installation from its data folder, and reports progress to out.
func Migrate(ctx context.Context, c Migration, out io.Writer) (err error) {
	for _, text := range []*string{&c.Data, &c.DatabaseURL, &c.StorageURL, &c.FromStorageURL} {
		*text = strings.TrimSpace(*text)
	}
	if !isPostgres(c.DatabaseURL) || c.StorageURL == "" {
		return errors.New("--database-url must begin with postgres://, and --storage-url with s3:// or file://")
	}
	if _, err := os.Stat(filepath.Join(c.Data, store.SQLiteFile)); err != nil {
		return fmt.Errorf("--data names no installation on SQLite: %w", err)
	}
	dir := datadir.Dir(c.Data)
	unlock, err := dir.Lock()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unlock()) }()

	m := migrate.Migration{Progress: out}
	if m.OldRows, err = store.OpenSource(ctx, c.Data); err != nil {
		return err
	}
	defer m.OldRows.Close()
	if m.OldBlobs, err = openStorage(ctx, c.FromStorageURL, dir); err != nil {
		return err
	}
	if m.NewBlobs = m.OldBlobs; c.StorageURL != c.FromStorageURL {
		if m.NewBlobs, err = openStorage(ctx, c.StorageURL, dir); err != nil {
			return err
		}
	}
	if m.NewRows, err = store.OpenTarget(ctx, c.DatabaseURL); err != nil {
		return err
	}
	defer m.NewRows.Close()
	return m.Run(ctx)
}
