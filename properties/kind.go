package properties

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/redeliver/redeliver/internal/jsonleaf"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/properties/shape"
)

// maxSuspects bounds the events whose own effect is measured to name a violation's kind.
const maxSuspects = 6

// explain describes how the actual state differs from that of an order.
func (c comparison) explain(order []operation, expected models.State) (found []models.Violation, err error) {
	e, a := c.Shapes.Views(expected, c.actual)
	byProperty := map[models.Property][]string{}
	for _, name := range shape.Differing(e, a) {
		property := models.ExactlyOnce
		if cmp.Or(e[name], a[name]).Effect != nil {
			property = models.EffectOnce
		}
		byProperty[property] = append(byProperty[property], name)
	}
	for _, property := range []models.Property{models.ExactlyOnce, models.EffectOnce} {
		tables := byProperty[property]
		if len(tables) == 0 {
			continue
		}
		v := models.Violation{Property: property, Diffs: diffs(tables, e, a)}
		if v.Kind, v.Event, err = c.kind(order, expected, property == models.EffectOnce); err != nil {
			return nil, err
		}
		v.Message = cmp.Or(v.Event, "an event") + map[string]string{
			models.Duplicated: " took effect more than once: ",
			models.Lost:       " was " + c.settledBy(v.Event) + " and its effect is missing: ",
			models.Partial:    " took only part of its effect: ",
			models.Diverged:   " left a state that no order of the events gives: ",
		}[v.Kind] + summary(tables, e, a)
		if property == models.ExactlyOnce && c.Expect == nil {
			v.Ignore = bookkeeping(tables, e, a, slices.Contains(c.history.Plan.Kinds(), models.Race))
		}
		found = append(found, v)
	}
	return found, nil
}

// settledBy says how the broker came to let go of an event.
func (c comparison) settledBy(event string) string {
	for _, a := range c.history.Attempts {
		switch {
		case a.Event != event || a.Lost:
		case a.Answer.Outcome == models.Reject:
			return "rejected"
		case a.Covered:
			return "covered by a later message's ack,"
		}
	}
	return "acknowledged"
}

// kind measures what each event adds to the state in the expected order, and
// sees whether the difference points along that or against it.
func (c comparison) kind(order []operation, expected models.State, calls bool) (kind, event string, err error) {
	aged := slices.Concat(expected.Aged, c.actual.Aged)
	measure := func(state models.State) vector { return vectorOf(c.Shapes.View(state, aged), calls) }
	want := measure(expected)
	off := measure(c.actual).minus(want)
	if len(off) == 0 { // a reference points at the wrong row, or values have changed places
		return models.Diverged, "", nil
	}
	if c.Estimate != nil {
		c.Reference = c.Estimate
	}
	suspects, repeats := c.suspects(order)
	more, fewer := off.rows()
	if len(order) > maxOperations { // each suspect would cost three more runs of a long stream
		suspects = nil
	}
	var marked, partly string // lesser matches, which a later suspect may better
	for _, id := range suspects {
		i := slices.IndexFunc(order, func(op operation) bool { return op.event() == id })
		var states [3]vector // without the event, just before it, and just after it
		for n, part := range [][]operation{slices.Concat(order[:i], order[i+1:]), order[:i], order[:i+1]} {
			state, ok, err := c.reference(part)
			if err != nil {
				return "", "", err
			}
			if ok {
				states[n] = measure(state)
			}
		}
		own := states[2].minus(states[1])
		switch {
		case off.along(own) && repeats[id] > 0:
			return models.Duplicated, id, nil
		case states[0] != nil && len(want.minus(states[0]).minus(vector{}.minus(off))) == 0:
			return models.Lost, id, nil
		case len(own.work()) > 0 && off.work().undoes(own) && own.work().undoes(off):
			marked = cmp.Or(marked, id)
		case off.undoes(own) && !more:
			partly = cmp.Or(partly, id)
		}
	}
	if len(suspects) == 1 || len(suspects) > 1 && repeats[suspects[0]] > repeats[suspects[1]] {
		event = suspects[0]
	}
	switch {
	case marked != "":
		return models.Lost, marked, nil
	case partly != "":
		return models.Partial, partly, nil
	case more && !fewer, !fewer && c.repeated(event):
		return models.Duplicated, event, nil
	case fewer && !more:
		return models.Partial, event, nil
	}
	return models.Diverged, event, nil
}

// repeated reports whether two deliveries of an event committed, with no other event in a race with them.
func (c comparison) repeated(event string) bool {
	committed := map[models.Actor]bool{}
	for _, s := range c.history.Steps {
		if id, _, _ := s.Actor.Delivery(); s.Committed && id == event {
			committed[s.Actor] = true
		}
	}
	plan := c.history.Plan
	return len(committed) > 1 && event != "" && (len(plan.Events) == 1 || !slices.Contains(plan.Kinds(), models.Race))
}

