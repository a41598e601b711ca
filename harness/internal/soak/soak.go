// Package soak keeps a consumer under trial for hours. After the search it takes
// turns at new plans and long streams, goes on past violations and past trouble
// of its own, and keeps the report on disk up to date so that it can be resumed.
package soak

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/redeliver/redeliver/harness/internal/lab"
	"github.com/redeliver/redeliver/harness/internal/postgres"
	"github.com/redeliver/redeliver/harness/internal/search"
	"github.com/redeliver/redeliver/harness/internal/trial"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/properties"
	"github.com/redeliver/redeliver/reports"
)

// A soak gives up after maxSetbacks in a row, each of which came sooner than steady.
const (
	maxSetbacks = 3
	steady      = 5 * time.Minute
)

// Turns start short, so that a short soak gets to everything, and grow, since each starts new rigs.
const (
	firstTurn   = time.Second
	longestTurn = 2 * time.Minute
)

// Options are as in harness.Config and harness.SoakOptions, with the defaults filled in.
type Options struct {
	// Search has its Budget, Samples and hooks set by the soak.
	Search         search.Options
	Name, Postgres string
	Duration       time.Duration
	Shard, Shards  int
	StreamEvents   int
	Dir            string
	Report         reports.Options
}

type soak struct {
	Options
	spec   lab.Spec
	record *record
	plans  *planner
	causes causes
	// patient is not bound by the duration: what has been found is always followed up.
	patient context.Context
	// searched is set once this process has got through a search. Trouble before that ends it.
	searched bool
}

// Run soaks a consumer. It returns an error if it could not be set up or could not save its last report.
func Run(ctx context.Context, spec lab.Spec, o Options) (models.Result, error) {
	folder, err := openFolder(o.Dir, o.Report)
	if err != nil {
		return models.Result{}, err
	}
	defer folder.close()
	result, saved, err := folder.resume(newResult(spec, o))
	if err != nil {
		return models.Result{}, err
	}
	s := &soak{Options: o, spec: spec, patient: ctx, plans: newPlanner(o, saved)}
	s.record = newRecord(result, o, folder, s.plans)
	s.causes.recall(result)

	stop := s.record.keep()
	err = s.persist(ctx)
	stop()
	if err != nil {
		return models.Result{}, err
	}
	return s.record.conclude(ctx.Err() != nil)
}

// persist starts over after trouble that is not the consumer's, such as a server that died.
func (s *soak) persist(ctx context.Context) error {
	ctx, done := context.WithTimeout(ctx, s.record.left())
	defer done()
	for setbacks := 0; setbacks < maxSetbacks; setbacks++ {
		began := time.Now()
		err := s.attempt(ctx)
		_, doubt := errors.AsType[*lab.Doubt](err)
		switch {
		case ctx.Err() != nil || s.record.left() <= 0:
			return nil
		case !doubt && !s.searched:
			return err
		}
		if s.record.doubt(err.Error()); !s.searched {
			return nil
		}
		if time.Since(began) > steady {
			setbacks = 0
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second << setbacks):
		}
	}
	return nil
}

// attempt works on one server and one lab until something ends it. Once trials have begun, that is a *lab.Doubt.
func (s *soak) attempt(ctx context.Context) error {
	server, err := postgres.Shared(ctx, s.Postgres)
	if err != nil {
		return err
	}
	defer func() { _ = server.Close() }() // what cannot be dropped now is dropped by the next run
	l, err := lab.Open(ctx, server, s.spec)
	if err != nil {
		return err
	}
	defer func() { _ = l.Close() }()
	defer s.record.follow(l, server)()
	for {
		if err := s.search(l); err != nil {
			return err
		}
		switch err := s.alternate(ctx, l, server); {
		case errors.Is(err, trial.ErrBackground):
			l.FollowBackground()
		case !errors.Is(err, lab.ErrAgain):
			return &lab.Doubt{Cause: l.Explain(ctx, err)}
		}
	}
}

// search runs depth 1, and this shard's part of depth 2 for up to half of the time.
func (s *soak) search(l *lab.Lab) error {
	o := s.Search
	o.Budget, o.Samples = s.record.left(), 0
	var cutShort atomic.Bool
	half := time.Now().Add(o.Budget / 2)
	o.Progress = func(p models.Progress) { s.record.enter(p.Phase) }
	o.Tried = func(out lab.Outcome) { s.plans.learn(l, out) }
	o.Skip = func(plan models.Plan) bool {
		if !s.plans.wants(l, plan) {
			return true
		}
		cutShort.Store(time.Now().After(half))
		return cutShort.Load()
	}
	result, err := search.Run(s.patient, l, o)
	if err != nil {
		return err
	}
	if cutShort.Load() {
		result.Depth = min(result.Depth, 1)
	}
	s.record.searched(result)
	for _, v := range result.Violations {
		s.report(v)
	}
	switch {
	case result.Verdict != models.Inconclusive:
	case result.Depth == 0 || s.patient.Err() != nil:
		return &lab.Doubt{Cause: result.Cause}
	default:
		s.record.doubt(result.Cause)
	}
	s.searched = true
	return nil
}

// alternate gives new plans and long streams about half of the time each, until there is an error.
func (s *soak) alternate(ctx context.Context, l *lab.Lab, server *postgres.Server) error {
	var (
		streams = s.newStreams(l, server)
		sampler = search.NewSampler(l, s.Search.Streams, s.Search.Seed)
		credit  time.Duration
	)
	defer streams.close()
	for turn := firstTurn; ctx.Err() == nil; turn = min(turn*3/2, longestTurn, max(s.Duration/10, firstTurn)) {
		if err := s.explore(ctx, l, sampler, time.Now().Add(turn)); err != nil {
			return err
		}
		// One violation would fail every long stream, and hide whatever else is in it.
		for credit += turn; credit > 0 && !s.record.failed(); {
			began := time.Now()
			if ran, err := streams.next(ctx); err != nil {
				return err
			} else if !ran {
				credit = 0
			}
			credit -= time.Since(began)
		}
	}
	return ctx.Err()
}

// explore tries new plans until a moment. Its rigs are its own, so that no database or instance grows old.
func (s *soak) explore(ctx context.Context, l *lab.Lab, sampler *search.Sampler, until time.Time) error {
	s.record.enter("new plans")
	pool := search.NewPool(l, s.Search.Workers)
	defer func() { _ = pool.Close() }()
	var failure error
	_, err := search.Try(ctx, pool, s.plans.cases(l, sampler, until), func(c lab.Case) lab.Case { return c }, func(_ lab.Case, out lab.Outcome) bool {
		s.plans.learn(l, out)
		if out.Undecided {
			s.record.unobserved("new plans in which %v", properties.ErrUndecided)
		}
		var failed bool
		failed, failure = s.examine(out, pool.Alone)
		s.record.tried(out.History, failed)
		return failure == nil && time.Now().Before(until)
	})
	if failure != nil {
		return failure
	}
	return err
}
