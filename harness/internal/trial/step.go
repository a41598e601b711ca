package trial

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redeliver/redeliver/faults"
	"github.com/redeliver/redeliver/internal/sqltext"
	"github.com/redeliver/redeliver/models"
)

type state int

const (
	waiting state = iota // at its gate, not yet run
	running
	blocked // on a lock
	halfway // run, with its implicit commit held
	done    // run, with its reply held
)

// A step is a request at a gate, from its arrival until its reply is let go.
type step struct {
	models.Step
	session  faults.Session
	prepare  bool
	instance *instance
	// background is set if it came through a worker's port.
	background bool
	order      chan faults.Order
	arrived    time.Time

	actor *actor
	state state
	// key is what habits know it by.
	key string
	// passes is set for one that is neither held, faulted nor recorded.
	passes bool
	// index is its place in the timeline; numbered is set once it has been
	// counted, and woke if it has finished since.
	index, ordinal int
	numbered, woke bool
	// notBefore keeps it waiting, and reply is what its gate is told afterwards.
	notBefore time.Time
	reply     faults.Order
	// changes is the size of the undo log before a routine that seems to write.
	changes int
	lock    lockWait
}

// parked reports whether it is the schedule that keeps the step's actor waiting.
func (s *step) parked() bool {
	return s.state != running && (s.state != blocked || s.lock.by != nil)
}

func (s *step) point() models.Point {
	if s.numbered {
		return s.Point()
	}
	return models.Point{Actor: s.actor.name, Step: s.Fingerprint, Nth: s.actor.counts[s.Fingerprint] + 1}
}

// points returns both of the step's addresses: by its statement, and by its number among the actor's steps.
func (s *step) points() [2]models.Point {
	return [2]models.Point{s.point(), {Actor: s.actor.name, Nth: cmp.Or(s.ordinal, s.actor.total+1)}}
}

func (t *trial) hasStep(a *actor) bool {
	return slices.ContainsFunc(t.steps, func(s *step) bool { return s.actor == a })
}

func (t *trial) probe(s *step) {
	pause := time.Millisecond
	lasting := s.Kind != models.SQL || sqltext.IsCommit(s.Fingerprint) || !s.InTx && !sqltext.IsBegin(s.Fingerprint)
	if s.actor.entry != nil && !t.probed[s.key] && (lasting || t.habits.background) {
		t.probed[s.key], pause = true, max(t.Rules.Watch/50, 3*time.Millisecond)
	}
	if t.position < 200 || pause > time.Millisecond {
		s.notBefore = t.now.Add(pause)
	}
}

// releaseAny lets one of the actor's steps, or replies, go.
func (t *trial) releaseAny(a *actor) bool {
	for _, s := range t.steps {
		if s.actor == a && t.ready(s) {
			t.release(s)
			return true
		}
	}
	return false
}

func (t *trial) ready(s *step) bool {
	return s.state == done || (s.state == waiting || s.state == halfway) && !t.hold(s) && t.due(s.notBefore)
}

func (t *trial) release(s *step) {
	switch s.state {
	case done:
		t.markWoke(s)
		t.steps, s.actor.since = without(t.steps, s), t.now
		s.order <- s.reply
	case halfway:
		s.state = running
		s.order <- faults.Order{}
	default:
		var order faults.Order
		if !s.prepare && !s.passes {
			order = t.before(s)
		}
		if s.actor.entry == nil && !s.prepare {
			t.weigh(s)
		}
		s.state, s.lock = running, lockWait{since: t.now}
		s.order <- order
	}
}

// finish takes the result of a step that has run.
func (t *trial) finish(s *step, result models.Step, half bool) {
	s.Result, s.Rows, s.Code, s.Error = result.Result, result.Rows, result.Code, result.Error
	s.Wrote, s.Committed, s.Open = result.Wrote, result.Committed, result.Open
	resumed := s.numbered
	s.state, t.stale = done, t.stale || mayUnlock(s)
	if half {
		s.state = halfway
	}
	idle := s.actor.entry == nil && !s.prepare && !resumed && t.isIdle(s)
	if !s.passes && !idle && (!s.prepare || s.Code != "") {
		if t.number(s); !half {
			t.after(s)
		}
		t.write(s)
		s.woke = resumed
		t.progressed(s)
	}
	if s.passes && s.Committed && !s.instance.used && !t.habits.seeds {
		t.learn(func(h *habits) { h.seeds = true })
	}
	if s.session != nil && !s.prepare {
		t.follow(s, idle)
	}
	switch {
	case slices.ContainsFunc(s.Faults, func(f models.Fault) bool { return f.Kind == models.Crash }):
		t.markWoke(s)
		t.bury(s.instance, "killed")
	case s.state == done && (s.passes || s.actor.entry == nil && !s.woke || t.plan.Free > 0):
		t.release(s)
	}
}

// markWoke records the end of a wait when its turn comes: it can be heard of before the commit that caused it.
func (t *trial) markWoke(s *step) {
	if s.woke {
		t.record(s.instance, models.Step{Kind: models.Woke, Actor: s.actor.name, Conn: s.Conn, Result: s.Result, Code: s.Code, Error: s.Error})
	}
}

// number gives a step its address, once it is certain to be part of the history.
func (t *trial) number(s *step) {
	if a := s.actor; !s.numbered {
		a.counts[s.Fingerprint]++
		a.total++
		s.Actor, s.Nth, s.ordinal, s.numbered = a.name, a.counts[s.Fingerprint], a.total, true
		s.Held = t.wasHeld(s)
		if s.session != nil {
			s.Conn = cmp.Or(t.conns[s.session], len(t.conns)+1)
			t.conns[s.session] = s.Conn
		}
	}
}

// write puts a step in the timeline, or brings its entry up to date.
func (t *trial) write(s *step) {
	if s.index < 0 {
		s.index = t.record(s.instance, s.Step)
		s.actor.last = s.index
		return
	}
	entry := &t.history.Steps[s.index]
	s.At, s.Instance, s.Log = entry.At, entry.Instance, entry.Log
	*entry = s.Step
}

// progressed notes what a recorded step means for the schedule.
func (t *trial) progressed(s *step) {
	a := s.actor
	a.lastKey = s.key + "\n" + s.Code + strconv.Itoa(min(s.Rows, 1))
	if s.Committed {
		t.wake(s.instance)
	}
	if a.entry == nil {
		t.worked(s)
		return
	}
	if s.Committed {
		t.passTurn(a)
		if t.habits.background {
			t.touch()
		}
	}
	// One that spins, asking the same thing again and again, is waiting for another.
	if s.Committed || a.reads == nil {
		a.reads = map[string]int{}
	}
	if s.Wrote || sqltext.IsBegin(s.Fingerprint) || len(t.active)+len(t.holding) < 2 {
		return
	}
	question := s.key + s.Text + strings.Join(s.Args, "\x00")
	a.reads[question]++
	if a.reads[s.key]++; a.reads[question] >= 4 || a.reads[s.key] >= 50 {
		clear(a.reads)
		t.yield(a)
	}
}

// wake notes that an instance is up, which ends its allowance for starting.
func (t *trial) wake(in *instance) {
	if a := t.deliveryOn(in); a != nil && !in.awake {
		a.spent = 0
	}
	in.awake = true
	if took := t.now.Sub(in.launched); t.habits.boot == 0 {
		t.learn(func(h *habits) { h.boot = took })
	}
}
