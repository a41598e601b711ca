package story

import (
	"strings"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/words"
)

// A Diff is the rows of one table that differ.
type Diff struct {
	Table   string
	Columns []string
	Pairs   []Pair
	// More counts the differing rows that are not shown.
	More int
}

// A Pair is an expected row and the actual one. Either is nil if there is no such row.
type Pair struct{ Expected, Actual []Cell }

// A Cell is one value. Differs is set if the other row of its pair has another.
type Cell struct {
	Text    string
	Differs bool
}

const maxCell = 500

func diffOf(d models.Diff) Diff {
	out := Diff{Table: words.Line(d.Table), More: d.More}
	for _, c := range d.Columns {
		out.Columns = append(out.Columns, words.Line(c))
	}
	for i := range max(len(d.Expected), len(d.Actual)) {
		expected, actual := at(d.Expected, i), at(d.Actual, i)
		if expected == nil && actual == nil {
			continue
		}
		out.Pairs = append(out.Pairs, Pair{cells(expected, actual, len(out.Columns)), cells(actual, expected, len(out.Columns))})
	}
	return out
}

func cells(row, other []string, n int) []Cell {
	if row == nil {
		return nil
	}
	out := make([]Cell, n)
	for i := range out {
		text := words.Value(at(row, i))
		if out[i].Differs = other != nil && at(row, i) != at(other, i); out[i].Differs {
			text = fromDifference(text, words.Value(at(other, i)))
		}
		if text == "" || strings.TrimSpace(text) != text {
			text = "'" + text + "'"
		}
		out[i].Text = words.Clip(text, maxCell)
	}
	return out
}

// fromDifference drops most of a long start that s shares with other, so that clipping keeps what differs.
func fromDifference(s, other string) string {
	const context = 20
	a, b := []rune(s), []rune(other)
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	if same <= 2*context {
		return s
	}
	return "…" + string(a[same-context:])
}

func at[T any](list []T, i int) (item T) {
	if i < len(list) {
		return list[i]
	}
	return item
}
