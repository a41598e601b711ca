package trial

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redeliver/redeliver/internal/sqltext"
	"github.com/redeliver/redeliver/models"
)

// reassign makes a step background work. news says whether that is worth learning.
func (t *trial) reassign(s *step, news bool) {
	if s.numbered || s.passes {
		return
	}
	t.holding = slices.DeleteFunc(t.holding, func(h *hold) bool { return h.step == s })
	s.actor, s.notBefore = t.worker(s.instance), time.Time{}
	tidies := sqltext.IsRollback(s.Fingerprint) || strings.Contains(s.Fingerprint, "advisory_unlock")
	_, routine := t.habits.routines[s.key]
	gap := s.arrived.Sub(t.lastEffect)
	switch {
	case t.sights() || !t.habits.background && (tidies || !news || s.instance.slot == 0):
		if s.instance.refused && !tidies {
			if t.lastTrail, s.instance.spoilt = t.now, true; !t.habits.trails {
				t.learn(func(h *habits) { h.trails = true })
			}
		}
		if s.passes = true; s.state == waiting {
			t.release(s)
		}
	case !t.habits.background:
		t.learn(func(h *habits) { h.lag = max(h.lag, gap) })
		t.fail(fmt.Errorf("%w: %.200q came with no delivery in flight", ErrBackground, s.Fingerprint))
	case !news || tidies:
	case !t.habits.workers[s.key] && !sqltext.IsBegin(s.Fingerprint),
		t.Patience > 0 && !t.disturbed && !routine && !s.InTx && gap > t.habits.lag && !t.repeated[s.key]:
		t.learn(func(h *habits) {
			if h.workers[s.key] = true; t.Patience > 0 && !t.disturbed && !routine {
				h.lag = max(h.lag, gap)
			}
		})
	}
}

// releaseWorker lets a step of background work go. Workers take turns by whole
// jobs, and a poller looks only when those of the instances before it are idle,
// so that chance never decides who gets a job.
func (t *trial) releaseWorker() bool {
	for slot, in := range t.slots {
		a := t.workers[slot]
		if in == nil || a == nil {
			continue
		}
		if c := t.current; c != nil && c != a && t.plan.Free == 0 && !t.stopped(c) && !t.rests(t.slots[c.instance.slot]) {
			continue
		}
		for _, s := range t.steps {
			if s.actor == a && t.mayPoll(s) && t.ready(s) {
				t.release(s)
				return true
			}
		}
	}
	return false
}

func (t *trial) mayPoll(s *step) bool {
	if _, routine := t.habits.routines[s.key]; !routine || s.state != waiting || s.instance.txs[s.session] != nil && s.instance.txs[s.session].first != "" {
		return true
	}
	if len(t.active) == 0 && !t.dirty && !t.watching {
		return false
	}
	return t.plan.Free > 0 || !slices.ContainsFunc(t.slots[:s.instance.slot], func(in *instance) bool {
		return !t.polled(in, false)
	}) && !slices.ContainsFunc(t.slots, func(in *instance) bool {
		// Nor while another's round is open, unless that one never ends.
		return in != nil && in != s.instance && in.active && t.deliveryOn(in) == nil && !t.stopped(t.workers[in.slot]) &&
			in.door.Holding() && !t.due(s.arrived.Add(shortQuiet))
	})
}

// stopped reports whether a worker has a step that cannot go on.
func (t *trial) stopped(a *actor) bool {
	return a != nil && (t.isHeld(a) || slices.ContainsFunc(t.steps, func(s *step) bool { return s.actor == a && s.state == blocked }))
}

// weigh notes the size of the undo log before a step whose writes may be only seeming,
// such as the call of a function that finds no work.
func (t *trial) weigh(s *step) {
	if t.sights() || t.habits.routines[s.key].commits {
		s.changes = t.changes()
	}
}

func (t *trial) changes() int {
	n, err := t.tracker.Changes(t.ctx)
	if err != nil {
		t.fail(err)
	}
	return n
}

