package trial

import (
	"errors"
	"slices"
	"time"

	"github.com/redeliver/redeliver/models"
)

// maxWatched bounds the deliveries whose states are compared, as each reading costs all the changes so far.
const maxWatched = 200

// drain is the state of waiting for background work to end.
type drain struct {
	// dirty is set from anything that may give a worker work until that has drained.
	dirty                  bool
	dirtySince, lastEffect time.Time
	nextQuery              time.Time
	// unsettled holds the attempts whose work may still be going on.
	unsettled []int
	// current is the worker that had the last effect.
	current *actor
	// repeated holds the questions that workers have asked since the last effect.
	repeated map[string]bool
	// followed is set once a worker has acted on the last answer.
	followed bool
	// news is the event that the last answer was the first for, if it was.
	news string
	// owesTime is set when a worker was stopped halfway, so that its lease has to run out.
	owesTime bool
	// postponed is set when the plan went on with work still pending.
	postponed bool

	// watching is set during the watch at the end, and leaving is when that was over.
	watching  bool
	leaving   time.Time
	sightings map[string]*sighting
	// seen is the state after the last attempt that Options.Same was asked about.
	seen models.State
}

// touch notes that something happened which a worker could act on.
func (t *trial) touch() {
	if !t.dirty {
		t.dirtySince = t.now
	}
	t.dirty, t.lastEffect, t.nextQuery, t.repeated = t.Idle == 0, t.now, t.now, nil
	for _, in := range t.slots {
		if in != nil {
			clear(in.rounds)
		}
	}
}

func (t *trial) cameUp() {
	if t.lastEffect = t.now; t.dirty {
		t.touch()
	}
}

// ended notes the end of a delivery or a chore.
func (t *trial) ended(a *actor) {
	t.unsettled, t.lastEffect, t.followed = append(t.unsettled, a.attempts...), t.now, false
	if id, attempt, _ := a.name.Delivery(); attempt == 1 && !t.disturbed {
		t.news = id
	} else {
		t.news = ""
	}
	if t.habits.background {
		t.touch()
		t.dirtySince = t.now
		return
	}
	t.markSettled()
}

// markSettled closes the attempts whose work is over.
func (t *trial) markSettled() {
	if len(t.unsettled) == 0 {
		return
	}
	idle := false
	if t.Same != nil && t.err == nil && len(t.history.Attempts) <= maxWatched {
		tables, err := t.tracker.Peek(t.ctx)
		if err != nil {
			t.fail(err)
		}
		state := models.State{Tables: append(tables, t.calls()...), Clock: t.history.State.Clock}
		idle, t.seen = t.Same(t.seen, state), state
	}
	for _, i := range t.unsettled {
		attempt := &t.history.Attempts[i]
		attempt.End, attempt.Idle = max(attempt.End, t.position-1), idle
	}
	t.unsettled = t.unsettled[:0]
}

// settle ends the drain if the work is over, or lets time pass if it is stuck.
// It reports whether it did either.
func (t *trial) settle() bool {
	last := t.last()
	if t.due(t.dirtySince.Add(3*t.Rules.Timeout + t.patience() + time.Duration(len(t.unsettled))*10*time.Millisecond)) {
		return t.giveUp(last) // it has effects without end
	}
	if t.starts() || slices.ContainsFunc(t.slots, func(in *instance) bool { return !t.rests(in) }) ||
		slices.ContainsFunc(t.active, func(a *actor) bool { return !t.isHeld(a) }) {
		return false
	}
	polled := !slices.ContainsFunc(t.slots, func(in *instance) bool { return !t.polled(in, t.disturbed || t.Patience > 0) })
	if t.Rules.Settled != "" && t.isSettled() {
		t.owesTime = false
		return t.drained()
	}
	if !polled || t.stalling() {
		return false
	}
	switch {
	case last && (t.owesTime || t.disturbed && t.Rules.Settled != "") && t.wait(t.Rules.Settled == ""):
		t.touch()
		return true
	case t.Rules.Settled == "":
		return t.drained()
	case !last && t.disturbed || t.due(t.lastEffect.Add(t.Rules.Timeout+t.patience())):
		return t.giveUp(last)
	}
	return false
}

// last reports whether only background work is left.
func (t *trial) last() bool { return t.empty() && len(t.holding) == 0 }

func (t *trial) drained() bool {
	if t.dirty, t.postponed = false, t.owesTime && !t.last(); len(t.holding) == 0 && !t.owesTime {
		t.markSettled()
	}
	return true
}

// giveUp goes on with work still pending. At the end of the plan that is a finding.
func (t *trial) giveUp(last bool) bool {
	t.dirty, t.postponed, t.history.Undrained = false, !last, last
	for _, in := range t.slots {
		if in != nil && last {
			t.kill(in)
			t.steps = nil
		}
	}
	return true
}

// stalling reports whether a stalled worker's lease should still be given real time to run out.
func (t *trial) stalling() bool {
	patience := t.Rules.Watch
	if t.Traits.Queue {
		patience = t.Rules.Timeout
	}
	return slices.ContainsFunc(t.holding, func(h *hold) bool { return h.stall != nil && h.step.actor.entry == nil }) &&
		!t.due(t.lastEffect.Add(patience))
}

