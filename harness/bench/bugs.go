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
	fmt.Println("| strategy | redeliver | stress loop | seeds in which the loop found it | redeliver's share |\n|---|---|---|---|---|")
	for _, s := range catalog.All() {
		if s.Want.Verdict != models.Fail || pairs != (s.Depth == 2) {
			continue
		}
		var ours, theirs []time.Duration
		for seed := range uint64(b.seeds) {
			ours = append(ours, b.firstFailure(demo.Config(s), seed))
		}
		mine, limit, missed := median(ours), b.limit, 0
		if pairs { // long enough to tell whether the goal is met
			limit = max(limit, 10*mine).Truncate(time.Second) + time.Second
		}
		// Once most seeds have missed, the median is beyond the limit whatever the rest do.
		for seed := 0; seed < b.seeds && 2*missed <= b.seeds; seed++ {
			_, took := b.stress(demo.Config(s), runtime.NumCPU(), uint64(seed), limit)
			if took == 0 {
				took, missed = never, missed+1
			}
			theirs = append(theirs, took)
		}
		loop, share := "over "+limit.String(), "under "+ratio(mine, limit)
		if other := median(theirs); other != never {
			loop, share = fmt.Sprintf("%.2fs", other.Seconds()), ratio(mine, other)
		}
		fmt.Printf("| `%s` | %.2fs | %s | %d of %d | %s |\n", s.Name, mine.Seconds(), loop, len(theirs)-missed, len(theirs), share)
	}
}

// alarms lists the safe strategies that the stress loop fails. Its times for their broken twins mean little.
func (b *bench) alarms() {
	var safe, failed []string
	for _, s := range catalog.All() {
		if s.Want.Verdict != models.Pass {
			continue
		}
		safe = append(safe, s.Name)
		if _, took := b.stress(demo.Config(s), runtime.NumCPU(), 0, b.limit); took > 0 {
			failed = append(failed, s.Name)
		}
	}
	fmt.Printf("Within %v each, the stress loop fails %d of %d safe strategies: %s\n", b.limit, len(failed), len(safe), strings.Join(failed, ", "))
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
