package store

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/testenv"
)

// The test reads PostgreSQL's catalogue, and the copy SQLite's, so a table or a
// type that a new migration brings is tried here without an edit.
func TestEveryTableAndColumnIsCopied(t *testing.T) {
	t.Parallel()
	ctx, folder, url := t.Context(), t.TempDir(), testenv.Postgres(t)
	target, err := OpenTarget(ctx, url)
	require.NoError(t, err)
	defer target.Close()
	pg := testenv.SQL(t, url)
	rows, _ := pg.Query(ctx, `SELECT table_name::text, array_agg(column_name::text), array_agg(data_type::text) FROM information_schema.columns
		WHERE table_schema = 'public' AND table_name <> 'schema_migrations' GROUP BY 1`)
	tables, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct {
		Name           string
		Columns, Types []string
	}])
	require.NoError(t, err)

	// With the same values in every table, each foreign key finds its row.
	samples := map[string]string{"bigint": "1", "text": "'é'", "boolean": "TRUE", "bytea": "x''"}
	old, err := Open(ctx, "", folder)
	require.NoError(t, err)
	script := "BEGIN; PRAGMA defer_foreign_keys = 1;"
	for _, table := range tables {
		var values []string
		for _, kind := range table.Types {
			require.Contains(t, samples, kind, "a type in table %s", table.Name)
			values = append(values, samples[kind])
		}
		script += fmt.Sprintf(`DELETE FROM %[1]s; INSERT INTO %[1]s ("%s") VALUES (%s);`,
			table.Name, strings.Join(table.Columns, `", "`), strings.Join(values, ", "))
	}
	_, err = old.DB().ExecContext(ctx, script+"COMMIT")
	require.NoError(t, err)
	require.NoError(t, old.Close())

	source, err := OpenSource(ctx, folder)
	require.NoError(t, err)
	defer source.Close()
	assert.ErrorIs(t, target.Compare(ctx, source, func() {}), ErrDiffers)
	var copied int64
	require.NoError(t, target.Fill(ctx, source, func() { copied++ }))
	assert.EqualValues(t, len(tables), copied)
	assert.Equal(t, copied, source.Rows)
	for _, table := range tables {
		var filled int
		query := fmt.Sprintf(`SELECT COUNT(*) FROM %s t WHERE t IS NOT NULL`, table.Name)
		require.NoError(t, pg.QueryRow(ctx, query).Scan(&filled))
		assert.Equal(t, 1, filled, "rows without a NULL in %s", table.Name)
	}
	require.NoError(t, target.Compare(ctx, source, func() {}))
	assert.ErrorContains(t, target.Fill(ctx, source, func() {}), "a server has started")

	_, err = pg.Exec(ctx, "UPDATE tokens SET hash = 'x'")
	require.NoError(t, err)
	assert.ErrorContains(t, target.Compare(ctx, source, func() {}), "table tokens: its rows differ")
}

func TestTablesAreOrderedByTheirForeignKeys(t *testing.T) {
	t.Parallel()
	tables := []table{{name: "a", parents: []string{"c"}}, {name: "b"}, {name: "c", parents: []string{"b"}}}
	ordered, err := parentsFirst(slices.Clone(tables))
	require.NoError(t, err)
	assert.Equal(t, []table{tables[1], tables[2], tables[0]}, ordered)

	tables[1].parents = []string{"a"}
	_, err = parentsFirst(tables)
	assert.ErrorContains(t, err, "circle")
}
