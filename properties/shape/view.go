package shape

import (
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redeliver/redeliver/models"
)

// A View is a state with its generated values masked and its ignored parts left out.
type View map[string]*Table

// A Table is one table of a view.
type Table struct {
	Columns []models.Column
	Effect  *models.Effect
	// Rows counts each distinct row, below zero if it is a starting row that is
	// gone. A row that was written back as it was is not there.
	Rows map[string]int
}

const separator = "\x00\x01"

// Cells splits a key of Rows.
func Cells(row string) []string { return strings.Split(row, separator) }

// Same reports whether two states are alike.
func (s *Shapes) Same(expected, actual models.State) bool {
	e, a := s.Views(expected, actual)
	return len(Differing(e, a)) == 0
}

// Views returns the two states as they are compared. Only if their rows agree
// does it spell out which row each reference points to, so that one wrong row
// does not make every row that refers to it differ.
func (s *Shapes) Views(expected, actual models.State) (e, a View) {
	aged := slices.Concat(expected.Aged, actual.Aged)
	left, right := s.masker(expected, aged), s.masker(actual, aged)
	e, a = left.view(), right.view()
	for range 2 { // how far references are followed
		if !left.refers && !right.refers || len(Differing(e, a)) > 0 {
			break
		}
		e, a = left.view(), right.view()
	}
	return e, a
}

// View returns a state on its own, with references not followed.
func (s *Shapes) View(state models.State, aged []string) View { return s.masker(state, aged).view() }

// Differing names the tables in which actual is not as expected.
func Differing(expected, actual View) (names []string) {
	for name, e := range expected {
		if a := actual[name]; a == nil || !maps.EqualFunc(e.Rows, a.Rows, func(want, got int) bool {
			return got == want || got > want && e.Effect != nil && e.Effect.AtLeastOnce
		}) {
			names = append(names, name)
		}
	}
	for name := range actual {
		if expected[name] == nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// A masker renders one state. Each rendering labels references with what the
// one before it found in the rows that they point to.
type masker struct {
	*Shapes
	state        models.State
	aged         []string
	labels, next map[string]uint64
	// seen counts each id's uses, and owners the rows that it is a key of.
	seen, owners, nextOwners map[string]int
	// refers is set once a generated id has been seen twice.
	refers bool
}

func label(row string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(row))
	return h.Sum64()
}

func (s *Shapes) masker(state models.State, aged []string) *masker {
	return &masker{Shapes: s, state: state, aged: aged}
}

func (m *masker) view() View {
	view := make(View, len(m.state.Tables))
	m.labels, m.owners = m.next, m.nextOwners
	m.next, m.nextOwners, m.seen = map[string]uint64{}, map[string]int{}, map[string]int{}
	for _, source := range m.state.Tables {
		if m.Ignores(source.Name, "") {
			continue
		}
		table := &Table{Effect: source.Effect, Rows: map[string]int{}}
		var kept []int
		for i, c := range source.Columns {
			if !m.Ignores(source.Name, c.Name) {
				table.Columns, kept = append(table.Columns, c), append(kept, i)
			}
		}
		for _, row := range source.Rows {
			table.Rows[m.row(source, row, kept, true)]++
		}
		for _, row := range source.Removed {
			table.Rows[m.row(source, row, kept, false)]--
		}
		if maps.DeleteFunc(table.Rows, func(_ string, n int) bool { return n == 0 }); len(table.Rows) > 0 {
			view[source.Name] = table
		}
	}
	return view
}

func (m *masker) row(table models.Table, row models.Row, kept []int, exists bool) string {
	cells := make([]string, len(kept))
	var owns []string
	for n, i := range kept {
		c := table.Columns[i]
		at, cell := column{table.Name, c.Name}, row[i]
		switch {
		case cell == models.Null:
		case slices.Contains(m.aged, table.Name+"."+c.Name) && maskTime(cell, m.state.Clock, true) != cell:
			cell = "<time>"
		case m.varies[at]:
			cell = walk(cell, "", func(path, text string) string {
				return m.text(at, path, text, func(masked, id string) string {
					if c.Unique && exists {
						owns = append(owns, id)
					}
					if m.seen[id]++; m.seen[id] > 1 {
						m.refers = true
					}
					// A key says nothing about its own row, unless another row shares it.
					if label, ok := m.labels[id]; ok && (!c.Unique || m.owners[id] > 1) {
						return fmt.Sprintf("%s of row %x>", strings.TrimSuffix(masked, ">"), uint32(label))
					}
					return masked
				})
			})
		}
		cells[n] = cell
	}
	text := strings.Join(cells, separator)
	for _, id := range owns {
		m.next[id] += label(table.Name + text)
		m.nextOwners[id]++
	}
	return text
}

// text masks one text. identify is called for each token that could name a row.
func (m *masker) text(at column, path, text string, identify func(masked, id string) string) string {
	if whole, ok := m.masks[slot{column: at, path: path}]; ok {
		return m.token(whole, text, identify)
	}
	tokens, gaps := tokenize(text)
	var out strings.Builder
	for i, token := range tokens {
		out.WriteString(gaps[i])
		out.WriteString(m.token(m.masks[slot{at, path, len(tokens), i}], token, identify))
	}
	return out.String() + gaps[len(tokens)]
}

func (m *masker) token(rule mask, token string, identify func(masked, id string) string) string {
	if rule.any {
		return "<any>"
	}
	if rule.clock {
		if _, ok := asTime(token, m.state.Clock); ok {
			return maskTime(token, m.state.Clock, rule.anyTime || len(m.aged) > 0)
		}
	}
	if rule.long && len(token) >= longToken && !m.constant[token] {
		return identify("<random>", token)
	}
	if rule.sequence > 0 {
		if before, n, after, ok := number(token, rule.run); ok && n >= m.sequences[rule.sequence-1].Next {
			return before + identify("<serial>", strconv.Itoa(rule.sequence)+":"+strconv.FormatInt(n, 10)) + after
		}
	}
	return token
}

// maskTime masks a token that is a time. Unless it is to hide all, it keeps one
// from days ago as it is, and says how many hours a future one lies ahead.
func maskTime(token string, now time.Time, all bool) string {
	t, ok := asTime(token, now)
	switch ahead := t.Sub(now); {
	case !ok || !all && ahead < -48*time.Hour:
		return token
	case all || ahead < 37*time.Minute: // off the round figures that programs add
		return "<time>"
	default:
		return fmt.Sprintf("<time +%dh>", (ahead+23*time.Minute)/time.Hour)
	}
}
