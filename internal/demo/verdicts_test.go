package demo_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/internal/demo"
	"github.com/redeliver/redeliver/internal/testenv"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/models/loans"
	"github.com/redeliver/redeliver/targets/catalog"
)

func TestSafeStrategiesPass(t *testing.T) {
	each(t, only(models.Pass, catalog.All()), func(t *testing.T, s catalog.Strategy) {
		cfg := quick(s)
		cfg.Depth = 1 // the slow suite goes deeper
		expect(t, cfg, s.Want)
	})
}

func TestBrokenStrategiesFailByTheMinimalPlan(t *testing.T) {
	golden := loadPlans(t)
	each(t, only(models.Fail, catalog.All()), func(t *testing.T, s catalog.Strategy) {
		golden.compare(t, s.Name, counterexample(t, s))
	})
}

func TestVerdictsUnderDefaults(t *testing.T) {
	testenv.Slow(t)
	each(t, catalog.All(), func(t *testing.T, s catalog.Strategy) { expect(t, demo.Config(s), s.Want) })
}

func TestPairsSurviveAnyOneDisturbance(t *testing.T) {
	pairs := only(models.Fail, selected(t, "pairs"))
	if len(pairs) < 8 {
		t.Errorf("only %d strategies need two disturbances", len(pairs))
	}
	each(t, pairs, func(t *testing.T, s catalog.Strategy) {
		cfg := quick(s)
		cfg.Depth = 1
		expect(t, cfg, passes())
	})
}

// A default search may run out of budget in depth 2, which would prove nothing of these.
func TestSafeTwinsSurviveAnyTwoDisturbances(t *testing.T) {
	testenv.Slow(t)
	each(t, only(models.Pass, selected(t, "pairs")), func(t *testing.T, s catalog.Strategy) {
		if r := expect(t, quick(s), s.Want); r.Depth != 2 {
			t.Errorf("finished depth %d, want 2", r.Depth)
		}
	})
}

// The answers are Hermitage's, written here apart from the catalog's own.
func TestHermitage(t *testing.T) {
	occurs := []string{"lost-update-read-committed", "read-skew-read-committed", "write-skew-read-committed", "write-skew-repeatable-read"}
	cells := selected(t, "isolation")
	if len(cells) != 9 {
		t.Errorf("%d cells, want 9", len(cells))
	}
	each(t, cells, func(t *testing.T, s catalog.Strategy) {
		if !slices.Contains(occurs, strings.TrimPrefix(s.Name, "isolation/")) {
			expect(t, quick(s), passes())
			return
		}
		s.Want = catalog.Expectation{Verdict: models.Fail, Property: models.ExactlyOnce}
		v := counterexample(t, s)
		if kinds := v.History.Plan.Kinds(); !slices.Contains(kinds, models.Race) || len(v.History.Plan.Faults) > 0 {
			t.Errorf("found by %v, want a race alone", kinds)
		}
	})
}

// A real deadlock, where the search's own counterexample is an injected 40P01.
func TestDeadlockVictim(t *testing.T) {
	each(t, selected(t, "errors/deadlock-*"), func(t *testing.T, s catalog.Strategy) {
		first, second := models.DeliveryActor("e1", 1), models.DeliveryActor("e2", 1)
		for _, victim := range []models.Actor{first, second} {
			plan := models.Clean(s.Events)
			credit := models.Point{Actor: first, Nth: 4} // after BEGIN, the marker and the debit
			plan.Holds, plan.Victim = []models.Hold{{At: credit, Until: models.Point{Actor: second}}}, victim
			cfg := quick(s)
			cfg.Replays, cfg.ReplayOnly = []models.Replay{{Format: models.Format, Plan: plan}}, true
			for _, v := range expect(t, cfg, s.Want).Violations {
				if !slices.ContainsFunc(v.History.Steps, func(step models.Step) bool {
					return step.Actor == victim && step.Code == models.DeadlockDetected && step.BlockedBy != ""
				}) {
					t.Errorf("%s did not lose a deadlock: %+v", victim, v.History.Steps)
				}
			}
		}
	})
}

// No sample points at either hole: all events come from the model's generator.
func TestNaturalKeyHolesAreFoundFromStreams(t *testing.T) {
	testenv.Slow(t)
	s := selected(t, "loans/natural-key")[0]
	// The first hole shows with no fault, which ends a search. One event a day keeps it out of the second's way.
	daily := rapid.Map(loans.Streams(), func(events []loans.Event) []loans.Event {
		for i := range events {
			events[i].Day = i + 1
		}
		return events
	})
	for hole, streams := range map[string]*rapid.Generator[[]loans.Event]{
		"[borrow return borrow] []": loans.Streams(),
		"[borrow borrow] [race]":    daily,
	} {
		cfg := harness.Config[loans.Event]{Target: s.Target, Schema: s.Schema, Rows: s.Rows, Rules: s.Rules, Model: loans.Model(), Streams: streams}
		var found []string
		for ; cfg.Seed < 20 && !slices.Contains(found, hole); cfg.Seed++ {
			r, err := harness.Run(t.Context(), cfg)
			if err != nil {
				t.Fatal(err)
			}
			for _, v := range r.Violations {
				found = append(found, oneMembersStory(t, v.History.Plan))
			}
		}
		if !slices.Contains(found, hole) {
			t.Errorf("found %q, and not %s", found, hole)
		}
	}
}

// oneMembersStory gives a plan's actions and disturbances, if one member made all its requests.
func oneMembersStory(t *testing.T, plan models.Plan) string {
	var actions []loans.Action
	members := map[string]bool{}
	for _, event := range plan.Events {
		var e loans.Event
		if err := json.Unmarshal(event.Body, &e); err != nil {
			t.Fatal(err)
		}
		actions, members[e.Member] = append(actions, e.Action), true
	}
	if len(members) > 1 {
		return "several members"
	}
	return fmt.Sprint(actions, plan.Kinds())
}
