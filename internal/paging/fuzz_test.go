package paging_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/names"
	"github.com/larder-registry/larder/internal/paging"
)

func FuzzACursorIsRefusedOrFitForAQuery(f *testing.F) {
	for _, seed := range []string{"Mg", "LTE", "ImEi", "Ilx1MDAwMCI", "OTIyMzM3MjAzNjg1NDc3NTgwNw", "="} {
		f.Add(seed, int32(2))
	}
	f.Fuzz(func(t *testing.T, cursor string, limit int32) {
		request, all := paging.Request{Cursor: cursor, Limit: limit % 1000}, []int{0, 1, 2, 3, 4}
		if page, err := paging.Slice(request, all); err != nil {
			require.ErrorIs(t, err, fault.Invalid)
		} else if len(page.Items) > 0 {
			require.Equal(t, all[page.Items[0]:][:len(page.Items)], page.Items)
		}
		_, _ = paging.List(request,
			func(after string, _ int32) ([]int, error) {
				require.True(t, names.Storable(after))
				return nil, nil
			},
			func(int) (string, int, bool) { return "", 0, true })
	})
}
