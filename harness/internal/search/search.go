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
	// learning is how much of the budget had gone when Learn ended.
	learning time.Duration
	// patient is not bound by the budget: what has been found is always followed up.
	patient context.Context

	samples   samples
	sampler   *Sampler
	drawn     int
	morePairs []pair
	nodes     []*node
	victims   []job
	spots     map[spot]*models.Step
	// usual holds the statements of clean runs, and behaviours the courses that trials have taken.
	usual      map[statement]bool
	behaviours map[uint64]bool
	// handled holds the faults of depth 1 that the consumer dealt with by itself.
	handled map[models.Fault]bool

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

// Run learns a consumer and searches. Its error is a *lab.SetupError; all else is in the result.
func Run(ctx context.Context, l *lab.Lab, o Options) (models.Result, error) {
	began := time.Now()
	var notes []string
	for {
		s := &search{
			Options: o, lab: l, began: began, patient: ctx,
			spots: map[spot]*models.Step{}, usual: map[statement]bool{}, behaviours: map[uint64]bool{}, handled: map[models.Fault]bool{},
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
	s.learning = time.Since(s.began)
	bounded, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	budget := time.AfterFunc(s.Budget-s.learning, func() { stop(errBudget) })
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
