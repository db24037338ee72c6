package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"strings"

	"github.com/pressly/goose/v3"

	"github.com/larder-registry/larder/internal/store/db"
)

// The migrations are written for PostgreSQL, which is how sqlc reads them.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

// migrations returns them in order, each respelled by spelling.
func migrations(spelling *strings.Replacer) ([]*goose.Migration, error) {
	paths, err := fs.Glob(migrationFiles, "migrations/*.sql")
	if err != nil {
		return nil, err
	}
	var steps []*goose.Migration
	for _, path := range paths {
		version, err := goose.NumericComponent(path)
		if err != nil {
			return nil, err
		}
		steps = append(steps, goose.NewGoMigration(version, &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
			script, err := migrationFiles.ReadFile(path)
			if err == nil {
				_, err = tx.ExecContext(ctx, spelling.Replace(string(script)))
			}
			return err
		}}, nil))
	}
	return steps, nil
}

// migrate applies the migrations that pool lacks.
func migrate(ctx context.Context, pool *sql.DB, dialect goose.Dialect, spelling *strings.Replacer) error {
	steps, err := migrations(spelling)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, pool, nil,
		goose.WithGoMigrations(steps...), goose.WithDisableGlobalRegistry(true), goose.WithTableName("schema_migrations"))
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate: %w", err)
	}

	instance, err := db.New(pool).Instance(ctx)
	if err != nil {
		return err
	}
	if known := steps[len(steps)-1].Version; instance.NeedsSchema > known {
		return fmt.Errorf("it needs a larder that knows schema %d, and this one knows %d: upgrade the program", instance.NeedsSchema, known)
	}
	return nil
}
