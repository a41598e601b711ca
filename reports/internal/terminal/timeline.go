package terminal

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/story"
	"github.com/redeliver/redeliver/reports/internal/words"
)

const (
	// A longer timeline is cut down to what surrounds its faults and the steps involved.
	maxRows = 48
	// Lanes begin within the first laneRoom columns, at most maxGap apart, or turnGap if the actors take turns.
	laneRoom, maxGap, turnGap = 36, 16, 6

	maxSQL, maxParam, maxResult, maxLogLines = 260, 60, 200, 3
)

// A lanes draws rows, each starting at its lane and running on to the right.
type lanes struct {
	*printer
	story.Timeline
	digits, gap int
}

func (p *printer) timeline(t story.Timeline) {
	l := lanes{p, t, len(strconv.Itoa(len(t.Rows))), turnGap}
	if t.Overlap {
		l.gap = max(min(laneRoom/max(len(t.Lanes)-1, 1), maxGap), 2)
	}
	shown := choose(t.Rows)
	for i := 0; i < len(t.Rows); {
		if shown[i] {
			l.row(t.Rows[i])
			i++
			continue
		}
		from := i
		for i < len(t.Rows) && !shown[i] {
			i++
		}
		gap := "⋮ " + words.Count(i-from, "step") + " not shown"
		if t.Rows[from].Echo && t.Rows[i-1].Echo {
			gap += ": further redeliveries go the same way"
		}
		p.line(strings.Repeat(" ", l.digits+5), p.paint(dim, gap))
	}
}

// choose marks at most maxRows rows: those nearest to a notable one, and no echoes.
func choose(rows []story.Row) []bool {
	shown := make([]bool, len(rows))
	var notable []int
	for i, row := range rows {
		if row.Involved || len(row.Faults) > 0 {
			notable = append(notable, i)
		}
	}
	notable = append(notable[:min(len(notable), maxRows/4)], 0, len(rows)-1)
	for reach, left := 0, min(len(rows), maxRows); left > 0; reach++ {
		for _, at := range notable {
			for _, i := range []int{at - reach, at + reach} {
				if left > 0 && i >= 0 && i < len(rows) && !shown[i] {
					shown[i] = true
					left--
				}
			}
		}
	}
	for i, row := range rows {
		shown[i] = shown[i] && (!row.Echo || row.Involved)
	}
	return shown
}

// edge returns a lane's sign at row n, and on the lines below that row.
func (l lanes) edge(lane, n int) (at, below string) {
	at, below = " ", " "
	for _, b := range l.Bars {
		switch {
		case b.Lane != lane || n < b.From || n > b.To:
		case b.From == b.To:
		case n == b.From && at == " ":
			at, below = "┌", "│"
		case n == b.From:
			at, below = "├", "│"
		case n == b.To && at == " ":
			at = "└"
		case n == b.To:
			at = "├"
		default:
			at, below = "│", "│"
		}
	}
	return at, below
}

// A piece is text in one style.
type piece struct {
	style
	text string
}

func (l lanes) row(row story.Row) {
	var left, leftBelow string
	for lane := range min(row.Lane, laneRoom/l.gap) {
		at, below := l.edge(lane, row.N)
		left, leftBelow = left+pad(at, l.gap), leftBelow+pad(below, l.gap)
	}
	at, below := l.edge(row.Lane, row.N)
	margin := strings.Repeat(" ", l.digits+5)
	head := "  " + l.paint(dim, fmt.Sprintf("  %*d ", l.digits, row.N))
	if row.Involved {
		head = "  " + l.paint(yellow, fmt.Sprintf("» %*d ", l.digits, row.N))
	}
	room := width - len(margin) - uniseg.StringWidth(left) - 2
	if row.Opens && row.Kind != models.Sent {
		l.line(margin, l.paint(dim, left), l.paint(bold, row.Actor))
	}
	if row.Kind == models.Sent {
		head += l.paint(dim, left)
	} else {
		head += l.paint(dim, left+at+" ")
	}
	rest := margin + l.paint(dim, leftBelow+below+" ")
	for _, line := range l.flow(l.pieces(row), room) {
		l.line(head, line)
		head = rest + "  "
	}
	for _, f := range row.Faults {
		l.line(rest, l.paint(red, "✗ "+f.Kind+": "+f.Text))
	}
	if row.Kind == models.Sent {
		return // its log is from before the delivery
	}
	log := strings.Split(row.Log, "\n")
	for _, line := range log[max(len(log)-maxLogLines, 0):] {
		if line = words.Line(line); line != "" {
			l.line(rest, l.paint(dim, words.Clip("log: "+line, room)))
		}
	}
}

func (l lanes) pieces(row story.Row) []piece {
	text := piece{plain, words.Clip(row.Text, maxSQL)}
	switch {
	case row.Involved:
		text.style = yellow
	case row.Kind == models.Answered || row.Kind == models.Waited || row.Kind == models.Died:
		text.style = bold
	}
	all := []piece{text}
	if row.Kind == models.Sent {
		all = []piece{{bold, row.Actor}, {dim, text.text}}
	}
	for _, param := range row.Params[:min(len(row.Params), 8)] {
		all = append(all, piece{cyan, words.Clip(param, maxParam)})
	}
	if len(row.Params) > 8 {
		all = append(all, piece{cyan, "…"})
	}
	if result := "→ " + words.Clip(row.Result, maxResult); row.Result != "" && row.Failed {
		all = append(all, piece{red, result})
	} else if row.Result != "" {
		all = append(all, piece{dim, result})
	}
	if row.Wait != "" {
		all = append(all, piece{yellow, "… " + row.Wait})
	}
	if row.Elsewhere {
		all = append(all, piece{bold, "(another connection)"})
	}
	if row.Committed {
		all = append(all, piece{green, "✓ committed"})
	}
	return all
}

// flow fills lines with pieces, breaking only those that are longer than a line.
func (l lanes) flow(pieces []piece, room int) (lines []string) {
	used := room
	for i, p := range pieces {
		space := "  "
		if i > 0 && pieces[i-1].style == p.style {
			space = " "
		}
		for j, text := range wrap(p.text, room-2) {
			w := uniseg.StringWidth(text)
			if j > 0 || used+len(space)+w > room {
				lines, used = append(lines, l.paint(p.style, defuse(text))), w+2*min(len(lines), 1)
			} else {
				lines[len(lines)-1] += space + l.paint(p.style, text)
				used += len(space) + w
			}
		}
	}
	return lines
}
