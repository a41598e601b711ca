package search

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/redeliver/redeliver/harness/internal/lab"
	"github.com/redeliver/redeliver/harness/internal/shrink"
	"github.com/redeliver/redeliver/models"
)

// shrinkTime bounds the shrinking of one violation. What it has gained by then is kept.
const shrinkTime = 30 * time.Second

// Alike reports whether two violations are of the same property and kind.
func Alike(a, b models.Violation) bool { return a.Property == b.Property && a.Kind == b.Kind }

func find(found []models.Violation, like models.Violation) (models.Violation, bool) {
	if i := slices.IndexFunc(found, func(v models.Violation) bool { return Alike(v, like) }); i >= 0 {
		return found[i], true
	}
	return like, false
}

// Minimize returns the smallest form of a verified violation that can be
// confirmed, with how often it reproduces. Trouble only leaves it as it was.
func Minimize(ctx context.Context, rig *lab.Rig, v models.Violation, whole bool) models.Violation {
	original := v.History.Plan
	// Fewer events make a list that the user never gave, which has to be Usable,
	// unless the violation needed no disturbance in the first place.
	// An invariant may be about the whole stream.
	clean := whole && len(original.Kinds()) == 0 && v.Property != models.Completes && v.Property != models.Invariants
	caseOf := func(plan models.Plan) lab.Case {
		same := slices.EqualFunc(plan.Events, original.Events, func(a, b models.Event) bool { return string(a.Body) == string(b.Body) })
		return lab.Case{Plan: plan, Whole: whole && same || clean, Drawn: true}
	}
	deadline := time.Now().Add(shrinkTime)
	smallest := shrink.History(v.History, func(plan models.Plan) *models.History {
		for try := 0; try < tries(plan) && time.Now().Before(deadline); try++ {
			c := caseOf(plan)
			out, err := rig.Try(ctx, c)
			if _, ok := find(out.Suspects, v); ok && err == nil {
				found, _ := rig.Judge(ctx, out.History, c.Whole)
				if _, ok := find(found, v); ok {
					return out.History
				}
			}
		}
		return nil
	})
	if plan := smallest.Plan; !samePlan(plan, original) {
		again, _ := rig.Confirm(ctx, caseOf(plan), v, 0)
		v, _ = find(again.Found, v)
	}
	for began := time.Now(); v.Tries < 1+2*tries(v.History.Plan) && time.Since(began) < 5*time.Second; {
		out, err := rig.Again(ctx, caseOf(v.History.Plan))
		if err != nil {
			break
		}
		v.Tries++
		if _, ok := find(out.Suspects, v); ok {
			v.Reproduced++
		}
	}
	return v
}

// tries is how often a plan is run before it is taken to pass.
func tries(plan models.Plan) int {
	if plan.Free > 0 {
		return 10
	}
	return 1
}

func samePlan(a, b models.Plan) bool { return reflect.DeepEqual(a, b) }
