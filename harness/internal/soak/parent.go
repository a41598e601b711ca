package soak

import (
	"math/rand/v2"
	"slices"

	"github.com/redeliver/redeliver/faults"
	"github.com/redeliver/redeliver/harness/internal/lab"
	"github.com/redeliver/redeliver/models"
)

// Plans stop growing here. Longer ones are slower, harder to judge, and rarely show more.
const (
	maxParentSteps = 300
	maxFaults      = 8
	maxHolds       = 3
	maxDuplicates  = 6
)

// A parent is a case whose trial showed new behaviour.
type parent struct {
	lab.Case
	// steps are its trial's, without their values. news indexes those that were new.
	steps []models.Step
	news  []int
}

func newParent(out lab.Outcome, news []int) parent {
	p := parent{Case: lab.Case{Plan: out.Plan.Clone(), Whole: out.Whole, Drawn: true}, news: news}
	missed := func(at models.Point) bool { return slices.Contains(out.History.Missed, at) }
	p.Plan.Faults = slices.DeleteFunc(p.Plan.Faults, func(f models.Fault) bool { return missed(f.At) })
	p.Plan.Holds = slices.DeleteFunc(p.Plan.Holds, func(h models.Hold) bool { return missed(h.At) })
	for _, s := range out.History.Steps {
		p.steps = append(p.steps, models.Step{Kind: s.Kind, Actor: s.Actor, Fingerprint: s.Fingerprint, Nth: s.Nth, Beside: s.Beside})
	}
	return p
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// child returns the parent with a change or two. repeats says whether duplicates and lost acks can happen.
func (p parent) child(random *rand.Rand, repeats bool) lab.Case {
	c := p.Case
	c.Plan = c.Plan.Clone()
	m := mutation{p, &c.Plan, random, repeats}
	for range 1 + random.IntN(2) {
		pick(random, m.fault, m.fault, m.fault, m.hold, m.hold, m.duplicate, m.swap, m.relent)()
	}
	return c
}

// A mutation changes a plan in the ways that a broker, a network or a scheduler could.
type mutation struct {
	parent
	plan    *models.Plan
	random  *rand.Rand
	repeats bool
}

// aim returns the index of a step, mostly at or just after one that was new.
func (m mutation) aim() int {
	if m.random.IntN(3) == 0 {
		return m.random.IntN(len(m.steps))
	}
	return min(pick(m.random, m.news...)+m.random.IntN(3), len(m.steps)-1)
}

func (m mutation) fault() {
	var choices []models.Fault
	step := m.steps[m.aim()]
	_, _, delivery := step.Actor.Delivery()
	_, worker := step.Actor.Worker()
	switch {
	case step.Gated() && (delivery || worker):
		choices = append(faults.At(step), models.Fault{Kind: models.Stall, At: step.Point()})
	case step.Kind == models.Answered && delivery && m.repeats:
		choices = faults.AtAck(step.Actor)
	default:
		return
	}
	m.plan.Faults = append(atMost(m.random, m.plan.Faults, maxFaults-1), pick(m.random, choices...))
}

func (m mutation) hold() {
	i := m.aim()
	step, later := m.steps[i], pick(m.random, m.steps[i:min(i+20, len(m.steps))]...)
	if !step.Gated() || later.Actor == step.Actor || later.Actor == "" || m.plan.Free > 0 {
		return
	}
	hold := models.Hold{At: step.Point(), Until: models.Point{Actor: later.Actor}}
	if later.Gated() && m.random.IntN(2) == 0 {
		hold.Until = later.Point()
	}
	m.plan.Holds = append(atMost(m.random, m.plan.Holds, maxHolds-1), hold)
}

func (m mutation) duplicate() {
	list := m.plan.Deliveries
	if i := m.random.IntN(len(list)); m.repeats && len(list[i].Events) > 0 && len(list) < len(m.plan.Events)+maxDuplicates {
		m.plan.Deliveries = slices.Insert(list, i+1+m.random.IntN(len(list)-i), list[i])
	}
}

func (m mutation) swap() {
	list := m.plan.Deliveries
	i := m.random.IntN(len(list))
	if j := min(i+1, len(list)-1); len(list[i].Events) > 0 && len(list[j].Events) > 0 {
		list[i], list[j] = list[j], list[i]
	}
}

// relent takes a disturbance out.
func (m mutation) relent() {
	if n := len(m.plan.Holds); m.random.IntN(2) == 0 && n > 0 {
		m.plan.Holds = atMost(m.random, m.plan.Holds, n-1)
	} else if n := len(m.plan.Faults); n > 0 {
		m.plan.Faults = atMost(m.random, m.plan.Faults, n-1)
	}
}

func atMost[T any](random *rand.Rand, list []T, most int) []T {
	for len(list) > most {
		i := random.IntN(len(list))
		list = slices.Delete(list, i, i+1)
	}
	return list
}
