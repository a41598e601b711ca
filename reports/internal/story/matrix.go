package story

import (
	"fmt"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/words"
)

// A Matrix is many results side by side. Grid.Lines[i] is about Reports[i].
type Matrix struct {
	Grid
	Reports []Report
	// Totals counts the verdicts and the trials.
	Totals string
}

// MatrixOf tells each of the results. command is as for Tell.
func MatrixOf(results []models.Result, command func(models.Violation) string) Matrix {
	m := Matrix{Grid: strategies(results)}
	verdicts, trials := map[models.Verdict]int{}, 0
	for _, r := range results {
		m.Reports = append(m.Reports, Tell(r, command))
		verdicts[r.Verdict]++
		trials += r.Trials
	}
	m.Totals = fmt.Sprintf("%s in %s: %d pass, %d fail", words.Count(len(results), "strategy"), words.Count(trials, "trial"),
		verdicts[models.Pass], verdicts[models.Fail])
	if n := verdicts[models.Inconclusive]; n > 0 {
		m.Totals += fmt.Sprintf(", %d inconclusive", n)
	}
	return m
}

// Why says in one line why the report is not a pass, or returns "".
func (r Report) Why() string {
	switch {
	case r.Verdict == models.Pass:
		return ""
	case r.Verdict == models.Fail && len(r.Stories) > 0:
		return r.Stories[0].Line
	}
	return words.Clip(words.Line(r.Headline), 200)
}
