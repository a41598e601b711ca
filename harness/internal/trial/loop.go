package trial

import (
	"context"
	"errors"
	"slices"
	"time"
)

func (t *trial) run() error {
	for slot := 1; slot <= t.instancesWanted(); slot++ {
		t.instance(slot)
	}
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	t.shortcut.Lock()
	defer t.shortcut.Unlock()
	// Every wait has a deadline. This one is for a mistake of ours, which must not hang the run.
	standstill := t.Rules.StartTimeout + 8*t.Rules.Timeout + 2*(t.Idle+t.Patience)
	for t.err == nil {
		t.tick()
		if len(t.events) > 0 {
			t.receive(<-t.events)
			continue
		}
		if t.advance() {
			t.moved = t.now
			continue
		}
		if t.finished() {
			break
		}
		if t.now.Sub(t.moved) > standstill {
			return errors.New("the scheduler came to a standstill")
		}
		t.sleep(timer)
	}
	return t.err
}

// sleep waits for an event or the alarm, and lends the trial to the shortcut meanwhile.
func (t *trial) sleep(timer *time.Timer) {
	if len(t.active) > 0 && !t.habits.background { // a step may begin to wait for a lock unheard
		t.due(t.now.Add(firstLook))
	}
	timer.Reset(t.alarm.Sub(t.now))
	var until <-chan struct{}
	if !closed(t.Until) {
		until = t.Until
	}
	if t.habits.background && len(t.active) == 0 && !t.starts() && !t.anyRunning() {
		defer func(since time.Time) { t.slept += time.Since(since) }(t.now)
	}
	c, e := &t.shortcut, event{}
	c.trial, c.wakes = t, t.alarm
	c.Unlock()
	select {
	case e = <-t.events:
	case <-c.poke:
	case <-timer.C:
	case <-until:
	case <-t.ctx.Done():
	}
	c.Lock()
	c.trial = nil
	if t.fail(context.Cause(t.ctx)); e.instance != nil {
		t.tick()
		t.receive(e)
	}
}

// tick reads the clock, and charges the deliveries that were not kept waiting by the schedule.
func (t *trial) tick() {
	now := time.Now()
	for _, a := range t.active {
		if !slices.ContainsFunc(t.steps, func(s *step) bool { return s.actor == a && s.parked() }) {
			a.spent += now.Sub(t.now)
		}
	}
	t.now, t.alarm = now, now.Add(time.Second)
}

func (t *trial) receive(e event) {
	t.shortcut.queued.Add(-1)
	t.handle(e)
}

func (t *trial) handle(e event) {
	switch in := e.instance; {
	case closed(in.dead):
	case e.result != nil:
		t.finish(e.step, *e.result, e.halfway)
	case e.step != nil && !in.active:
		in.backlog = append(in.backlog, e.step)
	case e.step != nil:
		t.arrive(e.step)
	case e.actor != nil:
		t.answered(e.actor, e.answers, e.err)
	case e.started != nil:
		in.target, in.awake = e.started, !t.Traits.NoHandshake || in.slot == 0
		t.cameUp()
	case e.err != nil:
		t.fail(&StartError{e.err, in.log.Take()})
	case !in.active:
		t.kill(in)
	case t.deliveryOn(in) == nil: // or else its answer, which may be an ack, is on the way
		t.bury(in, "exited")
	}
}

// advance makes one move, if any can be made without waiting.
func (t *trial) advance() bool {
	if t.watchLocks() || t.watchDeadlines() {
		return true
	}
	if t.plan.Free == 0 {
		if t.anyRunning() {
			return false
		}
		if a := t.thinking(); a != nil {
			return t.releaseOwnWorker(a)
		}
	}
	if slices.ContainsFunc(t.active, t.releaseAny) || t.wantsDelivery() && t.deliver() || t.dirty && t.settle() {
		return true
	}
	quiet := slices.ContainsFunc(t.active, func(a *actor) bool { return !t.hasStep(a) })
	if (!t.dirty || quiet) && t.plan.Free == 0 && t.liftOldest() {
		return true
	}
	return t.releaseWorker()
}

// anyRunning reports whether a step is with its server.
func (t *trial) anyRunning() bool {
	return slices.ContainsFunc(t.steps, func(s *step) bool { return s.state == running })
}

// finished reports whether nothing is left to do or to watch for.
func (t *trial) finished() bool {
	if len(t.active) > 0 || t.dirty || !t.empty() || t.starts() || t.trailing() ||
		slices.ContainsFunc(t.steps, func(s *step) bool { return s.state != waiting }) {
		return false
	}
	if t.postponed {
		t.postponed, t.alarm = false, t.now
		t.touch()
		return false
	}
	return t.watched()
}

// due reports whether a moment has come, and otherwise sets the alarm for it.
func (t *trial) due(at time.Time) bool {
	if at.After(t.now) && at.Before(t.alarm) {
		t.alarm = at
	}
	return !at.After(t.now)
}
