package properties

import (
	"cmp"
	"iter"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/redeliver/redeliver/models"
)

// An operation is an event, a run of a chore or a delay, with the stretch of the
// timeline in which it may have taken effect.
type operation struct {
	models.Delivery
	start, end int
	// commits are the positions at which its deliveries committed.
	commits []int
}

func (op operation) event() string {
	if len(op.Events) == 0 {
		return ""
	}
	return op.Events[0]
}

// operations returns a history's operations in the order in which they most likely took effect.
func operations(h *models.History) []operation {
	commits := map[models.Actor][]int{}
	whole := len(h.Attempts) > 0 && h.Attempts[len(h.Attempts)-1].Start < len(h.Steps) // a long stream keeps few of its steps
	for i, step := range h.Steps {
		if step.Committed && whole {
			commits[step.Actor] = append(commits[step.Actor], i)
		}
	}
	var ops []operation
	place, done := map[string]int{}, map[string]int{}
	for _, a := range h.Attempts {
		if a.Event == "" {
			if a.Delay > 0 || a.Answer.Outcome == models.Ack {
				ops = append(ops, operation{models.Delivery{Chore: a.Chore, Delay: a.Delay}, a.Start, a.End, commits[a.Actor]})
			}
			continue
		}
		if _, known := place[a.Event]; !known {
			place[a.Event], done[a.Event] = len(ops), math.MaxInt
			ops = append(ops, operation{Delivery: models.Deliver(a.Event), start: a.Start})
		}
		// A delivery that began after the event was done must change nothing.
		if op := &ops[place[a.Event]]; a.Start < done[a.Event] {
			op.end, op.commits = max(op.end, a.End), append(op.commits, commits[a.Actor]...)
			if a.Answer.Outcome.Final() && !a.Lost {
				done[a.Event] = min(done[a.Event], a.End)
			}
		}
	}
	likely := func(op operation) int {
		if len(op.commits) > 0 {
			return slices.Max(op.commits)
		}
		return op.end
	}
	slices.SortStableFunc(ops, func(a, b operation) int { return cmp.Compare(likely(a), likely(b)) })
	return ops
}

// orders yields every order of ops in which one that ended before another began
// comes first, starting with the given one. With turns, each operation stands
// once for each of its commits, starting with the order in which those came.
func orders(ops []operation, turns bool) iter.Seq[[]operation] {
	type part struct{ op, at int }
	var parts []part
	for i, op := range ops {
		if !turns || len(op.commits) == 0 || op.event() == "" {
			parts = append(parts, part{i, op.end})
			continue
		}
		for _, at := range op.commits {
			parts = append(parts, part{i, at})
		}
	}
	if turns {
		slices.SortStableFunc(parts, func(a, b part) int { return cmp.Compare(a.at, b.at) })
	}
	return func(yield func([]operation) bool) {
		order := make([]operation, 0, len(parts))
		var extend func(left []part) bool
		extend = func(left []part) bool {
			if len(left) == 0 {
				return yield(order)
			}
			firstEnd := math.MaxInt
			for _, p := range left {
				firstEnd = min(firstEnd, ops[p.op].end)
			}
			var tried []int
			for i, p := range left {
				if ops[p.op].start > firstEnd || slices.Contains(tried, p.op) {
					continue
				}
				tried, order = append(tried, p.op), append(order, ops[p.op])
				if !extend(slices.Delete(slices.Clone(left), i, i+1)) {
					return false
				}
				order = order[:len(order)-1]
			}
			return true
		}
		// Enumerating is quadratic, so a long stream gets only its likely order.
		if len(parts) > maxOperations {
			yield(ops)
			return
		}
		extend(parts)
	}
}

// shuffled returns an order that agrees with the timeline, drawn at random.
func shuffled(ops []operation, random *rand.Rand) []operation {
	ops = slices.Clone(ops)
	for i, op := range ops {
		ops[i].start = op.start + random.IntN(op.end-op.start+1)
	}
	slices.SortStableFunc(ops, func(a, b operation) int { return cmp.Compare(a.start, b.start) })
	return ops
}

// referencePlan runs the operations one after another. One that stands more
// than once takes turns with the others.
func referencePlan(events []models.Event, order []operation) models.Plan {
	plan, sent, repeats := models.Plan{Events: events}, map[string]bool{}, false
	for _, op := range order {
		id := op.event()
		if id != "" {
			plan.Turns = append(plan.Turns, id)
		}
		if id != "" && sent[id] {
			repeats = true
			continue
		}
		sent[id], plan.Deliveries = true, append(plan.Deliveries, op.Delivery)
	}
	if !repeats {
		plan.Turns = nil
	}
	return plan
}
