package lab

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/redeliver/redeliver/harness/internal/trial"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/properties/shape"
)

// errBoot asks for the consumer's own set-up to be made part of the template.
var errBoot = errors.New("the consumer keeps making tables, which cannot be reset between trials")

// Learn runs the events cleanly until it knows the consumer's habits and its
// generated values. It fails with a Doubt if no pass could be earned.
func (r *Rig) Learn(ctx context.Context) (err error) {
	l := r.lab
	for range 8 {
		switch err = r.learn(ctx); {
		case errors.Is(err, trial.ErrBackground):
			l.FollowBackground()
		case errors.Is(err, errBoot):
			if err := errors.Join(r.Close(), l.boot(ctx)); err != nil && !errors.Is(err, trial.ErrBackground) {
				return setupError(err)
			}
		default:
			return setupError(err)
		}
	}
	return Doubtf("clean runs did not settle into a pattern: %v", err)
}

// setupError marks the errors that, this early, are mistakes in the configuration.
func setupError(err error) error {
	if e, ok := errors.AsType[*trial.StartError](err); ok {
		return &SetupError{Field: "Target", Err: e}
	}
	if e, ok := errors.AsType[*trial.QueryError](err); ok && !pgconn.SafeToRetry(e.Err) {
		return &SetupError{Field: e.Field, Index: e.Index, Err: e}
	}
	return err
}

func (r *Rig) learn(ctx context.Context) error {
	l, clean := r.lab, models.Clean(r.lab.Events)
	l.references, l.unwatched = map[string]*reference{}, nil
	shapes := shape.New(l.Sequences(), l.Rules.Ignore)
	l.shapes.Store(shapes)
	restless, err := r.learnBackground(ctx)
	if err != nil {
		return err
	}

	var changed [][]string // by each delivery
	o := trial.Options{First: true, Patience: l.patience() / 4, Same: func(before, after models.State) bool {
		if before.Clock.IsZero() { // the first delivery of a run
			changed = nil
		}
		changed = append(changed, shape.Differing(shapes.Views(before, after)))
		return len(changed[len(changed)-1]) == 0
	}}
	runs, err := r.runClean(ctx, o)
	if err != nil {
		return err
	}
	first := runs.first
	if made, err := r.rig.Tracker().NewTables(ctx); err != nil {
		return err
	} else if len(made) > 0 || !l.booted && l.Habits.Seeds() && !l.Habits.Background() {
		return errBoot
	}
	if err := l.checkIgnore(); err != nil {
		return err
	}
	if err := refused(first); err != nil {
		return err
	}
	l.Clean, l.Kinds = first, kinds(first, changed)
	l.leaveOut(first, restless)

	l.shiftable = true
	if err := r.learnShapes(ctx, first, runs.shifted); err != nil {
		return r.unlessBackground(ctx, err)
	}
	if err := l.earned(first); err != nil {
		return r.unlessBackground(ctx, err)
	}
	l.references[referenceKey(clean)] = &reference{first, time.Now()}
	if err := r.learnWarm(ctx, first, runs.warm); err != nil {
		return err
	}
	return r.checkChores(ctx)
}

// learnWarm finds out whether an instance can serve a second trial. warm is such a trial, or nil.
func (r *Rig) learnWarm(ctx context.Context, first, warm *models.History) (err error) {
	l := r.lab
	if l.Habits.Cold() {
		return nil
	}
	if warm == nil {
		if warm, err = r.run(ctx, first.Plan, l.paced(first.Plan, trial.Options{})); err != nil {
			return err
		}
	}
	answers := func(h *models.History) (all []models.Outcome) {
		for _, a := range h.Attempts {
			all = append(all, a.Answer.Outcome)
		}
		return all
	}
	if !l.shapes.Load().Same(first.State, warm.State) || !slices.Equal(answers(first), answers(warm)) {
		if !l.booted && l.Traits.NoHandshake { // the reset may have taken rows that its start put there
			return errBoot
		}
		l.Habits.GoCold()
		return nil
	}
	// With no handshake, what an instance does as it starts looks like its first delivery's work.
	usual, starting := trial.Keys(warm.Steps), []string(nil)
	for _, key := range trial.Keys(first.Steps) {
		if !l.Traits.NoHandshake || slices.Contains(usual, key) {
			break
		}
		starting = append(starting, key)
	}
	if l.Habits.Starting(starting); !l.booted && len(starting) > 0 &&
		slices.ContainsFunc(first.Steps, func(s models.Step) bool {
			return s.Wrote && strings.Contains(strings.Join(starting, "\n"), s.Fingerprint)
		}) {
		return errBoot
	}
	return nil
}
