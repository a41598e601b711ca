// Package harness checks that a consumer ends as if every event had been
// applied exactly once, whatever gets duplicated, cut, crashed or raced.
//
// Check is for go test, and is a thin shell over Run.
package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redeliver/redeliver/harness/internal/lab"
	"github.com/redeliver/redeliver/harness/internal/search"
	"github.com/redeliver/redeliver/models"
)

// Run searches for a violation. It returns an error only if it could not be set
// up, often a *SetupError. All else is in the result, an ended ctx included.
func Run[E any](ctx context.Context, cfg Config[E]) (models.Result, error) {
	r, err := open(ctx, cfg)
	if err != nil {
		return interrupted(ctx, cfg, err)
	}
	// What cannot be dropped now is dropped by the next run.
	defer func() { _ = r.Close() }()
	result, err := search.Run(ctx, r.lab, cfg.options())
	result.Name, result.Postgres = cfg.Name, r.server.String()
	return result, err
}

// interrupted turns a failure to set up into a result if it is ctx's doing.
func interrupted[E any](ctx context.Context, cfg Config[E], err error) (models.Result, error) {
	if ctx.Err() == nil {
		return models.Result{}, err
	}
	return models.Result{
		Format: models.Format, Name: cfg.Name, Seed: cfg.Seed, Violations: []models.Violation{},
		Verdict: models.Inconclusive, Cause: "the run was interrupted",
	}, nil
}

func (cfg Config[E]) options() search.Options {
	return search.Options{
		Seed: cfg.Seed, Budget: cmp.Or(cfg.Budget, time.Minute), Workers: cfg.Workers,
		Depth: cmp.Or(cfg.Depth, 2), Samples: max(cmp.Or(cfg.Samples, 200), 0), Streams: cfg.streams(),
		Replays: cfg.Replays, ReplayOnly: cfg.ReplayOnly, Progress: cfg.Progress,
	}
}

// spec checks the configuration and rids it of its type parameter.
func (cfg Config[E]) spec() (spec lab.Spec, err error) {
	for _, mistake := range []struct {
		made        bool
		field, text string
	}{
		{cfg.Target == nil, "Target", "there is no Target to check"},
		{len(cfg.Events) == 0 && cfg.Streams == nil, "Events", "there are no events"},
		{cfg.Depth < 0 || cfg.Depth > 2, "Depth", "Depth must be 1 or 2"},
		{cfg.Budget < 0, "Budget", "the budget must be positive"},
		{cfg.ReplayOnly && len(cfg.Replays) == 0, "Replays", "there is nothing to replay"},
		{(cfg.Model.Query == "") != (cfg.Model.Expect == nil), "Model", "a model needs both Query and Expect"},
		{min(cfg.Rules.MaxAttempts, cfg.Rules.Batch) < 0 || min(cfg.Rules.MaxDelay, cfg.Rules.Timeout, cfg.Rules.StartTimeout, cfg.Rules.Watch) < 0,
			"Rules", "no number or duration in Rules may be negative"},
	} {
		if mistake.made {
			return spec, &SetupError{Field: mistake.field, Err: errors.New(mistake.text)}
		}
	}
	for i, invariant := range cfg.Rules.Invariants {
		if invariant.Name == "" || (invariant.SQL == "") == (invariant.Check == nil) {
			return spec, &SetupError{Field: "Invariants", Index: i, Err: fmt.Errorf("invariant %d needs a name, and either SQL or Check", i+1)}
		}
	}
	spec = lab.Spec{
		Target: cfg.Target, Schema: cfg.Schema, Migrate: cfg.Migrate, Rows: cfg.Rows, Rules: cfg.Rules,
		ModelQuery: cfg.Model.Query, Expect: cfg.expect(), Alone: cfg.Workers == 1,
	}
	if spec.Events, err = cfg.Encode(cfg.samples()); err != nil {
		return spec, err
	}
	if len(spec.Events) == 0 {
		return spec, &SetupError{Field: "Streams", Err: errors.New("Streams draws only empty lists")} //nolint:staticcheck // a field's name
	}
	if cfg.Rules.PerKey && spec.Events[0].Key == "" && cfg.Key == nil {
		if _, raw := any(cfg.Events).([]models.Event); !raw {
			return spec, &SetupError{Field: "Key", Err: errors.New("Rules.PerKey needs Key")}
		}
	}
	return spec, nil
}
