package demo_test

import (
	"crypto/sha256"
	"runtime"
	"slices"
	"strings"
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
		cfg, found := quick(s), counterexample(t, s)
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
	broken := slices.DeleteFunc(only(models.Fail, catalog.All()), func(s catalog.Strategy) bool { return strings.HasPrefix(s.Name, "workers/") })
	t.Run("find", func(t *testing.T) {
		each(t, broken, func(t *testing.T, s catalog.Strategy) { counterexample(t, s) })
	})
	t.Run("replay", func(t *testing.T) {
		occupyCores(t)
		each(t, broken, replays(100))
	})
}

// When background work has drained is partly a matter of time, so these are not held to a busy machine.
func TestFailuresOfWorkersReplay(t *testing.T) {
	testenv.Slow(t)
	each(t, only(models.Fail, selected(t, "workers")), replays(20))
}

// occupyCores spins on every core until the test ends. The spinners get threads
// of their own, and so compete for the cores as other programs would.
func occupyCores(t *testing.T) {
	cores := runtime.GOMAXPROCS(0)
	runtime.GOMAXPROCS(2 * cores)
	t.Cleanup(runtime.SetDefaultGOMAXPROCS)
	var spinners sync.WaitGroup
	t.Cleanup(spinners.Wait)
	for range cores {
		spinners.Go(func() {
			for sum := [sha256.Size]byte{}; t.Context().Err() == nil; {
				sum = sha256.Sum256(sum[:])
			}
		})
	}
}

func TestSameCounterexampleAtAnyWorkerCount(t *testing.T) {
	each(t, selected(t, "ledger/effect-first", "loans/natural-key"), sameAtAnyWorkerCount)
}

func TestSameCounterexampleOfEachSort(t *testing.T) {
	testenv.Slow(t)
	each(t, selected(t,
		"ledger/postings-not-exists", "isolation/write-skew-repeatable-read", "workers/serial-cursor", "time/claim-unfenced",
		"charges/fresh-key", "redis/marker", "batches/duplicate-acks-all", "pairs/lock-fails-open", "pairs/undo-in-two-steps",
	), sameAtAnyWorkerCount)
}

func sameAtAnyWorkerCount(t *testing.T, s catalog.Strategy) {
	cfg := demo.Config(s)
	cfg.Seed, cfg.Workers, cfg.Budget = 7, 1, quick(s).Budget
	want := spell(violation(t, cfg, s.Want))
	for _, cfg.Workers = range []int{2, 4} {
		if got := spell(violation(t, cfg, s.Want)); got != want {
			t.Errorf("%d workers found\n%s\nand one found\n%s", cfg.Workers, got, want)
		}
	}
}
