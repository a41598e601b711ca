package shrink

import (
	"cmp"
	"iter"
	"slices"

	"github.com/redeliver/redeliver/models"
)

// fewerEvents leaves out runs of events, the longest first.
func fewerEvents(h *models.History) iter.Seq[models.Plan] {
	return func(yield func(models.Plan) bool) {
		events := h.Plan.Events
		for size := len(events) / 2; size > 0; size /= 2 {
			for chunk := range slices.Chunk(events, size) {
				if !yield(withoutEvents(h.Plan, chunk)) {
					return
				}
			}
		}
	}
}

func withoutEvents(plan models.Plan, events []models.Event) models.Plan {
	gone := make(map[string]bool, len(events))
	for _, e := range events {
		gone[e.ID] = true
	}
	// A batch is named after its first event.
	heirs := map[string]string{}
	out := plan.Clone()
	out.Events, out.Deliveries = slices.DeleteFunc(out.Events, func(e models.Event) bool { return gone[e.ID] }), nil
	for _, d := range plan.Deliveries {
		left := slices.DeleteFunc(slices.Clone(d.Events), func(id string) bool { return gone[id] })
		if len(left) > 0 {
			heirs[d.Events[0]] = left[0]
		}
		if len(left) > 0 || len(d.Events) == 0 {
			d.Events = left
			out.Deliveries = append(out.Deliveries, d)
		}
	}
	return readdress(out, func(p models.Point) (models.Point, bool) {
		if id, attempt, ok := p.Actor.Delivery(); ok && gone[id] {
			p.Actor = models.DeliveryActor(heirs[id], attempt)
			return p, heirs[id] != ""
		}
		return p, true
	})
}

// withoutAttempt renumbers an event's deliveries as if one of them had never been made.
func withoutAttempt(plan models.Plan, event string, attempt int) models.Plan {
	return readdress(plan, func(p models.Point) (models.Point, bool) {
		id, n, ok := p.Actor.Delivery()
		if ok && id == event && n > attempt {
			p.Actor = models.DeliveryActor(id, n-1)
		}
		return p, !ok || id != event || n != attempt
	})
}

func fewerDisturbances(h *models.History) iter.Seq[models.Plan] {
	return func(yield func(models.Plan) bool) {
		var candidates []models.Plan
		for i, f := range h.Plan.Faults {
			without := h.Plan.Clone()
			without.Faults = slices.Delete(without.Faults, i, i+1)
			candidates = append(candidates, without)
			if id, attempt, ok := f.At.Actor.Delivery(); ok {
				// The fault may have served only to bring about the next attempt.
				duplicated := without.Clone()
				duplicated.Deliveries = append(duplicated.Deliveries, models.Deliver(id))
				if len(without.Faults)+len(without.Holds) > 0 {
					candidates = append(candidates, withoutAttempt(without, id, attempt))
				}
				if slices.ContainsFunc(h.Attempts, func(a models.Attempt) bool { return a.Actor == models.DeliveryActor(id, attempt+1) }) {
					candidates = append(candidates, duplicated)
				}
			}
		}
		for i := range h.Plan.Holds {
			without := h.Plan.Clone()
			without.Holds = slices.Delete(without.Holds, i, i+1)
			candidates = append(candidates, without)
		}
		slices.Values(candidates)(yield)
	}
}

func fewerDeliveries(h *models.History) iter.Seq[models.Plan] {
	return func(yield func(models.Plan) bool) {
		planned := map[string]int{}
		for _, d := range h.Plan.Deliveries {
			for _, id := range d.Events {
				planned[id]++
			}
		}
		sent := map[string]int{}
		for i, d := range h.Plan.Deliveries {
			without := h.Plan.Clone()
			without.Deliveries = slices.Delete(without.Deliveries, i, i+1)
			if len(d.Events) == 0 && !yield(without) {
				return
			}
			for j, id := range d.Events {
				if sent[id]++; planned[id] == 1 {
					continue
				}
				if len(d.Events) > 1 {
					without = h.Plan.Clone()
					without.Deliveries[i].Events = slices.Delete(slices.Clone(d.Events), j, j+1)
				}
				if !yield(withoutAttempt(without, id, sent[id])) || len(without.Faults)+len(without.Holds) > 0 && !yield(without) {
					return
				}
			}
		}
	}
}

// plainer keeps a plan's size and makes one thing in it more ordinary.
func plainer(h *models.History) iter.Seq[models.Plan] {
	var candidates []models.Plan
	try := func(applies bool, change func(*models.Plan)) {
		if applies {
			plan := h.Plan.Clone()
			change(&plan)
			candidates = append(candidates, plan)
		}
	}
	try(h.Plan.Free > 0, func(p *models.Plan) { p.Free = 0 })
	try(h.Plan.Free > 2, func(p *models.Plan) { p.Free = 2 })
	try(h.Plan.Split, func(p *models.Plan) { p.Split = false })
	try(h.Plan.Victim != "", func(p *models.Plan) { p.Victim = "" })
	for i, f := range h.Plan.Faults {
		try(f.Kind == models.Network, func(p *models.Plan) { p.Faults[i].Kind, p.Faults[i].How = models.CutAfter, models.Close })
		try(f.How == models.Reset || f.How == models.Refuse, func(p *models.Plan) { p.Faults[i].How = models.Close })
		try(f.How == models.DeadlockDetected || f.How == models.QueryCanceled, func(p *models.Plan) { p.Faults[i].How = models.SerializationFailure })
		try(f.Kind == models.Crash && f.At.Step == models.AtAck, func(p *models.Plan) { p.Faults[i].Kind = models.LostAck })
	}
	for i, hold := range h.Plan.Holds {
		try(hold.Until.Nth > 0, func(p *models.Plan) { p.Holds[i].Until = models.Point{Actor: hold.Until.Actor} })
		try(hold.Together, func(p *models.Plan) { p.Holds[i].Together = false })
		try(hold.Inside, func(p *models.Plan) { p.Holds[i].Inside = false })
	}
	place := func(d models.Delivery) int {
		return slices.IndexFunc(h.Plan.Events, func(e models.Event) bool { return len(d.Events) > 0 && e.ID == d.Events[0] })
	}
	for i, d := range h.Plan.Deliveries {
		try(len(d.Events) > 1, func(p *models.Plan) {
			p.Deliveries = slices.Replace(p.Deliveries, i, i+1, models.Deliver(d.Events[0]), models.Deliver(d.Events[1:]...))
		})
		next := h.Plan.Deliveries[min(i+1, len(h.Plan.Deliveries)-1)]
		try(place(next) >= 0 && cmp.Less(place(next), place(d)), func(p *models.Plan) { p.Deliveries[i], p.Deliveries[i+1] = next, d })
	}
	return slices.Values(candidates)
}
