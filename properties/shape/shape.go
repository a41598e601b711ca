// Package shape compares states that hold generated values: serial ids, clock
// readings, random tokens. It learns where they stand by comparing clean runs,
// and masks no more than the JSON path or the word that differed. NULL stays
// distinct from a value, a reference follows the row that it points to, and
// every row counts.
package shape

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/redeliver/redeliver/models"
)

// Shapes is what is known about a consumer's generated values. It never
// changes: learning returns a new one.
type Shapes struct {
	sequences []models.Sequence
	ignored   []string
	// varies is false for a column whose values clean runs have agreed on, true
	// for one that holds generated values, and unset for one that was never filled.
	varies map[column]bool
	masks  map[slot]mask
	// constant holds the long tokens that clean runs agreed on, where others were random.
	constant map[string]bool
}

type column struct{ table, name string }

// A slot is one token in the texts of a given length, at a path in a column.
// With no length it is those texts as a whole.
type slot struct {
	column
	path          string
	length, index int
}

// A mask says which tokens of a slot are generated.
type mask struct {
	// any masks every token, and long those too long to be chance.
	any, long bool
	// clock masks times but keeps the hours that they lie ahead, so that a
	// subscription that was extended twice still shows. anyTime does not.
	clock, anyTime bool
	// sequence, from 1, masks the values that it gave, in the run-th digits from the end.
	sequence, run int
}

// longToken is the length from which two random tokens are not equal by chance.
const longToken = 8

// New returns shapes that mask nothing yet and leave out what ignore names.
func New(sequences []models.Sequence, ignore []string) *Shapes {
	s := &Shapes{sequences: sequences, varies: map[column]bool{}, masks: map[slot]mask{}, constant: map[string]bool{}}
	return s.Ignoring(ignore...)
}

func (s *Shapes) clone() *Shapes {
	return &Shapes{s.sequences, slices.Clone(s.ignored), maps.Clone(s.varies), maps.Clone(s.masks), maps.Clone(s.constant)}
}

// Ignoring returns shapes that also leave out the given tables or columns.
func (s *Shapes) Ignoring(entries ...string) *Shapes {
	s = s.clone()
	for _, entry := range entries {
		s.ignored = append(s.ignored, plain(entry))
	}
	return s
}

// Ignores reports whether a column is left out or, with no column, a whole table.
func (s *Shapes) Ignores(table, column string) bool {
	if len(s.ignored) == 0 {
		return false
	}
	table = plain(table)
	schema, _, qualified := strings.Cut(table, ".")
	if !qualified {
		schema = "public"
	}
	return slices.Contains(s.ignored, table) || slices.Contains(s.ignored, plain(schema+".*")) && (qualified || !strings.HasPrefix(table, "effect ")) ||
		column != "" && slices.Contains(s.ignored, table+"."+plain(column))
}

func plain(name string) string {
	return strings.TrimPrefix(strings.ToLower(strings.ReplaceAll(strings.TrimSpace(name), `"`, "")), "public.")
}

// Movable reports whether a column may hold clock readings, which time moves.
func (s *Shapes) Movable(table, name string) bool {
	varies, filled := s.varies[column{table, name}]
	return varies || !filled
}

// Masked lists what is compared by shape.
func (s *Shapes) Masked() []string {
	var list []string
	for at, m := range s.masks {
		what := "random"
		switch {
		case m.sequence > 0 && !m.any:
			what = "serial"
		case (m.clock || m.anyTime) && !m.any && !m.long:
			what = "time"
		}
		if at.length > 1 {
			what += ", within text"
		}
		if !s.Ignores(at.table, at.name) {
			list = append(list, at.table+"."+at.name+at.path+" ("+what+")")
		}
	}
	slices.SortFunc(list, cmp.Compare)
	return slices.Compact(list)
}

// Opaque counts the slots of a table in which any value at all is masked.
func (s *Shapes) Opaque(table string) (n int) {
	for at, m := range s.masks {
		if m.any && at.table == table {
			n++
		}
	}
	return n
}

// Unmoved lists the clock readings that time cannot move, being inside JSON or text.
func (s *Shapes) Unmoved() []string {
	var list []string
	for at, m := range s.masks {
		if (m.clock || m.anyTime) && (at.path != "" || at.length > 1) {
			list = append(list, at.table+"."+at.name+at.path)
		}
	}
	slices.Sort(list)
	return slices.Compact(list)
}
