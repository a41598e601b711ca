package demo

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/models"
)

// Run makes the checks side by side and returns their results in the same order.
// Checks with the same Postgres share one server. progress, if set, is called
// from one goroutine at a time, and counts checks in Done and Total.
func Run(ctx context.Context, checks []harness.Config[models.Event], progress func(models.Progress)) ([]models.Result, error) {
	results := make([]models.Result, len(checks))
	tally := tally{show: progress, began: time.Now(), checks: make([]models.Progress, len(checks))}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce())
	for i, cfg := range checks {
		if len(checks) >= atOnce() && cfg.Workers == 0 {
			cfg.Workers = 1 // the checks fill the machine, and each worker costs a database
		}
		cfg.Progress = func(p models.Progress) { tally.update(i, p, 0) }
		group.Go(func() (err error) {
			if results[i], err = harness.Run(ctx, cfg); err != nil {
				return fmt.Errorf("%s: %w", cfg.Name, err)
			}
			r := results[i]
			tally.update(i, models.Progress{Trials: r.Trials, Acks: r.Acks, Violations: len(r.Violations)}, 1)
			return nil
		})
	}
	return results, group.Wait()
}

// atOnce is above the number of cores since a check spends part of its time
// waiting, and capped to stay within a default server's 100 connections.
func atOnce() int { return min(3*runtime.GOMAXPROCS(0), 8) }

// A tally adds up the progress of many checks.
type tally struct {
	show  func(models.Progress)
	began time.Time

	mu     sync.Mutex
	checks []models.Progress
	done   int
}

func (t *tally) update(check int, p models.Progress, finished int) {
	if t.show == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.checks[check], t.done = p, t.done+finished
	sum := models.Progress{Phase: "strategies", Done: t.done, Total: len(t.checks), Elapsed: time.Since(t.began)}
	for _, c := range t.checks {
		sum.Trials, sum.Acks, sum.Violations = sum.Trials+c.Trials, sum.Acks+c.Acks, sum.Violations+c.Violations
	}
	t.show(sum)
}

// Outcome puts a result in the words of a catalog.Expectation.
func Outcome(r models.Result) string {
	switch r.Verdict {
	case models.Pass:
		return string(r.Verdict)
	case models.Fail:
		var found []string
		for _, v := range r.Violations {
			found = append(found, string(v.Property)+": "+v.Kind)
		}
		return strings.Join(found, ", ")
	}
	return string(models.Inconclusive) + " (" + r.Cause + ")"
}
