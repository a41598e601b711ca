package properties

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/properties/shape"
)

// maxDiffRows is how many differing rows of a table are shown.
const maxDiffRows = 20

// Diffs returns the rows in which two states differ.
func Diffs(shapes *shape.Shapes, expected, actual models.State) (all []models.Diff, inWords string) {
	e, a := shapes.Views(expected, actual)
	tables := shape.Differing(e, a)
	return diffs(tables, e, a), summary(tables, e, a)
}

func diffs(tables []string, expected, actual shape.View) (all []models.Diff) {
	for _, name := range tables {
		all = append(all, diff(name, expected[name], actual[name]))
	}
	return all
}

// diff sets the rows that only one side has beside each other, by key. A starting
// row that only one side changed is thereby shown as the other side still has it.
func diff(name string, expected, actual *shape.Table) models.Diff {
	columns, surplus := cmp.Or(expected, actual).Columns, map[string]int{}
	for sign, table := range map[int]*shape.Table{-1: expected, 1: actual} {
		if table != nil {
			for row, n := range table.Rows {
				surplus[row] += sign * n
			}
		}
	}
	missing, extra := map[string][][]string{}, map[string][][]string{}
	keys := map[string]bool{}
	for _, row := range slices.Sorted(maps.Keys(surplus)) {
		cells := shape.Cells(row)
		for i, cell := range cells {
			if cell == models.Null {
				cells[i] = "NULL"
			}
		}
		side, n, key := extra, surplus[row], keyOf(columns, cells)
		if n < 0 {
			side, n = missing, -n
		}
		for range n {
			side[key], keys[key] = append(side[key], cells), true
		}
	}
	d := models.Diff{Table: name}
	for _, c := range columns {
		d.Columns = append(d.Columns, c.Name)
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		for i := range max(len(missing[key]), len(extra[key])) {
			if len(d.Actual) == maxDiffRows {
				d.More++
				continue
			}
			d.Expected, d.Actual = append(d.Expected, at(missing[key], i)), append(d.Actual, at(extra[key], i))
		}
	}
	return d
}

func at(rows [][]string, i int) []string {
	if i < len(rows) {
		return rows[i]
	}
	return nil
}

func keyOf(columns []models.Column, cells []string) string {
	var key []string
	for i, c := range columns {
		if c.Key {
			key = append(key, cells[i])
		}
	}
	return strings.Join(key, ", ")
}

// listing presents plain rows as a table of a view.
func listing(columns []models.Column, rows []models.Row) *shape.Table {
	state := models.State{Tables: []models.Table{{Columns: columns, Rows: rows}}}
	return shape.New(nil, nil).View(state, nil)[""]
}

// changed names the columns in which the paired rows differ, and counts the rows with no partner.
func changed(d models.Diff) (columns []string, extra, missing int) {
	for i, want := range d.Expected {
		switch got := d.Actual[i]; {
		case want == nil:
			extra++
		case got == nil:
			missing++
		default:
			for j, name := range d.Columns {
				if want[j] != got[j] && !slices.Contains(columns, name) {
					columns = append(columns, name)
				}
			}
		}
	}
	return columns, extra, missing
}

// summary puts the first differences into words.
func summary(tables []string, expected, actual shape.View) string {
	var parts []string
	for _, d := range diffs(tables[:min(len(tables), 3)], expected, actual) {
		unit, prefix := "row", d.Table+"."
		if cmp.Or(expected[d.Table], actual[d.Table]).Effect != nil {
			unit = "call"
		}
		if d.Table == modelTable {
			d.Table, prefix = "the model's query", ""
		}
		switch columns, extra, missing := changed(d); {
		case extra > missing:
			parts = append(parts, fmt.Sprintf("%s has %s too many", d.Table, count(extra-missing, unit)))
		case extra < missing:
			parts = append(parts, fmt.Sprintf("%s lacks %s", d.Table, count(missing-extra, unit)))
		case len(columns) == 0:
			parts = append(parts, fmt.Sprintf("%s has other %ss than it should", d.Table, unit))
		default:
			j := slices.Index(d.Columns, columns[0])
			for i, want := range d.Expected {
				if got := d.Actual[i]; want != nil && got != nil && want[j] != got[j] {
					parts = append(parts, fmt.Sprintf("%s%s is %.80s, not %.80s", prefix, columns[0], got[j], want[j]))
					break
				}
			}
		}
	}
	return strings.Join(parts, "; ")
}

func count(n int, unit string) string {
	if n == 1 {
		return "1 " + unit
	}
	return fmt.Sprintf("%d %ss", n, unit)
}

// aboutDelivery matches the names that people give to records of the delivering itself.
var aboutDelivery = regexp.MustCompile(`(?i)(\b|_)(logs?|attempt|tries|retr|deliver|redeliver|receiv|seen|dup|error|trace|metric|request|hits|worker|lock|lease|heartbeat)`)

// bookkeeping returns the ignore entries that would leave the difference out,
// if it looks like bookkeeping: by its names, or because other tables agree
// while these only have rows to spare, which no race made.
func bookkeeping(tables []string, expected, actual shape.View, raced bool) (entries []string) {
	for _, d := range diffs(tables, expected, actual) {
		columns, extra, missing := changed(d)
		if extra+missing > 0 || len(columns) == 0 {
			if !aboutDelivery.MatchString(d.Table) && (raced || missing > 0 || len(expected) <= len(tables)) {
				return nil
			}
			entries = append(entries, d.Table)
			continue
		}
		for _, name := range columns {
			if entries = append(entries, d.Table+"."+name); !aboutDelivery.MatchString(d.Table + "." + name) {
				return nil
			}
		}
	}
	return entries
}
