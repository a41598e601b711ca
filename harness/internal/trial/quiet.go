package trial

import (
	"slices"
	"time"
)

// A delivery that is between steps is waited for, or the schedule would depend
// on the machine's load. But it may itself be waiting, out of sight, for an
// actor that is held. So after longQuiet the others go on, and from then on
// shortQuiet is enough at that place.
const (
	longQuiet  = time.Second
	shortQuiet = 15 * time.Millisecond
)

// thinking returns a delivery that everything else has to wait for, or nil.
func (t *trial) thinking() *actor {
	for _, a := range t.active {
		if t.hasStep(a) {
			continue
		}
		// Going quiet only means something if a held or woken actor could go instead.
		if len(t.holding) == 0 && len(t.turns) == 0 && !slices.ContainsFunc(t.active, t.hasStep) {
			return a
		}
		key := a.lastKey
		if t.shared && a.total > 0 { // whose step came last is a guess, so all places count as one
			key = "shared, midway"
		}
		patience := t.quiet(t.habits.waits[key] || t.habits.waits[a.lastKey])
		if t.Traits.Queue { // a job must not be disturbed while it is being enqueued
			patience = t.Rules.StartTimeout / 2
		}
		if !a.instance.awake {
			patience += longQuiet + 3*t.habits.boot
		}
		if !t.due(a.since.Add(patience)) {
			return a
		}
		if !t.habits.waits[key] && !t.habits.waits[a.lastKey] && a.instance.awake {
			t.learn(func(h *habits) { h.waits[key] = true })
		}
		t.passTurn(a)
	}
	return nil
}

// quiet is how long a delivery is waited for, where it is or is not known to wait for something out of sight.
func (t *trial) quiet(known bool) time.Duration {
	if known && t.Patience == 0 {
		return shortQuiet + 2*t.habits.think
	}
	return min(longQuiet, t.Rules.Timeout/4) + 2*t.habits.think
}

// releaseOwnWorker lets a step of the worker go on whose instance a delivery has
// gone quiet: the worker may have the connection or the mutex that it needs. A
// poll goes soon. Other work might only be ahead of an ack that is on its way.
func (t *trial) releaseOwnWorker(a *actor) bool {
	for _, s := range t.steps {
		if s.actor != t.workers[a.instance.slot] || t.Traits.Queue {
			continue
		}
		_, routine := t.habits.routines[s.key]
		key, patience := "worker\n"+a.lastKey, shortQuiet
		if !routine {
			patience = t.quiet(t.habits.waits[key])
		}
		if t.due(a.since.Add(patience)) && t.ready(s) {
			if !routine && !t.habits.waits[key] && a.instance.awake {
				t.learn(func(h *habits) { h.waits[key] = true })
			}
			t.release(s)
			return true
		}
	}
	return false
}

// paused notes how long a delivery took to come to its next step, or to its answer.
func (t *trial) paused(a *actor) {
	if pause := t.now.Sub(a.since); t.Probe && a.total > 0 && (a.warm || len(t.plan.Events) == 1) && pause > t.habits.think {
		t.learn(func(h *habits) { h.think = pause })
	}
}

// trailing reports whether what a nacked delivery had begun may still be going on.
func (t *trial) trailing() bool {
	if !t.habits.trails || len(t.active) > 0 {
		return false
	}
	open := slices.ContainsFunc(t.slots, func(in *instance) bool { return in != nil && in.refused && in.active && in.door.Holding() })
	return !t.due(t.lastTrail.Add(shortQuiet)) || open && !t.due(t.lastTrail.Add(10*shortQuiet))
}
