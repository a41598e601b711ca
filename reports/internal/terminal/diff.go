package terminal

import (
	"strings"

	"github.com/rivo/uniseg"

	"github.com/redeliver/redeliver/reports/internal/story"
	"github.com/redeliver/redeliver/reports/internal/words"
)

const maxPairs, maxCell = 12, 60

// diff prints expected rows beside actual ones, or one column a line if they do not fit.
func (p *printer) diff(d story.Diff) {
	pairs := d.Pairs[:min(len(d.Pairs), maxPairs)]
	widths, side := make([]int, len(d.Columns)), 0
	for i, name := range d.Columns {
		widths[i] = uniseg.StringWidth(name)
		for _, pair := range pairs {
			for _, row := range [][]story.Cell{pair.Expected, pair.Actual} {
				if row != nil {
					widths[i] = max(widths[i], uniseg.StringWidth(cellText(row[i])))
				}
			}
		}
		side += widths[i] + 2
	}
	if side = max(side, len("(no such row)  ")); 4+2*side <= width {
		p.beside(d, pairs, widths, side)
	} else {
		p.byColumn(d, pairs)
	}
	if more := d.More + len(d.Pairs) - len(pairs); more > 0 {
		p.line("    ", p.paint(dim, "and "+words.Count(more, "more row")))
	}
}

// cellText brackets a value that differs, for readers without colour.
func cellText(c story.Cell) string {
	if c.Differs {
		return "[" + words.Clip(c.Text, maxCell) + "]"
	}
	return words.Clip(c.Text, maxCell)
}

func (p *printer) beside(d story.Diff, pairs []story.Pair, widths []int, side int) {
	half := func(row []story.Cell, all, differs style) string {
		if row == nil {
			return p.paint(dim, pad("(no such row)", side))
		}
		var b strings.Builder
		used := 0
		for i, c := range row {
			s := all
			if c.Differs {
				s = differs
			}
			b.WriteString(p.paint(s, pad(cellText(c), widths[i]+2)))
			used += widths[i] + 2
		}
		return b.String() + strings.Repeat(" ", side-used)
	}
	var header []story.Cell
	for _, name := range d.Columns {
		header = append(header, story.Cell{Text: name})
	}
	rule := p.paint(dim, "│ ")
	p.line("  ", p.paint(bold, d.Table))
	p.line("  ", rule, p.paint(green, pad("expected", side)), rule, p.paint(red, "actual"))
	p.line("  ", rule, half(header, dim, dim), rule, half(header, dim, dim))
	for _, pair := range pairs {
		p.line("  ", rule, half(pair.Expected, plain, green), rule, half(pair.Actual, plain, red))
	}
}

func (p *printer) byColumn(d story.Diff, pairs []story.Pair) {
	p.line("  ", p.paint(bold, d.Table))
	for _, pair := range pairs {
		label, row, s := "  │ row       ", pair.Actual, plain
		switch {
		case pair.Expected == nil:
			label, s = "  │ extra     ", red
		case pair.Actual == nil:
			label, row, s = "  │ missing   ", pair.Expected, red
		}
		var same []string
		for i, c := range row {
			if !c.Differs {
				same = append(same, d.Columns[i]+"="+cellText(c))
			}
		}
		p.paragraph(s, label, plain, strings.Join(same, "  "))
		for i, c := range row {
			if c.Differs {
				p.line("  │   ", d.Columns[i], ": expected ", p.paint(green, words.Clip(pair.Expected[i].Text, maxCell)),
					", actual ", p.paint(red, words.Clip(c.Text, maxCell)))
			}
		}
	}
}
