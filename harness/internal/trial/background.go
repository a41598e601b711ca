package trial

import (
	"fmt"
	"slices"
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

// worked notes a worker's step that was not idle.
func (t *trial) worked(s *step) {
	repeated := t.repeated
	if t.touch(); !s.Wrote && !s.Committed && len(s.Faults) == 0 {
		t.repeated = repeated
	}
	t.current, t.followed = s.actor, true
	if id := t.news; t.Probe && id != "" && !t.habits.followed[id] && len(t.habits.followed) < maxWatched {
		t.learn(func(h *habits) { h.followed[id] = true })
	}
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
