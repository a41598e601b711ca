package parse

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/redeliver/redeliver/models"
)

// maxFree bounds the deliveries in flight, each of which may start a process.
const maxFree = 1024

// A mistake is a value that parses and makes no sense.
type mistake struct{ path, cause string }

func wrong(path, format string, args ...any) *mistake {
	return &mistake{path, fmt.Sprintf(format, args...)}
}

// ids is the set of a plan's event ids.
type ids map[string]bool

// validate returns the first mistake in r, or nil.
func validate(r models.Replay) *mistake {
	p := r.Plan
	properties := []models.Property{models.ExactlyOnce, models.Completes, models.SameResponse, models.EffectOnce, models.Converges, models.Invariants}
	if m := oneOf("property", "property", r.Property, properties); m != nil {
		return m
	}
	switch {
	case len(p.Events) == 0:
		return wrong("plan.events", "there are no events")
	case len(p.Deliveries) == 0:
		return wrong("plan.deliveries", "there are no deliveries")
	case p.Free < 0 || p.Free > maxFree:
		return wrong("plan.free", "%d is not between 0 and %d", p.Free, maxFree)
	}
	known := ids{}
	m := cmp.Or(
		each("plan.events", p.Events, known.add),
		each("plan.deliveries", p.Deliveries, known.delivery),
		each("plan.holds", p.Holds, known.hold),
		each("plan.faults", p.Faults, known.fault),
		each("plan.turns", p.Turns, known.event),
	)
	if m == nil && p.Victim != "" {
		return known.actor("plan.victim", p.Victim)
	}
	return m
}

func each[T any](path string, list []T, check func(path string, item T) *mistake) *mistake {
	for i, item := range list {
		if m := check(fmt.Sprintf("%s[%d]", path, i), item); m != nil {
			return m
		}
	}
	return nil
}

func oneOf[T ~string](path, what string, got T, allowed []T) *mistake {
	if slices.Contains(allowed, got) {
		return nil
	}
	return wrong(path, "unknown %s %.60q: expected one of %q", what, got, allowed)
}

func (known ids) add(path string, e models.Event) *mistake {
	switch {
	case e.ID == "":
		return wrong(path+".id", "the event has no id")
	case known[e.ID]:
		return wrong(path+".id", "two events have the id %.60q", e.ID)
	case e.Body == nil:
		return wrong(path, "the event has no body")
	}
	known[e.ID] = true
	return nil
}

func (known ids) event(path, id string) *mistake {
	if !known[id] {
		return wrong(path, "no event has the id %.60q", id)
	}
	return nil
}

func (known ids) delivery(path string, d models.Delivery) *mistake {
	set := slices.DeleteFunc([]bool{len(d.Events) > 0, d.Chore != "", d.Delay != 0}, func(is bool) bool { return !is })
	switch {
	case len(set) != 1:
		return wrong(path, "a delivery needs exactly one of events, chore and delay_ns")
	case d.Delay < 0:
		return wrong(path+".delay_ns", "time cannot go back")
	}
	return each(path+".events", d.Events, known.event)
}

func (known ids) hold(path string, h models.Hold) *mistake {
	return cmp.Or(known.point(path+".at", h.At), known.point(path+".until", h.Until))
}

func (known ids) fault(path string, f models.Fault) *mistake {
	cuts := []string{models.Close, models.Reset, models.Refuse}
	ways := map[models.FaultKind][]string{
		models.CutBefore: cuts, models.CutAfter: cuts, models.CutIdle: cuts,
		models.Crash: nil, models.LostAck: nil, models.Stall: nil,
		models.SQLError: {models.SerializationFailure, models.DeadlockDetected, models.QueryCanceled},
		models.Network:  {models.Latency, models.Slicer, models.Bandwidth, models.Timeout, models.LimitData},
	}
	hows, atPoint := ways[f.Kind]
	if f.Kind == models.Crash && f.At.Step == models.AfterAck {
		hows = []string{models.OfPostgres}
	}
	switch {
	case !atPoint && slices.Contains(models.FaultKinds(), f.Kind):
		return wrong(path+".kind", "%s is written in deliveries or holds, not in faults", f.Kind)
	case !atPoint:
		return oneOf(path+".kind", "fault kind", f.Kind, slices.Sorted(maps.Keys(ways)))
	case hows == nil && f.How != "":
		return wrong(path+".how", "%s takes no how", f.Kind)
	case f.How != "" || f.Kind == models.SQLError || f.Kind == models.Network:
		if m := oneOf(path+".how", string(f.Kind), f.How, hows); m != nil {
			return m
		}
	}
	return known.point(path+".at", f.At)
}

func (known ids) point(path string, p models.Point) *mistake {
	if p.Nth < 0 {
		return wrong(path+".nth", "steps count from 1")
	}
	return known.actor(path+".actor", p.Actor)
}

func (known ids) actor(path string, a models.Actor) *mistake {
	if event, attempt, ok := a.Delivery(); ok && attempt > 0 {
		return known.event(path, event)
	}
	if instance, ok := a.Worker(); ok && instance > 0 || strings.HasPrefix(string(a), "chore ") {
		return nil
	}
	return wrong(path, `unknown actor %.60q: expected "EVENT#N", "worker N" or "chore NAME (N)"`, a)
}
