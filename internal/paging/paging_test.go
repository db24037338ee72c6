package paging_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/paging"
)

func TestPagesHoldEachVisibleRowOnce(t *testing.T) {
	t.Parallel()
	rows := []int64{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}
	list := func(request paging.Request) (paging.Page[int64], error) {
		return paging.List(request,
			func(after int64, size int32) ([]int64, error) {
				return rows[after:min(int(after)+int(size), len(rows))], nil
			},
			func(row int64) (int64, int64, bool) { return row, row, row%3 == 0 })
	}
	for limit := int32(1); limit < 5; limit++ {
		var pages [][]int64
		for request := (paging.Request{Limit: limit}); request.Cursor != "" || pages == nil; {
			page, err := list(request)
			require.NoError(t, err)
			pages, request.Cursor = append(pages, page.Items), page.Next
		}
		assert.Equal(t, slices.Collect(slices.Chunk([]int64{3, 6, 9}, int(limit))), pages)
	}
	_, err := list(paging.Request{Cursor: "made up"})
	assert.ErrorIs(t, err, fault.Invalid)
}