// isIdle reports whether a worker's step, which has run, only repeated itself without effect.
func (t *trial) isIdle(s *step) bool {
	if t.sights() {
		t.sight(s)
	}
	if s.passes || len(s.Faults) > 0 || s.state == halfway && s.Wrote || t.wasHeldAt(s.point()) && s.Wrote {
		return false
	}
	tx := cmp.Or(s.instance.txs[s.session], &transaction{})
	r, routine := t.habits.routines[s.key]
	question := s.key + "\n" + strconv.Itoa(s.Rows) + s.Code
	if !routine {
		question += s.Text + strings.Join(s.Args, "\x00")
	}
	idle := !s.Wrote && !s.Committed && t.repeated[question]
	switch ends := sqltext.IsCommit(s.Fingerprint) || sqltext.IsRollback(s.Fingerprint); {
	case tx.busy:
		idle = idle && !ends
	case routine && r.commits && s.Committed:
		idle = r.churns || t.changes() == s.changes
	case routine && s.Rows == r.rows && s.Code == "", ends && !s.Committed:
		idle = true
	}
	if t.repeated == nil {
		t.repeated = map[string]bool{}
	}
	if t.repeated[question] = true; !idle {
		return false
	}
	if t.repeated[s.key] = true; s.arrived.After(t.lastEffect) {
		// One that found no rows has proved it. Another must come round again.
		s.instance.rounds[s.key] += 2 - min(s.Rows, 1)
	}
	if r.period == 0 && s.instance.rounds[s.key] >= 6 && !tx.busy && !s.Wrote && !t.disturbed { // a poller that the idle watch missed
		t.learn(func(h *habits) {
			if r.period = t.now.Sub(t.lastEffect) / 3; !routine {
				r.rows = s.Rows
			}
			h.routines[s.key] = r
		})
	}
	return true
}

func (t *trial) wasHeldAt(at models.Point) bool {
	return slices.ContainsFunc(t.held, func(h *hold) bool { return h.at == at })
}

// worked notes a worker's step that was not idle.
func (t *trial) worked(s *step) {
	repeated := t.repeated
	if t.touch(); !s.Wrote && !s.Committed && len(s.Faults) == 0 {
		t.repeated = repeated
	}
	t.current, t.followed = s.actor, true
	if r, routine := t.habits.routines[s.key]; !t.habits.works && s.Committed || routine && !r.finds && len(s.Faults) == 0 {
		t.learn(func(h *habits) {
			if h.works, r.finds = true, true; routine {
				h.routines[s.key] = r
			}
		})
	}
	// A worker that was faulted may be backing off, until it is seen to try again.
	if s.key == s.instance.unretried {
		s.instance.unretried = ""
	}
	for _, f := range s.Faults {
		if t.owesTime = true; f.Kind != models.Crash && f.Kind != models.Stall {
			s.instance.unretried, s.instance.spoilt = s.key, true
		}
	}
}

// sights reports whether whatever workers do now is routine: there is no work, or the user's query says so.
func (t *trial) sights() bool {
	return t.Idle > 0 || t.watching && t.Probe && t.Rules.Settled != ""
}

// A sighting is what watching an idle instance has shown of one step.
type sighting struct {
	routine
	times       int
	first, last time.Time
}

func (t *trial) sight(s *step) {
	if sqltext.IsBegin(s.Fingerprint) {
		return
	}
	if t.sightings == nil {
		t.sightings = map[string]*sighting{}
	}
	seen := cmp.Or(t.sightings[s.key], &sighting{first: t.now})
	t.sightings[s.key], seen.last, seen.times = seen, t.now, seen.times+1
	seen.rows, seen.commits = s.Rows, s.Committed
	seen.churns = s.Committed && t.changes() != s.changes
}

// learnRoutines keeps what was sighted. After deliveries, only what went on to the end is a routine.
func (t *trial) learnRoutines() {
	t.learn(func(h *habits) {
		for key, seen := range t.sightings {
			if seen.times > 1 {
				seen.period = seen.last.Sub(seen.first) / time.Duration(seen.times-1)
			}
			lasts := t.now.Sub(seen.last) < max(2*seen.period, t.Idle/3) || seen.last.Sub(seen.first) > t.Idle/3 && t.plan.Deliveries == nil
			if !lasts {
				seen.period = 0
			}
			if _, known := h.routines[key]; t.plan.Deliveries == nil || seen.times > 2 && lasts && !known || t.Idle == 0 && !known {
				h.routines[key] = seen.routine
				h.workers[key] = h.workers[key] || seen.period > 0 || t.Idle == 0
			}
		}
	})
}
