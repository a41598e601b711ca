package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redeliver/redeliver/harness/internal/lab"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/properties"
)

type finding struct {
	models.Violation
	whole, minimal bool
	// again counts the replays that showed it.
	again int
}

// consider takes one outcome, verifies what is new in it, and reports whether it failed.
func (s *search) consider(ctx context.Context, j job, out lab.Outcome) (failed bool, err error) {
	if s.Each != nil {
		s.Each(out)
		out.Suspects = nil
	}
	s.count(j, out)
	if j.role == renamed {
		// No producer sent this event, so only must_apply has anything to say about it.
		out.Suspects = slices.DeleteFunc(out.Suspects, func(v models.Violation) bool {
			return !s.lab.Rules.MustApply || v.Kind != models.Lost || !slices.Contains(properties.IdleEvents(out.History), v.Event)
		})
	}
	known := func(v models.Violation) bool {
		return slices.ContainsFunc(s.found, func(f finding) bool { return Alike(f.Violation, v) })
	}
	failed = slices.ContainsFunc(out.Suspects, known)
	if slices.ContainsFunc(out.Suspects, func(v models.Violation) bool { return !known(v) }) {
		var real []models.Violation
		s.pool.Alone(func(rig *lab.Rig) { real, err = rig.Verify(ctx, out) })
		if _, doubt := errors.AsType[*lab.Doubt](err); doubt { // another plan may yet show it for certain
			s.doubt, err = cmp.Or(s.doubt, err), nil
		}
		for _, v := range real {
			if failed = true; !known(v) {
				s.found = append(s.found, finding{Violation: v, whole: j.Whole, minimal: j.role == renamed})
				s.foundAt = time.Now()
			}
		}
	}
	s.coverage.Add(out.History, failed)
	if s.Tried != nil && err == nil && len(out.Suspects) == 0 {
		s.Tried(out)
	}
	return failed, err
}

func (s *search) count(j job, out lab.Outcome) {
	if out.Undecided {
		s.undecided++
	}
	switch id, _, _ := j.focus.Delivery(); {
	case j.Drawn:
		s.result.Samples++
	case j.role == renamed && slices.Contains(properties.IdleEvents(out.History), id):
		s.idle = append(s.idle, id+" (a sample's body under a new id)")
	case len(j.Plan.Faults)+len(j.Plan.Holds) > 0 && s.exploring:
		if s.aimed++; len(out.History.Missed) > 0 {
			s.missed++
		}
	}
}

// checkAim doubts a depth 1 that was more planned than done.
func (s *search) checkAim() {
	switch {
	case s.aimed == s.missed:
		s.doubt = cmp.Or(s.doubt, lab.Doubtf("none of the planned faults fired: the consumer's SQL is not the same from one run to the next"))
	case 3*s.missed > s.aimed:
		s.doubt = cmp.Or(s.doubt, lab.Doubtf("%d of %d planned faults and races did not fire: the consumer's SQL is not the same from one run to the next", s.missed, s.aimed))
	case s.undecided > 0:
		s.doubt = cmp.Or(s.doubt, lab.Doubtf("%d trials could not be judged: %v", s.undecided, properties.ErrUndecided))
	}
}

// overrun says why the budget did not last for depth 1.
func (s *search) overrun() error {
	cure := "give fewer kinds of sample event"
	if wait := s.lab.Habits.Wait(); wait > 100*time.Millisecond {
		cure = fmt.Sprintf("give fewer sample events, or shorten the consumer's timers for the check. It keeps a trial waiting for about %v "+
			"with each event, and learning it took %v", wait.Round(100*time.Millisecond), s.learning.Round(time.Second))
	}
	return lab.Doubtf("the budget of %v ended before depth 1 did: raise it, or %s", s.Budget, cure)
}

// conclude gives the verdict. err is what ended the search early, if anything.
func (s *search) conclude(ctx context.Context, err error) models.Result {
	r := s.result
	r.Format, r.Seed, r.Seconds, r.Violations = models.Format, s.Seed, time.Since(s.began).Seconds(), []models.Violation{}
	r.Trials, r.Acks = int(s.lab.Trials.Load()), int(s.lab.Acks.Load())
	r.Coverage, r.Masked, r.NotObserved = s.coverage.Cells, s.lab.Masked(), s.lab.NotObserved()
	if len(s.idle) > 0 && !s.lab.Rules.MustApply {
		r.Notes = append(r.Notes, "acked and changed nothing, which must_apply would count as lost: "+strings.Join(s.idle[:min(len(s.idle), 10)], ", "))
	}
	if s.missed > 0 {
		r.NotObserved = append(r.NotObserved, fmt.Sprintf("%d of %d planned faults and races, whose step never came", s.missed, s.aimed))
	}
	if s.undecided > 0 {
		r.NotObserved = append(r.NotObserved, fmt.Sprintf("%d trials in which %v", s.undecided, properties.ErrUndecided))
	}
	for _, f := range s.found {
		r.Violations = append(r.Violations, f.Violation)
	}
	if errors.Is(err, errBudget) {
		if err = nil; r.Depth == 0 {
			err = s.overrun()
		}
	}
	switch err = cmp.Or(err, s.doubt); {
	case len(s.found) > 0:
		r.Verdict = models.Fail
	case err != nil:
		r.Verdict, r.Cause = models.Inconclusive, s.lab.Explain(ctx, err)
	default:
		r.Verdict = models.Pass
	}
	return r
}
