package trial

import (
	"slices"

	"github.com/redeliver/redeliver/faults"
	"github.com/redeliver/redeliver/internal/sqltext"
	"github.com/redeliver/redeliver/models"
)

// disturbances is what is left of a plan's faults, holds and turns.
type disturbances struct {
	faults map[models.Point][]models.Fault
	holds  []models.Hold
	// holding lists the holds in force, the oldest first, and held the steps that any has parked.
	holding []*hold
	held    []*hold
	turns   []string
	// disturbed is set once a fault has fired or a hold has taken effect.
	disturbed bool
	// shared is set when an instance may have several deliveries, so that whose a step is can only be guessed.
	shared bool
}

// A hold in force parks one step.
type hold struct {
	step      *step
	at, until models.Point
	together  bool
	// stall is the fault that it comes from, if any.
	stall []models.Fault
}

func newDisturbances(plan models.Plan) disturbances {
	d := disturbances{faults: map[models.Point][]models.Fault{}, holds: slices.Clone(plan.Holds), turns: plan.Turns, shared: plan.Free > 0}
	for _, f := range plan.Faults {
		d.faults[f.At] = append(d.faults[f.At], f)
	}
	return d
}

func (t *trial) missed() (points []models.Point) {
	for _, f := range t.plan.Faults {
		if slices.Contains(t.faults[f.At], f) {
			points = append(points, f.At)
		}
	}
	for _, h := range t.holds {
		points = append(points, h.At)
	}
	return points
}

// strike fires the first of the plan's faults at a point that is of one of the kinds.
func (t *trial) strike(at models.Point, kinds ...models.FaultKind) []models.Fault {
	i := slices.IndexFunc(t.faults[at], func(f models.Fault) bool { return slices.Contains(kinds, f.Kind) })
	if i < 0 {
		return nil
	}
	f := t.faults[at][i]
	t.faults[at] = slices.Delete(t.faults[at], i, i+1)
	t.disturbed, t.rung = true, 0
	t.epoch++
	return []models.Fault{f}
}

// strikeAt is strike for a step. It returns the fault, or the zero one.
func (t *trial) strikeAt(s *step, kinds ...models.FaultKind) models.Fault {
	if len(t.faults) > 0 {
		for _, at := range s.points() {
			if struck := t.strike(at, kinds...); struck != nil {
				s.Faults = append(s.Faults, struck...)
				return struck[0]
			}
		}
	}
	return models.Fault{}
}

// before returns the order for a step that is about to run.
func (t *trial) before(s *step) faults.Order {
	if s.session == nil {
		f := t.strikeAt(s, models.CutBefore)
		return faults.Order{Fault: f.Kind, How: f.How}
	}
	if s.Beside = s.session.Beside(); s.Beside {
		if f := t.strikeAt(s, models.CutIdle); f.Kind != "" {
			s.session.CutBeside(f.How)
			s.instance.spoilt, t.stale = true, true
		}
	}
	f := t.strikeAt(s, models.CutBefore)
	if f.Kind == "" && !sqltext.IsBegin(s.Fingerprint) && !sqltext.IsRollback(s.Fingerprint) {
		f = t.strikeAt(s, models.SQLError)
	}
	return faults.Order{Fault: f.Kind, How: f.How, Inside: t.planned(s, true) >= 0}
}

// after decides what becomes of the reply of a step that has run.
func (t *trial) after(s *step) {
	if slices.ContainsFunc(s.Faults, func(f models.Fault) bool { return f.Kind == models.CutBefore }) {
		return
	}
	kinds := []models.FaultKind{models.CutAfter, models.Crash, models.Network}
	if s.session == nil {
		kinds = kinds[:2]
	}
	f := t.strikeAt(s, kinds...)
	s.reply = faults.Order{Fault: f.Kind, How: f.How}
}

// planned returns the index of the plan's hold for a step, or -1.
func (t *trial) planned(s *step, inside bool) int {
	if len(t.holds) == 0 {
		return -1
	}
	points := s.points()
	return slices.IndexFunc(t.holds, func(h models.Hold) bool { return h.Inside == inside && slices.Contains(points[:], h.At) })
}

