package terminal

import (
	"strings"

	"github.com/rivo/uniseg"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/story"
)

// Matrix returns strategies against fault kinds, with a line under each that did not pass.
func Matrix(m story.Matrix, color bool) string {
	p := &printer{color: color}
	names := 0
	for _, line := range m.Lines {
		names = max(names, uniseg.StringWidth(line.Name)+4, uniseg.StringWidth(line.Group)+2)
	}
	// A kind's name takes two lines, split at its hyphen.
	var upper, lower string
	widths := make([]int, len(m.Kinds))
	for i, kind := range m.Kinds {
		top, bottom, split := strings.Cut(string(kind), "-")
		if !split {
			top, bottom = "", top
		}
		widths[i] = max(len(top), len(bottom)) + 1
		upper, lower = upper+pad(top, widths[i]), lower+pad(bottom, widths[i])
	}
	for i, line := range m.Lines {
		if i == 0 || line.Group != m.Lines[i-1].Group {
			p.line(pad("", names+5), p.paint(dim, upper))
			p.line(p.paint(bold, pad(line.Group, names+5)), p.paint(dim, lower))
		}
		var cells strings.Builder
		for j, tally := range line.Tallies {
			s := map[string]style{"✗": red, "✓": green, "·": dim}[tally.Mark()]
			before := (widths[j] - 2) / 2
			cells.WriteString(pad("", before) + p.paint(s, tally.Mark()) + pad("", widths[j]-before-1))
		}
		r := m.Reports[i]
		verdict := map[models.Verdict]string{models.Pass: p.paint(green, "pass"), models.Fail: p.paint(red, "FAIL"), models.Inconclusive: p.paint(yellow, "????")}
		p.line(pad("  "+line.Name, names), verdict[r.Verdict], " ", cells.String())
		if why := r.Why(); r.Verdict == models.Inconclusive {
			p.paragraph(dim, "    └ ", yellow, "inconclusive: "+why)
		} else if why != "" {
			p.paragraph(dim, "    └ ", dim, why)
		}
	}
	p.line()
	p.line(p.paint(dim, story.Legend))
	p.line(m.Totals)
	return p.String()
}
