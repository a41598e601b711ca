// Package search decides which plans to try, smallest first: every single
// disturbance, then every two together, with drawn plans in between. Each plan
// is made by adding one disturbance to a step that another plan's history showed.
package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/redeliver/redeliver/harness/internal/lab"
	"github.com/redeliver/redeliver/harness/internal/trial"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/properties"
)

// After a violation, the search goes on for other kinds for this many plans or this long.
const (
	morePlans = 400
	moreTime  = 5 * time.Second
)

var errBudget = errors.New("the budget has ended")

// Options bound a search. They are as in harness.Config, with the defaults filled in.
type Options struct {
	Seed           uint64
	Budget         time.Duration
	Workers        int
	Depth, Samples int
	Streams        *rapid.Generator[[]models.Event]
	Replays        []models.Replay
	ReplayOnly     bool
	Progress       func(models.Progress)

	// Unpruned also tries the plans that are known to end as others do.
	Unpruned bool
	// Each is called with every outcome, in order. With it set, a violation does not end the search.
	Each func(lab.Outcome)
	// Tried is called with every outcome that looks right, in order.
	Tried func(lab.Outcome)
	// Skip leaves out a plan of depth 2 that no other is made from. It is called beside Tried.
	Skip func(models.Plan) bool
}

type search struct {
	Options
	lab   *lab.Lab
	pool  *Pool
	rig   *lab.Rig // the pool's first, for use between phases
	began time.Time
	// patient is not bound by the budget: what has been found is always followed up.
	patient context.Context

	samples   samples
	sampler   *Sampler
	drawn     int
	morePairs []pair
	nodes     []*node
	victims   []job
	spots     map[spot]*models.Step
	// usual holds the fingerprints of clean runs, and behaviours the courses that trials have taken.
	usual      map[string]bool
	behaviours map[uint64]bool

	result   models.Result
	coverage Coverage
	found    []finding
	// since counts the plans after the first violation, which came at foundAt.
	since   int
	foundAt time.Time
	// aimed counts the enumerated plans with a fault or a hold, and missed those in which one did not fire.
	aimed, missed, undecided int
	// overdue is set once a suspect has been followed up after the end of the budget.
	overdue bool
	// exploring is set once the replays are over.
	exploring bool
	idle      []string
	doubt     error
}

type finding struct {
	models.Violation
	whole, minimal bool
	// again counts the replays that showed it.
	again int
}

// Run learns a consumer and searches. Its error is a *lab.SetupError; all else is in the result.
func Run(ctx context.Context, l *lab.Lab, o Options) (models.Result, error) {
	began := time.Now()
	var notes []string
	for {
		s := &search{
			Options: o, lab: l, began: began, patient: ctx,
			spots: map[spot]*models.Step{}, usual: map[string]bool{}, behaviours: map[uint64]bool{},
		}
		err := s.run(ctx)
		if setup, ok := errors.AsType[*lab.SetupError](err); ok && ctx.Err() == nil {
			return models.Result{}, setup
		}
		switch {
		case errors.Is(err, trial.ErrBackground):
			l.FollowBackground()
		case !errors.Is(err, lab.ErrAgain):
			s.result.Notes = notes
			return s.conclude(ctx, err), nil
		}
		notes = append(notes, fmt.Sprintf("the search began again after %.1fs, on finding that %v", time.Since(began).Seconds(), err))
	}
}

