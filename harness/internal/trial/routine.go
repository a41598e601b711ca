package trial

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redeliver/redeliver/internal/sqltext"
	"github.com/redeliver/redeliver/models"
)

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
	if r.period == 0 && !r.guessed && s.instance.rounds[s.key] >= 6 && !tx.busy && !s.Wrote && !t.disturbed { // a poller that the idle watch missed
		t.learn(func(h *habits) {
			if r.period, r.guessed = t.now.Sub(t.lastEffect)/3, true; !routine {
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

// awaitsRepeat reports whether an idle instance took a step once, so late that
// a timer must have set it off, and that timer has not had the time to fire again.
func (t *trial) awaitsRepeat() bool {
	for _, seen := range t.sightings {
		late := seen.first.Sub(t.lastEffect)
		if seen.times == 1 && late > t.Idle/3 && late < 2*t.Idle && !t.due(seen.first.Add(seen.first.Sub(t.history.State.Clock)+t.Idle/8)) {
			return true
		}
	}
	return false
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
