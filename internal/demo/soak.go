package demo

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports"
)

// Soak soaks the checks one after another, each in its own folder below o.Dir
// and for an equal share of the time that is left. If an earlier call was
// stopped, it keeps the results that that one finished.
func Soak(ctx context.Context, checks []harness.Config[models.Event], o harness.SoakOptions, progress func(models.Progress)) ([]models.Result, error) {
	dir := func(i int) string { return filepath.Join(o.Dir, filepath.FromSlash(checks[i].Name)) }
	results, left := make([]models.Result, len(checks)), o.Duration
	var pending []int
	for i, cfg := range checks {
		r, err := reports.Read(dir(i))
		if err == nil && r.Soak != nil && r.Soak.Finished && r.Seed == cfg.Seed && r.Soak.Of == o.Shards && slices.Equal(r.Soak.Shards, []int{o.Shard}) {
			results[i], left = r, left-duration(r)
		} else {
			results[i], pending = models.Result{Name: cfg.Name, Verdict: models.Inconclusive, Cause: "the soak was stopped before its turn"}, append(pending, i)
		}
	}
	if len(pending) == 0 { // that soak is over, and this is a new one
		for i := range checks {
			if err := reports.Begin(dir(i)); err != nil {
				return nil, err
			}
		}
		return Soak(ctx, checks, o, progress)
	}
	tally := tally{show: progress, began: time.Now(), checks: make([]models.Progress, len(checks)), done: len(checks) - len(pending)}
	for n, i := range pending {
		if ctx.Err() != nil {
			break
		}
		cfg, share := checks[i], o
		cfg.Progress = func(p models.Progress) { tally.update(i, p, 0) }
		// One that overran may have left too little, and no verdict comes of no time.
		share.Dir, share.Duration = dir(i), max(left/time.Duration(len(pending)-n), o.Duration/time.Duration(2*len(checks)))
		r, err := harness.Soak(ctx, cfg, share)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", cfg.Name, err)
		}
		results[i], left = r, left-duration(r)
		tally.update(i, models.Progress{Trials: r.Trials, Acks: r.Acks, Violations: len(r.Violations)}, 1)
	}
	for i := range results {
		for j := range results[i].Violations {
			results[i].Violations[j].Replay = "" // the command replays what a redeliver.yaml describes, and these have none
		}
	}
	return results, nil
}

func duration(r models.Result) time.Duration { return time.Duration(r.Seconds * float64(time.Second)) }
