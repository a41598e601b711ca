package page

import (
	"slices"

	"github.com/redeliver/redeliver/reports/internal/story"
)

// chunkRows is how many rows share a grid. A browser lays out only the grids that are in view.
const chunkRows = 100

// A chunk is some rows, and the parts of bars that lie beside them.
type chunk struct {
	Rows []story.Row
	Bars []bar
}

// A bar runs between two grid lines of its chunk.
type bar struct {
	story.Bar
	Top, Bottom  int
	Starts, Ends bool
}

func chunks(t story.Timeline) (all []chunk) {
	for rows := range slices.Chunk(t.Rows, chunkRows) {
		all = append(all, chunk{Rows: rows})
	}
	for _, b := range t.Bars {
		for i := (b.From - 1) / chunkRows; i <= (b.To-1)/chunkRows; i++ {
			before := i * chunkRows
			all[i].Bars = append(all[i].Bars, bar{
				Bar: b, Top: max(b.From-before, 1), Bottom: min(b.To-before, chunkRows) + 1,
				Starts: b.From > before, Ends: b.To <= before+chunkRows,
			})
		}
	}
	return all
}
