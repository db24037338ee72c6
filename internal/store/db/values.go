package db

import (
	"database/sql"
	"strconv"

	"github.com/go-json-experiment/json"
)

// Optional turns an id into a value for a nullable foreign key, where zero is NULL.
func Optional(id int64) sql.NullInt64 {
	return sql.NullInt64{Int64: id, Valid: id != 0}
}

// Table encodes rows as one parameter, which a query opens with json_each and
// reads with "value ->> column". An object of arrays is the only shape for
// which those mean the same on both engines.
func Table[T int64 | string](rows [][]T) (string, error) {
	object := make(map[string][]T, len(rows))
	for i, row := range rows {
		object[strconv.Itoa(i)] = row
	}
	text, err := json.Marshal(object)
	return string(text), err
}

// Maybe turns a flag that may be unset into a nullable parameter.
func Maybe(flag *bool) sql.NullBool {
	return sql.NullBool{Bool: flag != nil && *flag, Valid: flag != nil}
}

// Column is [Table] for rows of one value.
func Column[T int64 | string](values []T) string {
	rows := make([][]T, len(values))
	for i := range values {
		rows[i] = values[i : i+1]
	}
	text, _ := Table(rows) // Only invalid UTF-8 fails, and the empty text then fails the query.
	return text
}