// isSettled runs the user's query, less and less often while nothing happens.
func (t *trial) isSettled() bool {
	if !t.due(t.nextQuery) {
		return false
	}
	t.nextQuery = t.now.Add(min(time.Millisecond+t.now.Sub(t.lastEffect)/4, 50*time.Millisecond))
	t.due(t.nextQuery)
	answer, err := t.tracker.Query(t.ctx, t.Rules.Settled)
	if err == nil && (len(answer.Columns) != 1 || answer.Columns[0].Type != "bool") {
		err = errors.New("it must return one boolean")
	}
	if err != nil {
		t.fail(&QueryError{"Settled", 0, "the settled query", err})
		return false
	}
	return len(answer.Rows) > 0 && answer.Rows[0][0] == "t"
}

// rests reports whether an instance's worker is between jobs: it has no step to
// take and no transaction open, and the pause is longer than any seen within a job.
func (t *trial) rests(in *instance) bool {
	if in == nil || !in.active || in.slot == 0 {
		return true
	}
	worker := t.worker(in)
	if t.pending(worker) {
		return false
	}
	pause := time.Duration(0)
	if t.habits.works || t.Patience > 0 {
		pause = 2 * t.habits.lag
	}
	if t.pastLag() {
		pause = min(pause, 10*shortQuiet)
	}
	if t.Rules.Settled != "" {
		pause = min(pause, t.Rules.Watch/4)
	}
	if t.habits.works && !t.finds() {
		// With no poller to come round, a pause is all the evidence that there is.
		if pause += 5 * time.Millisecond; !t.followed {
			pause += t.Rules.Watch / 8
		}
		if !t.followed && t.habits.followed[t.news] { // work is due, however busy the machine
			pause += longQuiet
		}
	}
	for _, tx := range in.txs {
		if tx.busy && !slices.Contains(t.active, tx.actor) && !t.stopped(worker) && in.door.Holding() {
			pause = max(pause, t.Rules.Timeout)
		}
	}
	if !in.awake && t.owesTime && t.habits.longestPeriod() == 0 {
		pause = max(pause, 2*t.habits.boot) // it may recover work as it starts
	}
	if in.unretried != "" && !t.Traits.Queue {
		pause = max(pause, t.Rules.Watch/2, t.patience())
	}
	return t.due(t.lastEffect.Add(pause))
}

// pastLag reports whether the work of a timed delivery has come, after the long pause that it begins with.
func (t *trial) pastLag() bool {
	return t.Timed > 0 && len(t.history.Attempts) <= t.Timed && !t.disturbed && t.followed && t.lastEffect.Sub(t.dirtySince) > t.habits.lag/2
}

// pending reports whether a worker has a step to take that may have an effect.
func (t *trial) pending(worker *actor) bool {
	return slices.ContainsFunc(t.steps, func(s *step) bool {
		_, routine := t.habits.routines[s.key]
		return s.actor == worker && (s.state != waiting || !routine && !t.repeated[s.key]) &&
			!slices.ContainsFunc(t.holding, func(h *hold) bool { return h.step == s })
	})
}

func (t *trial) finds() bool {
	for _, r := range t.habits.routines {
		if r.finds && r.period > 0 {
			return true
		}
	}
	return false
}

// polled reports whether an instance's pollers have all come round without
// effect since the last one. Unless every is set, only those known to find work count.
func (t *trial) polled(in *instance, every bool) bool {
	if in == nil || !in.active || in.slot == 0 || t.stopped(t.workers[in.slot]) {
		return true
	}
	for key, r := range t.habits.routines {
		if r.period == 0 || !r.finds && !every || r.churns || in.rounds[key] >= 2 {
			continue
		}
		// A poller that has died, or is another instance's to run, never comes round.
		patience := 3*r.period + longQuiet
		if in.spoilt { // it was faulted, and may be backing off
			patience += t.Rules.Timeout
		}
		if !in.awake {
			patience += 3 * t.habits.boot
		}
		if !t.due(t.lastEffect.Add(patience)) {
			return false
		}
		if r.guessed && !r.finds && !t.disturbed && in.slot == 1 { // it was no poller
			r.period = 0
			t.learn(func(h *habits) { h.routines[key] = r })
		}
	}
	return true
}

// watched reports whether the watch at the end of a trial is over.
func (t *trial) watched() bool {
	watch := t.Idle
	if t.habits.background || t.Until != nil {
		watch = max(watch, t.Patience)
	}
	if t.Rules.Settled != "" && !t.Probe && t.Idle == 0 {
		watch = min(watch, t.Rules.Watch/4)
	}
	if t.Idle > 0 && t.Traits.NoHandshake && t.plan.Deliveries == nil {
		watch += 2 * t.habits.boot
	}
	if !t.due(t.lastEffect.Add(watch)) || t.Until != nil && !closed(t.Until) || t.plan.Deliveries == nil && t.awaitsRepeat() {
		if !t.watching {
			t.watching, t.alarm = true, t.now
		}
		return false
	}
	// Let a poller end its round, so that its instance can stay.
	if t.watching = false; t.leaving.IsZero() {
		t.leaving = t.now
	}
	return !t.habits.background || t.due(t.leaving.Add(20*time.Millisecond)) ||
		!slices.ContainsFunc(t.slots, func(in *instance) bool { return in != nil && in.door.Holding() })
}
