package terminal

import "github.com/redeliver/redeliver/reports/internal/story"

// plots draws a soak's progress. What the harness itself used is left to the page.
func (p *printer) plots(plots []story.Plot) {
	if len(plots) == 0 {
		return
	}
	p.line()
	p.line("  ", p.paint(bold, "Over time"))
	for _, plot := range plots {
		if plot.Progress {
			p.line("  ", p.paint(cyan, plot.Spark()), "  ", plot.Title, " ", plot.Last)
		}
	}
}
