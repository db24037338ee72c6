package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Source is the SQLite database of a stopped server, opened to be copied. It
// is read by its own catalogue, so a new table needs no change here.
type Source struct {
	// Installation is the id in its instance row.
	Installation int64
	// Rows is how many there are in all its tables.
	Rows int64

	pool   *sql.DB
	tables []table // Each comes after those that it refers to.
}

type table struct {
	name    string
	columns []string
	// flags says which columns are BOOLEAN, which SQLite keeps as numbers.
	flags   []bool
	parents []string
}

func (t table) selectAll() string {
	quoted := make([]string, len(t.columns))
	for i, column := range t.columns {
		quoted[i] = pgx.Identifier{column}.Sanitize()
	}
	return "SELECT " + strings.Join(quoted, ", ") + " FROM " + t.quoted()
}

func (t table) quoted() string { return pgx.Identifier{t.name}.Sanitize() }

// OpenSource opens the database in folder without changing it. The caller must
// keep servers out of the folder.
func OpenSource(ctx context.Context, folder string) (*Source, error) {
	// Even a reader leaves a log behind, unless it is told that none is needed.
	options := url.Values{"mode": {"ro"}}
	if _, err := os.Stat(filepath.Join(folder, SQLiteFile+"-wal")); errors.Is(err, fs.ErrNotExist) {
		options.Set("immutable", "1")
	}
	pool, err := sqlitePool(folder, 1, options)
	if err != nil {
		return nil, err
	}
	s := &Source{pool: pool}
	if err := s.survey(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("read %s: %w", SQLiteFile, err), pool.Close())
	}
	return s, nil
}

// Close closes the database.
func (s *Source) Close() error { return s.pool.Close() }

func (s *Source) survey(ctx context.Context) error {
	var version int64
	if err := s.pool.QueryRowContext(ctx, "SELECT MAX(version_id) FROM schema_migrations").Scan(&version); err != nil {
		return err
	}
	steps, err := migrations(strings.NewReplacer())
	if err != nil {
		return err
	}
	if known := steps[len(steps)-1].Version; version != known {
		return fmt.Errorf("it has schema %d, and this larder %d: serve the folder once with the newer of the two programs, and migrate with that", version, known)
	}
	if err := s.pool.QueryRowContext(ctx, "SELECT installation_id FROM instance").Scan(&s.Installation); err != nil {
		return err
	}

	// Jobs hold no data, and each engine has its own record of migrations.
	names, err := s.texts(ctx, `SELECT name FROM sqlite_schema WHERE type = 'table'
		AND name NOT GLOB 'sqlite_*' AND name NOT GLOB 'river_*' AND name <> 'schema_migrations' ORDER BY name`)
	if err != nil {
		return err
	}
	tables := make([]table, len(names))
	for i, name := range names {
		if tables[i], err = s.describe(ctx, name); err != nil {
			return err
		}
		var rows int64
		if err := s.pool.QueryRowContext(ctx, "SELECT COUNT(*) FROM "+tables[i].quoted()).Scan(&rows); err != nil {
			return err
		}
		s.Rows += rows
	}
	s.tables, err = parentsFirst(tables)
	return err
}

func (s *Source) describe(ctx context.Context, name string) (table, error) {
	columns, columnsErr := s.texts(ctx, "SELECT name FROM pragma_table_info($1) ORDER BY cid", name)
	flags, flagsErr := s.texts(ctx, "SELECT name FROM pragma_table_info($1) WHERE type = 'BOOLEAN'", name)
	// A row may refer to a later one of its own table: PostgreSQL checks when the COPY ends.
	parents, parentsErr := s.texts(ctx, `SELECT "table" FROM pragma_foreign_key_list($1) WHERE "table" <> $1`, name)
	t := table{name: name, columns: columns, parents: parents}
	for _, column := range columns {
		t.flags = append(t.flags, slices.Contains(flags, column))
	}
	return t, errors.Join(columnsErr, flagsErr, parentsErr)
}

func (s *Source) texts(ctx context.Context, query string, args ...any) (texts []string, _ error) {
	rows, err := s.pool.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var text string
		if err := rows.Scan(&text); err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, rows.Err()
}

func parentsFirst(waiting []table) (ordered []table, _ error) {
	isWaiting := func(name string) bool {
		return slices.ContainsFunc(waiting, func(t table) bool { return t.name == name })
	}
	for len(waiting) > 0 {
		next := slices.IndexFunc(waiting, func(t table) bool { return !slices.ContainsFunc(t.parents, isWaiting) })
		if next < 0 {
			return nil, fmt.Errorf("the foreign keys around table %s form a circle", waiting[0].name)
		}
		ordered = append(ordered, waiting[next])
		waiting = slices.Delete(waiting, next, next+1)
	}
	return ordered, nil
}

// cursor reads a table as the values that PostgreSQL takes and gives back.
// It is a [pgx.CopyFromSource].
type cursor struct {
	*sql.Rows
	table table
	sum   checksum
	onRow func()
}

func (s *Source) read(ctx context.Context, t table, onRow func()) (*cursor, error) {
	rows, err := s.pool.QueryContext(ctx, t.selectAll()) //nolint:rowserrcheck // The caller does.
	return &cursor{Rows: rows, table: t, onRow: onRow}, err
}

func (c *cursor) Values() ([]any, error) {
	values, targets := make([]any, len(c.table.columns)), make([]any, len(c.table.columns))
	for i := range values {
		targets[i] = &values[i]
	}
	if err := c.Scan(targets...); err != nil {
		return nil, err
	}
	for i, value := range values {
		if number, ok := value.(int64); ok && c.table.flags[i] {
			values[i] = number != 0
		} else if bytes, ok := value.([]byte); ok && bytes == nil {
			values[i] = []byte{} // Empty, which pgx would take for NULL.
		}
	}
	c.sum.add(values)
	c.onRow()
	return values, nil
}
