package streams_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/models/streams"
)

func samples() (events []models.Event) {
	for i := range 12 {
		events = append(events, models.Event{ID: fmt.Sprint("e", i), Key: fmt.Sprint(i % 3), Body: []byte("{}")})
	}
	return events
}

func plans(o streams.Options) *rapid.Generator[models.Plan] {
	return streams.Plans(streams.Sublists(samples(), 6, func(models.Event) bool { return true }), o)
}

func TestPlansDeliverEveryEventAndReachEveryKind(t *testing.T) {
	generator, kinds := plans(streams.Options{Free: true, MaxDelay: time.Hour, Batch: 3}), map[models.FaultKind]bool{}
	for seed := range 500 {
		plan, next := generator.Example(seed), map[string]int{"0": 0, "1": 1, "2": 2}
		for _, e := range plan.Events {
			if !slices.ContainsFunc(plan.Deliveries, func(d models.Delivery) bool { return slices.Contains(d.Events, e.ID) && len(d.Events) <= 3 }) {
				t.Fatalf("seed %d never delivers %s", seed, e.ID)
			}
			if e.ID != fmt.Sprint("e", next[e.Key]) {
				t.Fatalf("seed %d skips an event of key %s", seed, e.Key)
			}
			next[e.Key] += 3
		}
		for _, kind := range plan.Kinds() {
			kinds[kind] = true
		}
	}
	if len(kinds) != len(models.FaultKinds()) {
		t.Errorf("drew only %v", kinds)
	}
}

func TestKindsAreALimit(t *testing.T) {
	allowed := []models.FaultKind{models.Duplicate, models.Crash}
	for seed := range 200 {
		for _, kind := range plans(streams.Options{Kinds: allowed, Free: true, MaxDelay: time.Hour}).Example(seed).Kinds() {
			if !slices.Contains(allowed, kind) {
				t.Fatalf("seed %d drew %s", seed, kind)
			}
		}
	}
}

// If this fails after an upgrade of rapid, a seed no longer means the plans that it did.
func TestASeedKeepsItsPlans(t *testing.T) {
	sum := sha256.New()
	for seed := range 20 {
		if err := json.NewEncoder(sum).Encode(plans(streams.Options{}).Example(seed)); err != nil {
			t.Fatal(err)
		}
	}
	if got := fmt.Sprintf("%.8x", sum.Sum(nil)); got != "c67765e941728407" {
		t.Errorf("got %s", got)
	}
}
