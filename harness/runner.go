package harness

import (
	"context"
	"errors"
	"slices"

	"github.com/redeliver/redeliver/harness/internal/lab"
	"github.com/redeliver/redeliver/harness/internal/postgres"
	"github.com/redeliver/redeliver/harness/internal/trial"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/properties"
)

// A Runner tries plans that the caller chooses, such as those that
// streams.Plans draws in a rapid.Check. It is for one goroutine at a time.
type Runner struct {
	server *postgres.Server
	lab    *lab.Lab
	rig    *lab.Rig
}

// Open learns the consumer from cfg's events. The fields about the search are not used.
func Open[E any](ctx context.Context, cfg Config[E]) (*Runner, error) {
	r, err := open(ctx, cfg)
	if err != nil {
		return nil, err
	}
	done := make(chan struct{})
	close(done)
	for err = trial.ErrBackground; errors.Is(err, trial.ErrBackground); {
		if err = r.rig.Learn(ctx); err == nil {
			err = r.rig.Watch(ctx, done)
		}
		if errors.Is(err, trial.ErrBackground) {
			r.lab.FollowBackground()
		}
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// open gets a server and builds the starting database on it.
func open[E any](ctx context.Context, cfg Config[E]) (*Runner, error) {
	spec, err := cfg.spec()
	if err != nil {
		return nil, err
	}
	connect := postgres.Shared
	if slices.ContainsFunc(cfg.Replays, func(r models.Replay) bool { return r.Plan.RestartsPostgres() }) {
		connect = postgres.OpenDurable
	}
	server, err := connect(ctx, cfg.Postgres)
	if err != nil {
		return nil, err
	}
	l, err := lab.Open(ctx, server, spec)
	if err != nil {
		_ = server.Close() // the first error is the one to tell
		return nil, err
	}
	return &Runner{server, l, l.Rig()}, nil
}

// Try runs one trial, and returns its history and the violations that could be
// confirmed. With an error the trial has shown nothing either way.
func (r *Runner) Try(ctx context.Context, plan models.Plan) (*models.History, []models.Violation, error) {
	if err := r.lab.Validate(plan); err != nil {
		return nil, nil, err
	}
	out, err := r.rig.Try(ctx, lab.Case{Plan: plan, Whole: true, Drawn: true})
	switch {
	case out.Undecided:
		return out.History, nil, properties.ErrUndecided
	case err != nil || len(out.Suspects) == 0:
		return out.History, nil, err
	}
	found, err := r.rig.Verify(ctx, out)
	if errors.Is(err, lab.ErrAgain) {
		return r.Try(ctx, plan)
	}
	return out.History, found, err
}

// Close stops the consumer and drops the databases.
func (r *Runner) Close() error { return errors.Join(r.rig.Close(), r.lab.Close(), r.server.Close()) }