// run is one attempt, which ends early if it finds out that it rests on a wrong belief.
func (s *search) run(ctx context.Context) (err error) {
	s.report("learn", 0, 0)
	// The instance that has been learnt from is then left idle, to see whether it stays so.
	sentinel := s.lab.Rig()
	defer func() { _ = sentinel.Close() }()
	if err := sentinel.Learn(ctx); err != nil {
		return err
	}
	bounded, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	budget := time.AfterFunc(s.Budget-time.Since(s.began), func() { stop(errBudget) })
	defer budget.Stop()
	searched, watched := make(chan struct{}), make(chan error, 1)
	go func() {
		err := sentinel.Watch(ctx, searched)
		if err != nil {
			stop(err)
		}
		watched <- err
	}()

	s.pool = NewPool(s.lab, s.Workers)
	s.rig = s.pool.rigs[0]
	defer func() { _ = s.pool.Close() }()
	err = s.explore(bounded)
	if bounded.Err() != nil && err != nil {
		err = context.Cause(bounded)
	}
	if !errors.Is(err, trial.ErrBackground) && !errors.Is(err, lab.ErrAgain) {
		s.minimize(ctx)
	}
	close(searched)
	return cmp.Or(<-watched, err)
}

func (s *search) explore(ctx context.Context) error {
	s.samples, s.sampler = newSamples(s.lab.Events, s.lab.Kinds), NewSampler(s.lab, s.Streams, s.Seed)
	var err error
	if s.doubt, err = s.replays(s.patient); err != nil || len(s.found) > 0 || s.ReplayOnly {
		return err
	}
	clean := lab.Outcome{Case: lab.Case{Plan: s.lab.Clean.Plan, Whole: true}, History: s.lab.Clean}
	if clean.Suspects, err = s.rig.Judge(ctx, clean.History, true); err != nil {
		return err
	}
	s.exploring, s.idle = true, properties.IdleEvents(clean.History)
	if failed, err := s.consider(s.patient, job{Case: clean.Case}, clean); failed || err != nil {
		return err
	}
	for depth, explore := range []func(context.Context) (bool, error){s.depth1, s.depth2}[:s.Depth] {
		if done, err := explore(ctx); !done {
			return err
		}
		if s.result.Depth = depth + 1; depth == 0 {
			s.checkAim()
		}
		if len(s.found) > 0 && s.Each == nil {
			return nil
		}
	}
	_, err = s.phase(ctx, "sample", s.Samples-s.drawn, s.remainingSamples)
	return err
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

// phase tries jobs, and reports whether it got through them all.
func (s *search) phase(ctx context.Context, name string, total int, jobs iter.Seq[job]) (bool, error) {
	var (
		done    int
		failure error
	)
	wanted := func(yield func(job) bool) {
		jobs(func(j job) bool {
			return s.Skip != nil && name == "depth 2" && j.role == leaf && s.Skip(j.Plan) || yield(j)
		})
	}
	finished, err := Try(ctx, s.pool, wanted, func(j job) lab.Case { return j.Case }, func(j job, out lab.Outcome) bool {
		if failure = context.Cause(ctx); failure != nil && (len(out.Suspects) == 0 || s.overdue) {
			return false
		}
		if s.overdue = failure != nil; !j.Drawn || name == "sample" {
			done++
		}
		if _, failure = s.consider(s.patient, j, out); failure != nil {
			return false
		}
		s.remember(j, out.History)
		s.report(name, done, total)
		if len(s.found) > 0 && s.Each == nil {
			s.since++
			return s.since < morePlans && time.Since(s.foundAt) < moreTime
		}
		return true
	})
	return finished, cmp.Or(failure, err)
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

func (s *search) minimize(ctx context.Context) {
	for i, f := range s.found {
		if s.report("shrink", i, len(s.found)); !f.minimal {
			s.found[i].Violation = Minimize(ctx, s.rig, f.Violation, f.whole)
		}
	}
}

func (s *search) report(phase string, done, total int) {
	if s.Progress != nil {
		s.Progress(models.Progress{
			Phase: phase, Done: done, Total: total, Trials: int(s.lab.Trials.Load()), Acks: int(s.lab.Acks.Load()),
			Violations: len(s.found), Elapsed: time.Since(s.began), Budget: s.Budget,
		})
	}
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
			err = lab.Doubtf("the budget of %v ended before depth 1 did: raise it, or give fewer kinds of sample event", s.Budget)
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
