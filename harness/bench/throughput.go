package main

import (
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/harness/bench/guard"
	"github.com/redeliver/redeliver/models"
)

func (b *bench) throughput() {
	cfg := config(nil)
	plain := harness.Config[models.Event]{Target: cfg.Target, Schema: cfg.Schema, Rows: cfg.Rows, Events: must(cfg.Encode(cfg.Events))}
	counts := []int{1, 2, 4, 8}
	var measures []func() float64
	for _, workers := range counts {
		measures = append(measures, func() float64 {
			rate, failed := b.stress(plain, workers, 1, b.span)
			if failed > 0 {
				log.Fatal("the stress loop failed a correct consumer")
			}
			return rate
		}, func() float64 { return b.search(cfg, workers) }, func() float64 { return b.likeTheLoop(plain, workers) })
	}
	all, best := inTurns(measures...), [3]float64{}
	fmt.Println("| workers | stress loop, acks/s | redeliver's search | redeliver on the loop's workload |\n|---|---|---|---|")
	for row, workers := range counts {
		rates := all[3*row:][:3]
		for i, rate := range rates {
			best[i] = max(best[i], rate)
		}
		fmt.Printf("| %d | %.0f | %.0f | %.0f |\n", workers, rates[0], rates[1], rates[2])
	}
	fmt.Printf("\nBest against best: %.2fx in the search, %.2fx on the loop's workload\n", best[1]/best[0], best[2]/best[0])
}

// inTurns returns the median of three turns of each measurement.
func inTurns(measures ...func() float64) (medians []float64) {
	all := make([][]float64, len(measures))
	for range 3 {
		for i, measure := range measures {
			all[i] = append(all[i], measure())
		}
	}
	for _, values := range all {
		medians = append(medians, median(values))
	}
	return medians
}

// search returns the acks per second of a search that has more samples than time. As for the loop, learning is left out.
func (b *bench) search(cfg harness.Config[guard.Deposit], workers int) float64 {
	var first, last models.Progress
	cfg.Workers, cfg.Budget, cfg.Samples, cfg.Progress = workers, b.span, 1<<30, func(p models.Progress) {
		if last = p; first.Trials == 0 {
			first = p
		}
	}
	if r := must(harness.Run(b.ctx, cfg)); r.Verdict != models.Pass {
		log.Fatalf("a correct consumer got %s: %s", r.Verdict, r.Cause)
	}
	return float64(last.Acks-first.Acks) / (last.Elapsed - first.Elapsed).Seconds()
}

// likeTheLoop returns the acks per second of trials that are drawn as the loop's are, each reset and judged as usual.
func (b *bench) likeTheLoop(cfg harness.Config[models.Event], workers int) (rate float64) {
	var (
		runners []*harness.Runner
		mu      sync.Mutex
		running sync.WaitGroup
	)
	cfg.Rules.Watch = time.Millisecond
	for range workers {
		runners = append(runners, must(harness.Open(b.ctx, cfg)))
	}
	for w, runner := range runners {
		running.Go(func() {
			random, acks, began := rand.New(rand.NewPCG(1, uint64(w))), 0, time.Now()
			for time.Since(began) < b.span {
				h, found, err := runner.Try(b.ctx, loopPlan(cfg, random))
				if len(found) > 0 || err != nil {
					log.Fatal(found, err)
				}
				acks += h.Acks()
			}
			mu.Lock()
			defer mu.Unlock()
			rate += float64(acks) / time.Since(began).Seconds()
		})
	}
	running.Wait()
	for _, runner := range runners {
		check(runner.Close())
	}
	return rate
}

// loopPlan has the loop's events and duplicates, as many at once as its largest burst, and a cut in half of the trials.
func loopPlan(cfg harness.Config[models.Event], random *rand.Rand) models.Plan {
	plan, bursts := models.Plan{Events: cfg.Events}, drawBursts(cfg, random)
	for _, burst := range bursts {
		plan.Free = max(plan.Free, len(burst))
	}
	for _, e := range slices.Concat(bursts...) {
		plan.Deliveries = append(plan.Deliveries, models.Deliver(e.ID))
	}
	if random.IntN(2) == 0 {
		at := models.Point{Actor: models.DeliveryActor(bursts[0][0].ID, 1), Nth: 1 + random.IntN(3)}
		plan.Faults = []models.Fault{{Kind: []models.FaultKind{models.CutBefore, models.CutAfter}[random.IntN(2)], At: at, How: models.Close}}
	}
	return plan
}
