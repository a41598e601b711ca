package trial

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redeliver/redeliver/faults"
	"github.com/redeliver/redeliver/models"
)

// long reports whether a plan is a stream so long that its timeline keeps only what was faulted.
// The search makes its plans from timelines, so those of the samples are always whole.
func (s *Subject) long(plan models.Plan) bool { return len(plan.Deliveries) >= s.Samples+2000 }

// A trial is the scheduler's state for one plan. It lives on one goroutine, but for the shortcut.
type trial struct {
	*Rig
	Options
	ctx     context.Context
	plan    models.Plan
	history *models.History
	habits  *habits
	err     error

	// now is the time of this turn of the loop, and alarm when the next is due at the latest.
	now, alarm time.Time
	// moved is when the last move was made.
	moved time.Time
	// slept is the time in which only a timer of the consumer's could bring anything.
	slept time.Duration
	// position counts the entries of the timeline, kept or not.
	position int
	conns    map[faults.Session]int

	queue
	// active holds the deliveries and chores in flight, the one that goes first in front.
	active  []*actor
	workers map[int]*actor
	// steps holds those at the gates, in the order of arrival.
	steps []*step
	disturbances
	drain
	clock
	// lastTrail is when a delivery last nacked, or a step came that trailed a nack.
	lastTrail time.Time
	// stale is set when a lock may have been freed.
	stale bool
	// probed holds the step keys that Options.Probe has held.
	probed map[string]bool
}

// An actor is a delivery, a run of a chore, or an instance's background work.
type actor struct {
	name     models.Actor
	instance *instance
	// entry is nil for a worker.
	entry    *entry
	attempts []int // in the history
	cancel   context.CancelFunc
	// counts and total count its recorded steps, by fingerprint and in all.
	counts map[string]int
	total  int
	// last is the index in the timeline of the latest, and lastKey tells how that went.
	last    int
	lastKey string
	// since is when it was last let go, and spent the time that counts toward its time-out.
	since time.Time
	spent time.Duration
	// reads counts its repeats of a statement since it last wrote.
	reads map[string]int
	// overlapped is set once another was in flight with it.
	overlapped bool
	// warm is set if its instance had been used before.
	warm bool
}

func newTrial(ctx context.Context, r *Rig, plan models.Plan, o Options) *trial {
	now := time.Now()
	t := &trial{
		Rig: r, Options: o, ctx: ctx, plan: plan, habits: r.Habits.get(), now: now, moved: now,
		history: &models.History{Plan: plan, Steps: make([]models.Step, 0, 24), State: models.State{Clock: now}},
		conns:   map[faults.Session]int{}, workers: map[int]*actor{}, probed: map[string]bool{},
		queue: newQueue(plan, r.Subject), disturbances: newDisturbances(plan),
	}
	t.lastEffect = now
	return t
}

func (t *trial) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

func (t *trial) learn(change func(*habits)) { t.habits = t.Habits.learn(change) }

// instancesWanted is how many are started ahead. More follow on demand.
func (t *trial) instancesWanted() int {
	if slices.ContainsFunc(t.plan.Holds, func(h models.Hold) bool { return !h.Together }) || t.plan.Free > 0 || len(t.plan.Turns) > 0 ||
		slices.ContainsFunc(t.plan.Faults, func(f models.Fault) bool { return f.Kind == models.Stall }) {
		return 2
	}
	return 1
}

// instance returns the one in a slot, which it starts if need be and makes part of the trial.
func (t *trial) instance(slot int) *instance {
	for len(t.slots) <= slot {
		t.slots = append(t.slots, nil)
	}
	in := t.slots[slot]
	if in != nil && !in.active && in.exited() {
		t.kill(in)
		in = nil
	}
	if in == nil {
		var err error
		if in, err = t.launch(slot); err != nil {
			t.fail(err)
			return t.slots[slot]
		}
	}
	if !in.active {
		in.active, in.txs, in.rounds, in.unanswered = true, map[faults.Session]*transaction{}, map[string]int{}, map[string]bool{}
		in.refused = false
		in.log.Take()
		for _, s := range in.backlog {
			t.arrive(s)
		}
		in.backlog = nil
	}
	return in
}

// starts reports whether an instance is still starting.
func (t *trial) starts() bool {
	return slices.ContainsFunc(t.slots, func(in *instance) bool { return in != nil && in.active && in.target == nil })
}

func (t *trial) watchDeadlines() bool {
	for _, in := range t.slots {
		if in != nil && in.active && in.target == nil && t.due(in.launched.Add(t.Rules.StartTimeout+time.Second)) {
			t.fail(&StartError{errors.New("it took longer than start_timeout"), in.log.Take()})
			return true
		}
	}
	for _, a := range t.active {
		allowed := t.Rules.Timeout
		if !a.instance.awake || t.Traits.Queue {
			allowed = max(allowed, t.Rules.StartTimeout)
		}
		if t.due(t.now.Add(allowed - a.spent)) {
			t.silence(a)
			return true
		}
	}
	return false
}

// leave closes the history, and leaves only instances that carry nothing over.
func (t *trial) leave(failed bool) {
	t.markSettled()
	t.history.Missed = append(t.missed(), t.history.Missed...)
	if t.sightings != nil && !failed {
		t.learnRoutines()
	}
	for _, s := range t.steps {
		s.instance.backlog = append(s.instance.backlog, s)
	}
	for _, in := range t.slots {
		if in != nil && (failed || in.spoilt || t.habits.cold || in.door.Holding()) {
			t.kill(in)
		} else if in != nil {
			in.active = false
		}
	}
}

// record adds an entry to the timeline and returns its index there, or -1 if it is not kept.
func (t *trial) record(in *instance, entry models.Step) int {
	t.position++
	if t.long(t.plan) && len(entry.Faults) == 0 {
		return -1
	}
	if entry.At = t.now.Sub(t.history.State.Clock); in != nil {
		if entry.Instance = in.slot; t.Fresh {
			entry.Log = in.log.Take()
		}
	}
	t.history.Steps = append(t.history.Steps, entry)
	return len(t.history.Steps) - 1
}
