// Package terminal lays a report out as text. Colour only repeats what the
// words and signs already say.
package terminal

import (
	"strings"

	"github.com/rivo/uniseg"

	"github.com/redeliver/redeliver/models"
)

// width is where lines are wrapped.
const width = 110

// A style is the parameter of an SGR escape.
type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "1;31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

type printer struct {
	strings.Builder
	color bool
}

func (p *printer) paint(s style, text string) string {
	if !p.color || s == plain || strings.TrimSpace(text) == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

func (p *printer) line(parts ...string) {
	p.WriteString(strings.TrimRight(strings.Join(parts, ""), " ") + "\n")
}

// paragraph wraps text after a label, and indents further lines as far.
func (p *printer) paragraph(labelStyle style, label string, s style, text string) {
	indent := uniseg.StringWidth(label)
	label = p.paint(labelStyle, label)
	for block := range strings.SplitSeq(text, "\n") {
		for _, line := range wrap(block, width-indent) {
			p.line(label, p.paint(s, defuse(line)))
			label = strings.Repeat(" ", indent)
		}
	}
}

// defuse keeps a CI runner from taking a line of the consumer's for a command of its own.
func defuse(line string) string {
	if trimmed := strings.TrimSpace(line); strings.HasPrefix(trimmed, "::") {
		return "> " + trimmed
	}
	return line
}

func (p *printer) verdict(v models.Verdict) string {
	s := map[models.Verdict]style{models.Pass: "1;32", models.Fail: red, models.Inconclusive: "1;33"}[v]
	return p.paint(s, strings.ToUpper(string(v)))
}

// wrap breaks text at spaces. A word that is longer than a line stays whole, so that it can be copied.
func wrap(text string, limit int) (lines []string) {
	var line strings.Builder
	used := -1
	// A reference to a step stays in one piece. Text that is fit to show holds no NUL.
	for word := range strings.SplitSeq(strings.ReplaceAll(text, "(step ", "(step\x00"), " ") {
		word = strings.ReplaceAll(word, "\x00", " ")
		w := uniseg.StringWidth(word)
		if used > 0 && used+1+w > limit {
			lines, used = append(lines, line.String()), -1
			line.Reset()
		}
		if used >= 0 {
			line.WriteByte(' ')
		}
		line.WriteString(word)
		used += 1 + w
	}
	return append(lines, line.String())
}

func pad(s string, n int) string { return s + strings.Repeat(" ", max(n-uniseg.StringWidth(s), 0)) }
