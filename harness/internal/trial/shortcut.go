package trial

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A shortcut lets a gate do the scheduler's work for its own step while the loop
// sleeps. That spares each step four switches between goroutines, and decides
// nothing that the loop would have decided otherwise.
type shortcut struct {
	// The loop holds the lock unless it sleeps, which it does until wakes.
	sync.Mutex
	trial *trial
	wakes time.Time
	poke  chan struct{}
	// queued counts the events on their way to the loop, which nothing may overtake.
	queued atomic.Int64
}

// take reports whether it has handled a step's event.
func (c *shortcut) take(e event) bool {
	if !c.TryLock() {
		return false
	}
	defer c.Unlock()
	t, s := c.trial, e.step
	if t == nil || c.queued.Load() > 0 || !t.plain(e) {
		return false
	}
	t.tick()
	t.handle(e)
	if len(s.order) == 0 && t.err == nil && (t.plan.Free > 0 || t.thinking() == nil) && slices.ContainsFunc(t.active, t.releaseAny) {
		t.moved = t.now
	}
	if len(s.order) == 0 || t.err != nil || t.alarm.Before(c.wakes) || s.state == running && t.eager(s) {
		select {
		case c.poke <- struct{}{}:
		default:
		}
	}
	return true
}

// plain reports whether an event leaves nobody else anything to do. The result
// of a step that a fault awaits is never plain: killing an instance waits for its gates.
func (t *trial) plain(e event) bool {
	if len(t.active) == 0 || t.habits.background || len(t.turns) > 0 || closed(e.instance.dead) || !e.instance.active {
		return false
	}
	for _, s := range t.steps {
		aside := s.state == waiting && t.isHeld(s.actor) || s.state == running && t.plan.Free > 0
		if s.state == blocked || s != e.step && !aside {
			return false
		}
	}
	if e.result == nil {
		return true
	}
	points := e.step.points()
	return len(t.faults[points[0]])+len(t.faults[points[1]]) == 0
}
