// Package paging cuts ordered rows into pages with opaque cursors.
package paging

import (
	"encoding/base64"
	"fmt"
	"iter"

	"github.com/go-json-experiment/json"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/names"
)

// DefaultLimit is the size of a page when the request names none.
const DefaultLimit = 100

const maxLimit = 1000

// Request asks for one page.
type Request struct {
	Limit  int32  `query:"limit" minimum:"1" maximum:"1000" default:"100" doc:"The most items to return."`
	Cursor string `query:"cursor" doc:"The previous page's next."`
}

// Page is one part of a list.
type Page[T any] struct {
	Items []T    `json:"items" nullable:"false"`
	Next  string `json:"next,omitempty" doc:"The cursor of the following page; absent on the last."`
}

// List fills one page. fetch returns up to size rows whose key comes after the
// given one, which is zero at the start. show turns a row into its key and
// item, and may hide it; hidden rows leave no trace in the page or its cursor.
func List[K string | int64, Row, T any](
	req Request,
	fetch func(after K, size int32) ([]Row, error),
	show func(Row) (key K, item T, visible bool),
) (Page[T], error) {
	page := Page[T]{Items: []T{}}
	if req.Limit <= 0 {
		req.Limit = DefaultLimit
	}
	var after, lastShown K
	if req.Cursor != "" {
		text, err := base64.RawURLEncoding.DecodeString(req.Cursor)
		if err != nil || json.Unmarshal(text, &after) != nil || !names.Storable(fmt.Sprint(after)) {
			return page, fault.Invalid.Errorf("the cursor is not one that this list gave")
		}
	}
	for {
		rows, err := fetch(after, req.Limit+1)
		if err != nil {
			return page, err
		}
		for _, row := range rows {
			key, item, visible := show(row)
			after = key
			if !visible {
				continue
			}
			if len(page.Items) == int(req.Limit) {
				page.Next, err = Cursor(lastShown)
				return page, err
			}
			page.Items, lastShown = append(page.Items, item), key
		}
		if len(rows) <= int(req.Limit) {
			return page, nil
		}
	}
}

// Cursor returns the one under which a [List] goes on after a key.
func Cursor[K string | int64](key K) (string, error) {
	text, err := json.Marshal(key)
	return base64.RawURLEncoding.EncodeToString(text), err
}

// Slice cuts one page out of a list that is at hand in full. Its cursor is a position.
func Slice[T any](req Request, all []T) (Page[T], error) {
	return List(req,
		func(after int64, size int32) (positions []int64, _ error) {
			for i := max(after, 0); i < int64(len(all)) && len(positions) < int(size); i++ {
				positions = append(positions, i)
			}
			return positions, nil
		},
		func(i int64) (int64, T, bool) { return i + 1, all[i], true })
}

// All yields every item of a list, and stops after an error.
func All[T any](list func(Request) (Page[T], error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for req := (Request{Limit: maxLimit}); ; {
			page, err := list(req)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if req.Cursor = page.Next; page.Next == "" {
				return
			}
		}
	}
}