// hold reports whether a step whose turn it is must stay where it is.
func (t *trial) hold(s *step) bool {
	if t.plan.Free > 0 {
		return false
	}
	if id, _, ok := s.actor.name.Delivery(); ok && len(t.turns) > 0 {
		return id != t.turns[0]
	}
	if i := slices.IndexFunc(t.holding, func(h *hold) bool { return h.step == s }); i >= 0 {
		return !t.over(t.holding[i]) || !t.lift(t.holding[i])
	}
	// Reaching this step may be what another's hold waits for.
	for _, h := range t.holding {
		if points := s.points(); slices.Contains(points[:], h.until) {
			t.lift(h)
			t.alarm = t.now
			return true
		}
	}
	h := &hold{step: s, at: s.point()}
	if i := t.planned(s, s.state == halfway); i >= 0 {
		h.until, h.together = t.holds[i].Until, t.holds[i].Together && !t.Traits.Serial
		t.shared = t.shared || h.together
		t.holds = slices.Delete(t.holds, i, i+1)
	} else if s.state == halfway || t.strikeAt(s, models.Stall).Kind == "" {
		return false
	} else {
		h.stall, s.Faults = s.Faults, nil
		t.stall(h)
	}
	t.holding, t.held, t.disturbed = append(t.holding, h), append(t.held, h), true
	if s.numbered {
		s.Held = true
		t.write(s)
	}
	if t.habits.background {
		t.touch()
	}
	t.alarm = t.now
	return true
}

// stall lets time pass for a held step. A delivery is meanwhile sent again, as
// a broker's visibility time-out would have it.
func (t *trial) stall(h *hold) {
	if a := h.step.actor; a.entry != nil && len(a.entry.Events) > 0 {
		t.pushFront(&entry{Delivery: a.entry.Delivery})
		h.until = models.Point{Actor: models.DeliveryActor(a.entry.Events[0], t.sent[a.entry.Events[0]]+1)}
	}
	if t.Rules.MaxDelay > t.passed {
		t.delay(t.Rules.MaxDelay)
		t.runChores()
	}
}

// wasHeld reports whether a hold parked the step, or the round trip that prepared it.
func (t *trial) wasHeld(s *step) bool {
	i := slices.IndexFunc(t.held, func(h *hold) bool { return h.at == s.Point() })
	if i >= 0 {
		s.Faults = slices.Concat(t.held[i].stall, s.Faults)
	}
	return i >= 0
}

// over reports whether the delivery or chore that a hold waits for has ended, and its work drained.
func (t *trial) over(h *hold) bool {
	if _, worker := h.until.Actor.Worker(); worker || h.until.Actor == "" {
		return !t.dirty && len(t.active) == 0 && (t.empty() || !t.peek().urgent)
	}
	return !t.dirty && !t.awaitsDelivery(h) && !slices.ContainsFunc(t.active, func(a *actor) bool { return a.name == h.until.Actor })
}

// awaitsDelivery reports whether a hold waits for a delivery or a chore that has not begun.
func (t *trial) awaitsDelivery(h *hold) bool {
	if id, attempt, ok := h.until.Actor.Delivery(); ok {
		return t.sent[id] < attempt
	}
	_, worker := h.until.Actor.Worker()
	return !worker && h.until.Actor != "" &&
		!slices.ContainsFunc(t.history.Attempts, func(a models.Attempt) bool { return a.Actor == h.until.Actor })
}

func (t *trial) isHeld(a *actor) bool {
	return slices.ContainsFunc(t.holding, func(h *hold) bool { return h.step.actor == a })
}

// lift ends a hold and gives its actor the next turn.
func (t *trial) lift(h *hold) bool {
	t.holding = without(t.holding, h)
	if a := h.step.actor; a.entry != nil {
		t.active = slices.Insert(without(t.active, a), 0, a)
	} else {
		t.current = a
		t.touch()
	}
	return true
}

// liftOldest is the last resort, when nothing else can run.
func (t *trial) liftOldest() bool {
	if t.starts() || slices.ContainsFunc(t.steps, func(s *step) bool { return s.notBefore.After(t.now) }) {
		return false
	}
	if len(t.turns) > 0 {
		t.turns = t.turns[1:]
		return true
	}
	if len(t.holding) == 0 {
		return false
	}
	if h := t.holding[0]; len(t.holding) == 1 && len(t.active) <= 1 && t.awaitsDelivery(h) {
		t.history.Missed = append(t.history.Missed, h.until) // nothing overtook it
	}
	return t.lift(t.holding[0])
}

// yield sends an actor that is waiting for the others to the back, and lets those go that wait for it.
func (t *trial) yield(a *actor) {
	t.active = append(without(t.active, a), a)
	for _, h := range slices.Clone(t.holding) {
		if h.until.Actor == a.name {
			t.lift(h)
		}
	}
	t.passTurn(a)
}

func (t *trial) passTurn(a *actor) {
	if id, _, _ := a.name.Delivery(); len(t.turns) > 0 && t.turns[0] == id {
		t.turns = t.turns[1:]
	}
}
