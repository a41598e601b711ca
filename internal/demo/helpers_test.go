package demo_test

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/internal/demo"
	"github.com/redeliver/redeliver/internal/testenv"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports"
	"github.com/redeliver/redeliver/targets/catalog"
)

type config = harness.Config[models.Event]

func selected(t *testing.T, patterns ...string) []catalog.Strategy {
	t.Helper()
	strategies, err := catalog.Select(patterns...)
	if err != nil {
		t.Fatal(err)
	}
	return strategies
}

func only(verdict models.Verdict, strategies []catalog.Strategy) []catalog.Strategy {
	return slices.DeleteFunc(strategies, func(s catalog.Strategy) bool { return s.Want.Verdict != verdict })
}

// each runs a parallel subtest for each strategy.
func each(t *testing.T, strategies []catalog.Strategy, test func(*testing.T, catalog.Strategy)) {
	for _, s := range strategies {
		t.Run(s.Name, func(t *testing.T) {
			if s.Rules.Redis {
				testenv.Program(t, "redis-server")
			}
			t.Parallel()
			test(t, s)
		})
	}
}

// quick is the demo's check, with a budget that a busy machine cannot run out of.
func quick(s catalog.Strategy) config {
	cfg := demo.Quick(s)
	cfg.Budget, cfg.Workers = 10*time.Minute, 1
	return cfg
}

func run(t *testing.T, cfg config) models.Result {
	t.Helper()
	r, err := harness.Run(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// expect runs the check and stops the test unless the result is as wanted.
func expect(t *testing.T, cfg config, want catalog.Expectation) models.Result {
	t.Helper()
	r := run(t, cfg)
	if !want.Met(r) {
		var report strings.Builder
		_ = reports.Text(&report, r, reports.Options{})
		t.Fatalf("seed %d: got %s, want %s\n%s", cfg.Seed, demo.Outcome(r), want, &report)
	}
	return r
}

// violation returns the expected violation of a check that must fail.
func violation(t *testing.T, cfg config, want catalog.Expectation) models.Violation {
	t.Helper()
	found := expect(t, cfg, want).Violations
	return found[slices.IndexFunc(found, want.Matches)]
}

// counterexamples spares the tests of one process searching twice for the same thing.
var counterexamples sync.Map

// counterexample returns the expected violation of a broken strategy, under the demo's settings.
func counterexample(t *testing.T, s catalog.Strategy) models.Violation {
	t.Helper()
	v, ok := counterexamples.Load(s.Name)
	if !ok {
		v, _ = counterexamples.LoadOrStore(s.Name, violation(t, quick(s), s.Want))
	}
	return v.(models.Violation)
}

func passes() catalog.Expectation { return catalog.Expectation{Verdict: models.Pass} }
