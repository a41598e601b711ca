package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redeliver/redeliver/harness/internal/soak"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports"
)

// SoakOptions say how long a soak runs and where it keeps its report.
type SoakOptions struct {
	// Duration is the whole time, across resumes. It takes the place of Config.Budget and Config.Samples.
	Duration time.Duration
	// Dir gets the report and the replay files as the soak goes. If it holds an
	// unfinished soak of the same Config, seed and shard, that one is resumed.
	Dir string
	// Shard is this run's part of Shards, from 1. Every shard needs the same seed. The default is 1 of 1.
	Shard, Shards int
	// StreamEvents is the length that long streams grow to. The default is 100,000; below 0, there are none.
	StreamEvents int
	// Report says how the files are written, and which secrets stay out of them.
	Report reports.Options
}

// Soak searches as Run does, and then spends the rest of the duration on new
// plans and long streams. It goes on after a violation. If ctx ends first the
// result is not a pass, and the same call resumes. An error with a verdict
// beside it means that the last report could not be saved.
func Soak[E any](ctx context.Context, cfg Config[E], o SoakOptions) (models.Result, error) {
	if o.Shard == 0 && o.Shards == 0 {
		o.Shard, o.Shards = 1, 1
	}
	switch {
	case o.Duration <= 0:
		return models.Result{}, errors.New("a soak needs a Duration above 0")
	case o.Dir == "":
		return models.Result{}, errors.New("a soak needs a Dir for its report")
	case o.Shard < 1 || o.Shard > o.Shards || o.Shards > models.MaxShards:
		return models.Result{}, fmt.Errorf("there is no shard %d of %d: they count from 1, up to %d", o.Shard, o.Shards, models.MaxShards)
	case len(cfg.Replays) > 0:
		return models.Result{}, &SetupError{Field: "Replays", Err: errors.New("a soak takes no Replays: give them to Run or Check")}
	}
	spec, err := cfg.spec()
	if err != nil {
		return models.Result{}, err
	}
	return soak.Run(ctx, spec, soak.Options{
		Search: cfg.options(), Name: cfg.Name, Postgres: cfg.Postgres, Duration: o.Duration, Shard: o.Shard, Shards: o.Shards,
		StreamEvents: cmp.Or(o.StreamEvents, 100_000), Dir: o.Dir, Report: o.Report,
	})
}