// suspects ranks the events by how much happened to them. repeats counts, for
// each, the deliveries and faults that could have made it run again.
func (c comparison) suspects(order []operation) (ids []string, repeats map[string]int) {
	repeats = map[string]int{}
	for _, op := range order {
		if id := op.event(); id != "" {
			ids, repeats[id] = append(ids, id), -1
		}
	}
	for _, a := range c.history.Attempts {
		repeats[a.Event]++
	}
	plan := c.history.Plan
	for _, f := range plan.Faults {
		if id, _, ok := f.At.Actor.Delivery(); ok {
			repeats[id]++
		}
	}
	slices.SortStableFunc(ids, func(a, b string) int { return cmp.Compare(repeats[b], repeats[a]) })
	ids = ids[:min(len(ids), maxSuspects)]
	// A worker can run any event again, and so can a consumer whose clean run disagrees with its model.
	if len(plan.Kinds()) == 0 || slices.ContainsFunc(c.history.Steps, func(s models.Step) bool { _, ok := s.Actor.Worker(); return ok }) {
		for _, id := range ids {
			repeats[id]++
		}
	}
	return ids, repeats
}

// A vector is a view as amounts: how many rows there are with a key, the sum of
// a number in them, how many hold a text.
type vector map[feature]float64

const tolerance = 1e-6

type feature struct{ table, key, cell string }

func vectorOf(view shape.View, calls bool) vector {
	v := vector{}
	for name, table := range view {
		if calls != (table.Effect != nil) {
			continue
		}
		for row, count := range table.Rows {
			if table.Effect != nil && table.Effect.AtLeastOnce {
				count = 1
			}
			cells, n := shape.Cells(row), float64(count)
			key := keyOf(table.Columns, cells)
			v[feature{name, key, ""}] += n
			for i, c := range table.Columns {
				leaves := []jsonleaf.Leaf{{Value: cells[i]}}
				if document := []byte(cells[i]); strings.HasPrefix(cells[i], "{") && json.Valid(document) {
					leaves = jsonleaf.All(document)
				}
				for _, leaf := range leaves {
					if amount, ok := amountIn(leaf.Value); ok && !c.Key {
						v[feature{name, key, c.Name + "." + leaf.Path}] += n * amount
					} else if !c.Key {
						v[feature{name, key, c.Name + "." + leaf.Path + "=" + leaf.Value}] += n
					}
				}
			}
		}
	}
	return v
}

// amountIn reads a number, or the hours that a masked time lies ahead.
func amountIn(cell string) (float64, bool) {
	if hours, ok := strings.CutPrefix(cell, "<time"); ok {
		cell = "0" + strings.Trim(hours, " +h>")
	}
	amount, err := strconv.ParseFloat(cell, 64)
	return amount, err == nil && !math.IsNaN(amount) && !math.IsInf(amount, 0)
}

func (v vector) minus(w vector) vector {
	out := vector{}
	maps.Copy(out, v)
	for f, amount := range w {
		out[f] -= amount
	}
	maps.DeleteFunc(out, func(_ feature, amount float64) bool { return math.Abs(amount) < tolerance })
	return out
}

// along reports whether every part of v points the way of w.
func (v vector) along(w vector) bool {
	for f, amount := range v {
		if amount*w[f] <= 0 {
			return false
		}
	}
	return true
}

// undoes reports whether every part of v cancels that of w.
func (v vector) undoes(w vector) bool {
	for f, amount := range v {
		if math.Abs(amount+w[f]) > tolerance {
			return false
		}
	}
	return true
}

// markers matches the names that people give to tables of the events that they have seen.
var markers = regexp.MustCompile(`(?i)process|applied|handled|seen|inbox|dedup|idempoten|marker|guard|claim|(\b|_)(events?|messages?|keys?|webhooks?|deliveries)$`)

// work leaves out the markers, so that an event of which nothing else is left counts as lost and not as partial.
func (v vector) work() vector {
	out := maps.Clone(v)
	maps.DeleteFunc(out, func(f feature, _ float64) bool { return markers.MatchString(f.table) })
	return out
}

// rows reports whether some table has more rows, and whether some has fewer.
func (v vector) rows() (more, fewer bool) {
	perTable := map[string]float64{}
	for f, amount := range v {
		if f.cell == "" {
			perTable[f.table] += amount
		}
	}
	for _, n := range perTable {
		more, fewer = more || n > 0, fewer || n < 0
	}
	return more, fewer
}
