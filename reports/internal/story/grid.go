package story

import (
	"slices"
	"strings"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/words"
)

// A Grid shows which kinds of fault were tried on each of some steps or strategies.
// It has a column for each kind that was tried on any.
type Grid struct {
	Kinds []models.FaultKind
	Lines []GridLine
}

// A GridLine is one step or strategy.
type GridLine struct {
	// Group is the part of a strategy's name before the slash, and Name the rest.
	Group, Name string
	Tallies     []Tally
}

// A Tally counts the trials of one cell.
type Tally struct{ Trials, Failed int }

// Mark is the cell's sign, as Legend explains it.
func (t Tally) Mark() string {
	switch {
	case t.Failed > 0:
		return "✗"
	case t.Trials > 0:
		return "✓"
	}
	return "·"
}

// Legend explains the marks.
const Legend = "✓ every trial with it held   ✗ a trial with it failed   · not applicable, or not reached"

// tallies adds up coverage for each of FaultKinds.
func tallies(coverage []models.Coverage) []Tally {
	kinds := models.FaultKinds()
	sums := make([]Tally, len(kinds))
	for _, c := range coverage {
		if i := slices.Index(kinds, c.Fault); i >= 0 {
			sums[i] = Tally{sums[i].Trials + c.Trials, sums[i].Failed + c.Failed}
		}
	}
	return sums
}

// strategies returns a line for each result.
func strategies(results []models.Result) Grid {
	var lines []GridLine
	for _, r := range results {
		group, name, ok := strings.Cut(words.Line(r.Name), "/")
		if !ok {
			group, name = "", group
		}
		lines = append(lines, GridLine{group, name, tallies(r.Coverage)})
	}
	return gridOf(lines)
}

// coverageOf returns a line for each step: whole deliveries first, and the ack last.
func coverageOf(r models.Result) Grid {
	byStep := map[string][]models.Coverage{}
	steps := []string{""}
	for _, c := range r.Coverage {
		if byStep[c.Step] == nil && c.Step != "" && c.Step != models.AtAck && c.Step != models.AfterAck {
			steps = append(steps, c.Step)
		}
		byStep[c.Step] = append(byStep[c.Step], c)
	}
	var lines []GridLine
	for _, step := range append(steps, models.AtAck, models.AfterAck) {
		name := words.Clip(words.Line(step), maxText)
		if step == "" {
			name = "(whole delivery)"
		}
		if byStep[step] != nil {
			lines = append(lines, GridLine{Name: name, Tallies: tallies(byStep[step])})
		}
	}
	return gridOf(lines)
}

// gridOf drops the columns that no line has tried.
func gridOf(lines []GridLine) Grid {
	g := Grid{Kinds: models.FaultKinds(), Lines: lines}
	for i := len(g.Kinds) - 1; i >= 0; i-- {
		if slices.ContainsFunc(lines, func(l GridLine) bool { return l.Tallies[i] != Tally{} }) {
			continue
		}
		g.Kinds = slices.Delete(g.Kinds, i, i+1)
		for j := range lines {
			lines[j].Tallies = slices.Delete(lines[j].Tallies, i, i+1)
		}
	}
	return g
}
