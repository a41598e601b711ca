package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"runtime"
	"strings"
	"time"

	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/internal/demo"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets/catalog"
)

const never = time.Duration(math.MaxInt64)

// bugs times the first failure of each broken strategy that needs two disturbances, or of each other one.
func (b *bench) bugs(pairs bool) {
	fmt.Printf("| strategy | redeliver | stress loop | seeds in which the loop found it within %v | redeliver's share |\n|---|---|---|---|---|\n", b.limit)
	for _, s := range catalog.All() {
		if s.Want.Verdict != models.Fail || pairs != (s.Depth == 2) {
			continue
		}
		var (
			ours, theirs []time.Duration
			missed       int
		)
		for seed := range uint64(b.seeds) {
			cfg := demo.Config(s)
			ours = append(ours, b.firstFailure(cfg, seed))
			// Once most seeds have missed, the median is beyond the limit whatever the rest do.
			if 2*missed <= b.seeds {
				_, took := b.stress(cfg, runtime.NumCPU(), seed, b.limit)
				if took == 0 {
					took, missed = never, missed+1
				}
				theirs = append(theirs, took)
			}
		}
		mine := median(ours)
		loop, share := "over "+b.limit.String(), "under "+ratio(mine, b.limit)
		if other := median(theirs); other != never {
			loop, share = other.Round(time.Millisecond).String(), ratio(mine, other)
		}
		fmt.Printf("| %s | %v | %s | %d of %d | %s |\n", strings.TrimPrefix(s.Name, "pairs/"), mine.Round(time.Millisecond), loop, len(theirs)-missed, len(theirs), share)
	}
}

// firstFailure is the time until a violation has been reproduced on new instances, set-up included.
func (b *bench) firstFailure(cfg harness.Config[models.Event], seed uint64) (took time.Duration) {
	ctx, stop := context.WithCancel(b.ctx)
	defer stop()
	began := time.Now()
	cfg.Seed, cfg.Progress = seed, func(p models.Progress) {
		if p.Violations > 0 && took == 0 {
			took = time.Since(began)
			stop()
		}
	}
	if r := must(harness.Run(ctx, cfg)); took == 0 {
		log.Fatalf("%s got %s %s", cfg.Name, r.Verdict, r.Cause)
	}
	return took
}
