package web

import (
	"time"

	"github.com/larder-registry/larder/internal/registry"
)

// chart is downloads by day as bars. It is laid out in percent, so it fills any width.
type chart struct {
	Bars []bar
	// Top is the value at the upper edge, and Half that in the middle.
	Total, Top, Half    int64
	First, Middle, Last string
	// Slot is the width of one day, and Width that of its bar.
	Slot, Width string
	// Export is the address of the figures, and Of says whose they are, where that is not plain.
	Export, Of string
}

type bar struct {
	Day       string
	Downloads int64
	// Left is the edge of the day's slot, and X that of its bar.
	Left, X, Y, Height string
}

// A bar takes this much of its slot, and the lowest this much of the height.
const barPercent, lowestBarPercent = 72, 2

func newChart(days []registry.DailyDownloads, export string) chart {
	n := int64(len(days))
	c := chart{Export: export, Slot: share(1, n), Width: share(barPercent, 100*n)}
	var highest int64
	for _, day := range days {
		c.Total, highest = c.Total+day.Downloads, max(highest, day.Downloads)
	}
	c.Half = roundUp((highest + 1) / 2)
	c.Top = 2 * c.Half
	for i, day := range days {
		date, _ := time.Parse(time.DateOnly, day.Date) // The core wrote it.
		height := max(100*day.Downloads, lowestBarPercent*c.Top)
		c.Bars = append(c.Bars, bar{
			Day: date.Format("2 Jan 2006"), Downloads: day.Downloads,
			Left: share(int64(i), n), X: share(100*int64(i)+(100-barPercent)/2, 100*n), Y: share(100*c.Top-height, 100*c.Top), Height: share(height, 100*c.Top),
		})
	}
	c.First, c.Middle, c.Last = c.Bars[0].Day, c.Bars[n/2].Day, "Today"
	return c
}

// roundUp returns the next number that looks tidy on an axis.
func roundUp(n int64) int64 {
	for scale := int64(1); ; scale *= 10 {
		for _, step := range []int64{1, 2, 3, 4, 5, 6, 8} {
			if step*scale >= n {
				return step * scale
			}
		}
	}
}
