package search

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/redeliver/redeliver/harness/internal/lab"
	"github.com/redeliver/redeliver/models"
)

// freeReplays is how often a plan that needs real overlap is run before it is taken to pass.
const freeReplays = 100

// replays runs the saved plans on new instances. One whose faults did not all
// fire has shown nothing, and is a Doubt unless another fails.
func (s *search) replays(ctx context.Context) (doubt, err error) {
	runs := map[string]int{}
	for i, replay := range s.Replays {
		s.report("replay", i, len(s.Replays))
		plan := replay.Plan
		if err := s.lab.Validate(plan); err != nil {
			return nil, &lab.SetupError{Field: "Replays", Index: i, Err: err}
		}
		c := lab.Case{Plan: plan, Whole: len(plan.Kinds()) == 0 && replay.Property != models.Completes}
		var out lab.Outcome
		for try := 0; try == 0 || plan.Free > 0 && try < freeReplays && len(out.Suspects) == 0; try++ {
			if out, err = s.rig.Again(ctx, c); err != nil {
				return nil, err
			}
		}
		key := fmt.Sprint(plan)
		runs[key]++
		failed, err := s.consider(ctx, job{Case: c}, out)
		if err != nil {
			return nil, err
		}
		for j := range s.found {
			if f := &s.found[j]; fmt.Sprint(f.History.Plan) == key {
				if _, again := find(out.Suspects, f.Violation); again {
					f.again++
				}
				f.Reproduced, f.Tries, f.minimal = max(f.again, 1), runs[key], true
			}
		}
		if !failed && doubt == nil {
			doubt, err = s.diverged(ctx, out)
		}
		if err != nil {
			return nil, err
		}
	}
	return doubt, nil
}

// diverged returns a Doubt if a replay that showed no violation did not run as it was saved.
func (s *search) diverged(ctx context.Context, out lab.Outcome) (doubt, err error) {
	if usable, err := s.rig.Usable(ctx, out.Plan.Events); !usable {
		return lab.Doubtf("the replay proves nothing: its events no longer go through even with no faults"), err
	}
	if len(out.History.Missed) == 0 || out.Plan.Free > 0 {
		return nil, nil
	}
	at := out.History.Missed[0]
	var instead []string
	for _, step := range out.History.Steps {
		if step.Actor == at.Actor && step.Gated() {
			instead = append(instead, "\n  "+step.Fingerprint)
		}
	}
	what, did := "hold", " It was never made."
	if i := slices.IndexFunc(out.Plan.Faults, func(f models.Fault) bool { return f.At == at }); i >= 0 {
		what = string(out.Plan.Faults[i].Kind)
	}
	if len(instead) > 0 {
		did = " It ran:" + strings.Join(instead[:min(len(instead), 30)], "")
	}
	return lab.Doubtf("the replay diverged, so it proves nothing: its %s did not fire, because %s never came to %q (occurrence %d).%s\n"+
		"If the consumer has been changed, run a full check and delete this replay file", what, at.Actor, at.Step, max(at.Nth, 1), did), nil
}
