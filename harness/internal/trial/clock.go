package trial

import (
	"cmp"
	"slices"
	"time"

	"github.com/redeliver/redeliver/models"
)

// clock is the time that has been made to pass in a trial.
type clock struct {
	passed time.Duration
	// rung counts the waits since the last fault.
	rung int
}

// wait lets time pass for work that is stuck, more with each call, as it would
// while a broker backs off: a claim that expires is no stuck claim. With all it
// goes to the limit. It reports false once the limit has been reached.
func (t *trial) wait(all bool) bool {
	limit := cmp.Or(t.Rules.MaxDelay, 30*24*time.Hour)
	ladder := []time.Duration{0, min(2*time.Minute, limit), min(2*time.Hour, limit), limit}
	from := ladder[t.rung]
	if t.rung = min(t.rung+1, len(ladder)-1); all {
		t.rung = len(ladder) - 1
	}
	if ladder[t.rung] == from {
		return false
	}
	t.age(ladder[t.rung] - from)
	t.runChores()
	return true
}

// backOff precedes the redelivery of an entry that keeps being refused. It
// reports whether it put something in front of it.
func (t *trial) backOff(e *entry) bool {
	left := t.Rules.MaxAttempts - e.refusals
	if !t.disturbed || e.epoch != t.epoch || e.waited == e.refusals || len(t.holding) > 0 {
		return false
	}
	e.waited = e.refusals
	if patience := t.patience(); patience > 0 {
		e.notBefore = t.now.Add(patience >> min(left, 30))
	}
	return (e.refusals >= 2 || left == 1) && t.wait(left == 1)
}

// patience is the real time that recovering from a fault may take.
func (t *trial) patience() time.Duration {
	if t.habits.slow && t.disturbed {
		return max(t.Patience, t.Rules.Timeout)
	}
	return t.Patience
}

// delay lets a plan's time pass. All of it together stays within max_delay.
func (t *trial) delay(d time.Duration) {
	if t.disturbed && t.Rules.MaxDelay > 0 {
		d = min(d, t.Rules.MaxDelay-t.passed)
	}
	if d > 0 {
		t.age(d)
	}
}

func (t *trial) age(d time.Duration) {
	moved, _, err := t.tracker.Age(t.ctx, d, func(table, column string) bool { return t.Movable == nil || t.Movable(table, column) })
	if err == nil && t.redis != nil {
		err = t.redis.Age(t.ctx, d)
	}
	if err != nil {
		t.fail(err)
	}
	for _, column := range moved {
		if state := &t.history.State; !slices.Contains(state.Aged, column) {
			state.Aged = append(state.Aged, column)
		}
	}
	t.passed += d
	// Time that moved nothing leaves nothing for a reference to repeat or a reader to see.
	if len(moved) == 0 && t.redis == nil && t.Rules.MaxDelay == 0 {
		return
	}
	t.history.Attempts = append(t.history.Attempts, models.Attempt{Delay: d, Start: t.position, End: t.position})
	t.record(nil, models.Step{Kind: models.Waited, Text: d.String()})
	if t.habits.background {
		t.touch()
	}
}

func (t *trial) runChores() {
	for _, chore := range slices.Backward(t.Rules.Chores) {
		t.pushFront(&entry{Delivery: models.Delivery{Chore: chore.Name}, urgent: true})
	}
}
