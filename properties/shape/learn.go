package shape

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redeliver/redeliver/models"
)

// Learn masks what differs between two runs of one clean plan, of which b may
// have had shifted sequences. If masks cannot make the two alike, as when one
// has more rows, ok is false and nothing is learnt.
func (s *Shapes) Learn(a, b models.State) (_ *Shapes, ok bool) {
	next := s.clone()
	left, right := s.gather(evenWith(a, b)), s.gather(evenWith(b, a))
	// Texts that split differently are masked as a whole.
	for at, outlines := range left.outlines {
		if !sameValues(outlines, right.outlines[at]) {
			next.widen(at, left.texts[at], right.texts[at], a.Clock, b.Clock)
		}
	}
	for at, tokens := range left.tokens {
		if _, whole := next.masks[slot{column: at.column, path: at.path}]; !whole && !sameValues(tokens, right.tokens[at]) {
			next.widen(at, tokens, right.tokens[at], a.Clock, b.Clock)
		}
	}
	for c, cells := range left.cells {
		// Today's date is the clock's, though no two runs will show it.
		today := slices.Contains(cells, a.Clock.UTC().Format(time.DateOnly))
		next.varies[c] = next.varies[c] || today || !sameValues(cells, right.cells[c])
	}
	if !next.Same(a, b) {
		return s, false
	}
	return next, true
}

// evenWith returns the tables of a in which b changed as many rows. From the
// others nothing may be learnt: masking every value would hide a missing update.
func evenWith(a, b models.State) models.State {
	a.Tables = slices.DeleteFunc(slices.Clone(a.Tables), func(t models.Table) bool {
		return !slices.ContainsFunc(b.Tables, func(other models.Table) bool {
			repeats := t.Effect != nil && t.Effect.AtLeastOnce
			return other.Name == t.Name && (repeats || len(other.Rows) == len(t.Rows) && len(other.Removed) == len(t.Removed))
		})
	})
	return a
}

// LearnSerials is Learn for a consumer whose events refer to its serial ids, so
// that shifted sequences change its course. It masks what the catalog calls
// serial, and what did move with a sequence.
func (s *Shapes) LearnSerials(a, shifted models.State, catalog []models.Table) *Shapes {
	next, right := s.clone(), s.gather(shifted)
	for at, tokens := range s.gather(a).tokens {
		if m, ok := s.serial(tokens, right.tokens[at]); ok && !sameValues(tokens, right.tokens[at]) {
			next.masks[at], next.varies[at.column] = m, true
		}
	}
	for _, table := range catalog {
		for _, c := range table.Columns {
			if at := (slot{column: column{table.Name, c.Name}, length: 1}); c.Sequence > 0 {
				next.masks[at], next.varies[at.column] = mask{sequence: c.Sequence}, true
			}
		}
	}
	return next
}

// MayTick reports whether a state holds a recent time that is not masked. It
// could be from a clock that counts whole seconds, which two quick runs agree on.
func (s *Shapes) MayTick(state models.State, known func(token string) bool) bool {
	for at, tokens := range s.gather(state).tokens {
		if _, masked := s.masks[at]; !masked && slices.ContainsFunc(tokens, func(token string) bool {
			t, ok := asTime(token, state.Clock)
			return ok && t.After(state.Clock.Add(-48*time.Hour)) && !strings.Contains(token, ".") && token != t.Format(time.DateOnly) && !known(token)
		}) {
			return true
		}
	}
	return false
}

// values holds a state's values by where they stand. No row has to be matched
// with its counterpart: a slot is generated if its values differ as a multiset.
type values struct {
	cells                   map[column][]string
	texts, outlines, tokens map[slot][]string
}

func (s *Shapes) gather(state models.State) values {
	v := values{map[column][]string{}, map[slot][]string{}, map[slot][]string{}, map[slot][]string{}}
	for _, table := range state.Tables {
		for i, c := range table.Columns {
			at := column{table.Name, c.Name}
			for _, row := range slices.Concat(table.Rows, table.Removed) {
				if row[i] == models.Null {
					continue
				}
				v.cells[at] = append(v.cells[at], row[i])
				walk(row[i], "", func(path, text string) string {
					tokens, gaps := tokenize(text)
					whole := slot{column: at, path: path}
					v.texts[whole], v.outlines[whole] = append(v.texts[whole], text), append(v.outlines[whole], strings.Join(gaps, "\x00"))
					for j, token := range tokens {
						part := slot{at, path, len(tokens), j}
						v.tokens[part] = append(v.tokens[part], token)
					}
					return ""
				})
			}
		}
	}
	return v
}

// widen adds to a slot's mask the narrowest rule that explains why a and b differ.
func (s *Shapes) widen(at slot, a, b []string, clockA, clockB time.Time) {
	m := s.masks[at]
	defer func() { s.masks[at] = m }()
	if serial, ok := s.serial(a, b); ok && (m.sequence == 0 || m.sequence == serial.sequence && m.run == serial.run) {
		m.sequence, m.run = serial.sequence, serial.run
		return
	}
	differing := surplus(a, b)
	every := func(is func(string) bool) bool {
		return !slices.ContainsFunc(differing, func(token string) bool { return !is(token) })
	}
	switch {
	case every(func(token string) bool { _, ok := asTime(token, clockA); return ok }):
		m.clock = true
		m.anyTime = m.anyTime || !sameValues(ahead(a, clockA), ahead(b, clockB))
	case every(func(token string) bool {
		_, err := strconv.ParseFloat(token, 64)
		return len(token) >= 2*longToken || len(token) >= longToken && err != nil
	}):
		m.long = true
		for _, token := range a {
			if len(token) >= longToken && !slices.Contains(differing, token) {
				s.constant[token] = true
			}
		}
		for _, token := range differing {
			delete(s.constant, token)
		}
	default:
		m.any = true
	}
}

// serial finds the sequence whose offset turns a into b.
func (s *Shapes) serial(a, b []string) (mask, bool) {
	for run := range 4 {
		numbers := func(tokens []string, from, add int64) (out []string) {
			for _, token := range tokens {
				if before, n, after, ok := number(token, run); ok {
					if n >= from {
						n += add
					}
					token = before + strconv.FormatInt(n, 10) + after
				}
				out = append(out, token)
			}
			return out
		}
		shifted := numbers(b, 0, 0)
		for i, sequence := range s.sequences {
			if sequence.Offset > 0 && sameValues(numbers(a, sequence.Next, sequence.Offset), shifted) {
				return mask{sequence: i + 1, run: run}, true
			}
		}
	}
	return mask{}, false
}

func ahead(tokens []string, now time.Time) (out []string) {
	for _, token := range tokens {
		out = append(out, maskTime(token, now, false))
	}
	return out
}

func sameValues(a, b []string) bool { return len(a) == len(b) && len(surplus(a, b)) == 0 }

// surplus returns the values that a and b do not hold equally often.
func surplus(a, b []string) []string {
	count := make(map[string]int, len(a))
	for _, value := range a {
		count[value]++
	}
	for _, value := range b {
		count[value]--
	}
	maps.DeleteFunc(count, func(_ string, n int) bool { return n == 0 })
	return slices.Collect(maps.Keys(count))
}
