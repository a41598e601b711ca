// Package shrink makes a failing plan as small as it can be and still fail in
// the same way. It knows nothing of how a plan is run.
package shrink

import (
	"cmp"
	"iter"
	"slices"

	"github.com/redeliver/redeliver/models"
)

// Fails runs a plan, and returns its history if it shows the violation that is being kept.
type Fails func(models.Plan) *models.History

// History returns the smallest failing history that it finds from h.
func History(h *models.History, fails Fails) *models.History {
	if pinned := fails(pin(h)); pinned != nil {
		h = pinned
	}
	// A second round without gain makes up for a run that passed by chance.
	for idle := 0; idle < 2; idle++ {
		for _, smaller := range []func(*models.History) iter.Seq[models.Plan]{fewerEvents, fewerDisturbances, fewerDeliveries, plainer} {
			for next := first(smaller(h), fails); next != nil; next = first(smaller(h), fails) {
				h, idle = next, -1
			}
		}
	}
	return smallerValues(h, fails)
}

// first returns the first candidate that fails with all of its disturbances in effect.
func first(candidates iter.Seq[models.Plan], fails Fails) *models.History {
	for plan := range candidates {
		if h := fails(plan); h != nil {
			if len(h.Missed) == 0 {
				return h
			}
			if h = fails(pin(h)); h != nil && len(h.Missed) == 0 {
				return h
			}
		}
	}
	return nil
}

// pin returns a history's plan without what never happened, and with steps addressed by their statements.
func pin(h *models.History) models.Plan {
	byNumber, count := map[models.Point]models.Point{}, map[models.Actor]int{}
	for _, s := range h.Steps {
		if s.Gated() && h.Plan.Free == 0 {
			count[s.Actor]++
			byNumber[models.Point{Actor: s.Actor, Nth: count[s.Actor]}] = s.Point()
		}
	}
	return readdress(h.Plan, func(p models.Point) (models.Point, bool) {
		return cmp.Or(byNumber[p], p), !slices.Contains(h.Missed, p) || struck(h, p)
	})
}

// struck reports whether some fault fired at a point, though another there may have missed.
func struck(h *models.History, at models.Point) bool {
	return slices.ContainsFunc(h.Steps, func(s models.Step) bool {
		return slices.ContainsFunc(s.Faults, func(f models.Fault) bool { return f.At == at })
	})
}

// readdress maps every point of a plan, and drops the faults and holds whose point is gone.
func readdress(plan models.Plan, to func(models.Point) (models.Point, bool)) models.Plan {
	out := plan.Clone()
	out.Faults, out.Holds = nil, nil
	for _, f := range plan.Faults {
		if at, ok := to(f.At); ok {
			f.At = at
			out.Faults = append(out.Faults, f)
		}
	}
	for _, h := range plan.Holds {
		at, ok := to(h.At)
		if until, untilOK := to(h.Until); ok && untilOK {
			h.At, h.Until = at, until
			out.Holds = append(out.Holds, h)
		}
	}
	return out
}
