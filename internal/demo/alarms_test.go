package demo_test

import (
	"cmp"
	"os"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/redeliver/redeliver/internal/testenv"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets/catalog"
)

// TestNoFalseAlarm spreads REDELIVER_TRIALS sampled plans over the safe
// strategies, each batch of them under a new seed.
func TestNoFalseAlarm(t *testing.T) {
	setting := os.Getenv("REDELIVER_TRIALS")
	if setting == "" {
		testenv.Slow(t)
	}
	wanted, err := strconv.Atoi(cmp.Or(setting, "2000"))
	if err != nil || wanted <= 0 {
		t.Fatalf("REDELIVER_TRIALS is %q; want a number above 0", setting)
	}
	var trials, samples atomic.Int64
	t.Cleanup(func() { t.Logf("%d trials, %d of them sampled", trials.Load(), samples.Load()) })
	safe := only(models.Pass, catalog.All())
	each(t, safe, func(t *testing.T, s catalog.Strategy) {
		cfg := quick(s)
		cfg.Depth = 1 // the depths are the same under every seed, and other tests run them
		for left := (wanted + len(safe) - 1) / len(safe); left > 0; left -= cfg.Samples {
			cfg.Seed, cfg.Samples = cfg.Seed+1, min(left, 500)
			r := expect(t, cfg, s.Want)
			if r.Samples < cfg.Samples {
				t.Errorf("seed %d ran %d of %d samples", cfg.Seed, r.Samples, cfg.Samples)
			}
			trials.Add(int64(r.Trials))
			samples.Add(int64(r.Samples))
		}
	})
}

func TestCorrectPollersPassUnderTwentySeeds(t *testing.T) {
	testenv.Slow(t)
	each(t, selected(t, "workers/inbox", "workers/lease-fenced", "outbox/relay", "outbox/end-to-end"), func(t *testing.T, s catalog.Strategy) {
		cfg := quick(s)
		cfg.Samples = 10
		for cfg.Seed = 1; cfg.Seed <= 20; cfg.Seed++ {
			expect(t, cfg, s.Want)
		}
	})
}
