package demo_test

import (
	"crypto/sha256"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/redeliver/redeliver/internal/demo"
	"github.com/redeliver/redeliver/internal/testenv"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets/catalog"
)

// replays finds the strategy's failure, and requires its plan to fail again every time.
func replays(times int) func(*testing.T, catalog.Strategy) {
	return func(t *testing.T, s catalog.Strategy) {
		cfg := quick(s)
		found := violation(t, cfg, s.Want)
		replay := models.Replay{Format: models.Format, Property: found.Property, Kind: found.Kind, Plan: found.History.Plan}
		cfg.Replays, cfg.ReplayOnly = slices.Repeat([]models.Replay{replay}, times), true
		if again := violation(t, cfg, s.Want); again.Reproduced != again.Tries || again.Tries < times {
			t.Errorf("reproduced %d of %d times, want all of %d:\n%s", again.Reproduced, again.Tries, times, spell(found))
		}
	}
}

func TestFailuresReplay(t *testing.T) {
	each(t, selected(t, "ledger/check-then-act", "ledger/postings-not-exists", "ledger/marker-first", "workers/serial-cursor"), replays(10))
}

func TestEveryFailureReplaysOnABusyMachine(t *testing.T) {
	testenv.Slow(t)
	var spinners sync.WaitGroup
	t.Cleanup(spinners.Wait)
	for range runtime.GOMAXPROCS(0) {
		spinners.Go(func() {
			for sum := [sha256.Size]byte{}; t.Context().Err() == nil; {
				sum = sha256.Sum256(sum[:])
			}
		})
	}
	each(t, only(models.Fail, catalog.All()), replays(100))
}

func TestSameCounterexampleAtAnyWorkerCount(t *testing.T) {
	each(t, selected(t, "ledger/effect-first", "loans/natural-key", "pairs/retries-run-out"), sameAtAnyWorkerCount)
}

func TestEverySameCounterexampleAtAnyWorkerCount(t *testing.T) {
	testenv.Slow(t)
	each(t, only(models.Fail, catalog.All()), sameAtAnyWorkerCount)
}

func sameAtAnyWorkerCount(t *testing.T, s catalog.Strategy) {
	cfg := demo.Config(s)
	cfg.Seed, cfg.Workers = 7, 1
	want := spell(violation(t, cfg, s.Want))
	for _, cfg.Workers = range []int{2, 4} {
		if got := spell(violation(t, cfg, s.Want)); got != want {
			t.Errorf("%d workers found\n%s\nand one found\n%s", cfg.Workers, got, want)
		}
	}
}
