package trial

import (
	"slices"
	"strings"
	"time"

	"github.com/redeliver/redeliver/models"
)

// A lockWait is what is known about why a step has not finished.
type lockWait struct {
	since, next time.Time
	looks       int
	// on holds the backends that it waits for, and by the actor of one of them.
	on []uint32
	by *actor
}

// watchLocks asks Postgres about the steps that may be, or may no longer be,
// waiting for a lock. It reports whether the loop should go round again at once.
func (t *trial) watchLocks() (again bool) {
	stale := t.stale
	t.stale = false
	for _, s := range slices.Clone(t.steps) {
		if s.session == nil || s.state != running && s.state != blocked || !t.worthLooking(s, stale) {
			continue
		}
		pids, err := t.gate.Blockers(t.ctx, s.session.PID())
		if err != nil {
			t.fail(err)
			return true
		}
		s.lock.looks++
		s.lock.next, s.lock.on = t.now.Add(max(t.now.Sub(s.lock.since)/4, time.Millisecond)), pids
		if t.due(s.lock.next); len(pids) == 0 {
			if s.state == blocked { // it has woken, and is not likely to wait twice
				s.lock.looks, again = eagerLooks, true
			}
			again = again || t.eager(s)
			s.state, s.lock.by = running, nil
			continue
		}
		again = again || s.state == running
		t.block(s)
	}
	return again
}

const (
	// eagerLooks are made back to back, since a timer would take a whole millisecond.
	eagerLooks = 8
	// firstLook is how long any other step runs before it is asked about.
	firstLook = 2 * time.Millisecond
)

func (t *trial) worthLooking(s *step, stale bool) bool {
	switch {
	case s.state == blocked:
		return stale || t.due(s.lock.next)
	case t.eager(s):
		return true
	}
	return t.due(s.lock.since.Add(firstLook)) && t.due(s.lock.next)
}

// mayUnlock reports whether a step that has run may have freed a lock.
func mayUnlock(s *step) bool {
	verb, _, _ := strings.Cut(s.Result, " ")
	return !s.Open || s.Code != "" || !s.prepare && !slices.Contains([]string{"BEGIN", "INSERT", "UPDATE", "DELETE"}, verb)
}

// eager reports whether a step is likely enough to wait that it pays to look at once.
func (t *trial) eager(s *step) bool {
	return s.lock.looks < eagerLooks && !s.prepare && t.habits.blocks[s.Fingerprint] && t.contended()
}

// contended reports whether an actor that is being kept waiting could hold a lock.
func (t *trial) contended() bool {
	return t.plan.Free == 0 && slices.ContainsFunc(t.steps, func(s *step) bool {
		return s.state != running && (s.state != waiting || s.Beside || s.instance.door.Holding())
	})
}

// block parks a step that waits for a lock, and lets the lock's holder go on.
// With one waiter at a time, who wakes is never left to chance.
func (t *trial) block(s *step) {
	fresh := s.state == running
	if !t.habits.blocks[s.Fingerprint] {
		t.learn(func(h *habits) { h.blocks[s.Fingerprint] = true })
	}
	s.state, s.lock.by = blocked, t.holder(s.lock.on)
	if s.lock.by != nil {
		s.BlockedBy = s.lock.by.name
	}
	// A poll may yet turn out to be idle, however long it waits.
	if _, routine := t.habits.routines[s.key]; fresh && !s.passes && !s.prepare && (!routine || s.actor.entry != nil) {
		t.number(s)
		t.write(s)
	}
	if cycle := t.cycle(s); fresh && len(cycle) > 0 {
		victim := s
		if i := slices.IndexFunc(cycle, func(s *step) bool { return s.actor.name == t.plan.Victim }); i >= 0 {
			victim = cycle[i]
		}
		victim.session.Deadlock()
		victim.state, victim.lock = running, lockWait{looks: eagerLooks, since: t.now.Add(longQuiet)}
		t.disturbed = true
		t.epoch++
		return
	}
	if s.lock.by == nil || s.lock.by == s.actor && s.actor.entry != nil {
		s.lock.by = nil // no schedule can end this wait, so it counts toward the time-out
	}
	t.passTurn(s.actor)
	for _, h := range slices.Clone(t.holding) {
		if h.step.actor == s.lock.by {
			t.lift(h)
		}
	}
}

// holder returns the actor to whom one of the backends belongs, or nil.
func (t *trial) holder(pids []uint32) *actor {
	for _, s := range t.steps {
		if s.session != nil && slices.Contains(pids, s.session.PID()) {
			return s.actor
		}
	}
	for _, in := range t.slots {
		if in != nil && in.active && in.door.Has(pids) {
			for session, tx := range in.txs {
				if tx.actor != nil && slices.Contains(pids, session.PID()) && (tx.actor.entry == nil || slices.Contains(t.active, tx.actor)) {
					return tx.actor
				}
			}
			if a := t.deliveryOn(in); a != nil {
				return a
			}
			if a := t.workers[in.slot]; t.isHeld(a) {
				return a
			}
		}
	}
	return nil
}

// cycle returns the steps of a deadlock that start is part of, or nil.
func (t *trial) cycle(start *step) []*step {
	var walk func(path []*step) []*step
	walk = func(path []*step) []*step {
		for _, s := range t.steps {
			if s.state != blocked || !slices.Contains(path[len(path)-1].lock.on, s.session.PID()) {
				continue
			}
			if s == start {
				return path
			}
			if !slices.Contains(path, s) {
				if found := walk(append(path, s)); found != nil {
					return found
				}
			}
		}
		return nil
	}
	return walk([]*step{start})
}

// Victims returns the actors that could have lost a history's deadlock and did not.
func Victims(h *models.History) (others []models.Actor) {
	for _, s := range h.Steps {
		if s.Code == models.DeadlockDetected && s.BlockedBy != "" && s.BlockedBy != h.Plan.Victim {
			others = append(others, s.BlockedBy)
		}
	}
	return others
}
