package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/redeliver/redeliver/harness/internal/trial"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/properties"
)

// ErrAgain means that trials have to be run differently from now on, and that
// the results so far should be thrown away.
var ErrAgain = errors.New("quick trials do not suit the consumer")

// A Case is a plan to try.
type Case struct {
	Plan models.Plan
	// Whole is set when its events are a stream that the user gave, and not a part of one.
	Whole bool
	// Drawn is set when its points were drawn at random, and need not be reached.
	Drawn bool
	// Watch fills in Attempt.Idle.
	Watch bool
}

// Validate returns an error if a plan from outside names what does not exist.
func (l *Lab) Validate(plan models.Plan) error {
	known := make(map[string]bool, len(plan.Events))
	for _, e := range plan.Events {
		known[e.ID] = true
	}
	for i, d := range plan.Deliveries {
		switch {
		case d.Chore != "" && !slices.ContainsFunc(l.Rules.Chores, func(c models.Chore) bool { return c.Name == d.Chore }):
			return fmt.Errorf("the plan runs the chore %q, which is not configured", d.Chore)
		case len(d.Events) == 0 && d.Chore == "" && d.Delay <= 0, slices.ContainsFunc(d.Events, func(id string) bool { return !known[id] }):
			return fmt.Errorf("delivery %d of the plan names no event of the plan's", i+1)
		}
	}
	return nil
}

// An Outcome is a case's quick trial.
type Outcome struct {
	Case
	History *models.History
	// Suspects are what it seems to violate. Only Verify can tell.
	Suspects []models.Violation
	// Undecided is set when it could not be judged.
	Undecided bool
	// previous ran on the same instances just before.
	previous *models.Plan
}

func (r *Rig) options(c Case) trial.Options {
	if c.Watch {
		return trial.Options{Same: r.lab.unchanged}
	}
	return trial.Options{Same: r.lab.watcher(c.Plan)}
}

// Try runs a case as quickly as can be, and judges it by cached references.
func (r *Rig) Try(ctx context.Context, c Case) (Outcome, error) {
	lead, err := r.lead(ctx, c)
	if err != nil {
		return Outcome{Case: c}, err
	}
	out, err := r.try(ctx, c, lead)
	if lead != nil && err == nil && len(out.Suspects) > 0 { // no suspicion rests on a shortcut
		return r.try(ctx, c, nil)
	}
	return out, err
}

func (r *Rig) try(ctx context.Context, c Case, lead *trial.Lead) (out Outcome, err error) {
	out = Outcome{Case: c, previous: r.previous}
	o := r.lab.paced(c.Plan, r.options(c))
	o.Lead = lead
	out.History, err = r.run(ctx, c.Plan, o)
	if err == nil && !c.Drawn && len(out.History.Missed) > 0 && out.previous != nil && !r.lab.Habits.Cold() {
		// The last trial may have left a dead connection in a pool, or a worker may have been slow.
		o.Fresh, o.Patience, o.Lead, o.Timed, out.previous = true, r.lab.patience()/4, nil, 0, nil
		out.History, err = r.run(ctx, c.Plan, o)
	}
	if err != nil {
		return out, err
	}
	if !c.Drawn && !c.Watch {
		r.lab.offer(*out.History)
	}
	out.Suspects, err = r.oracle(ctx, time.Time{}).Judge(out.History, true)
	if len(out.Suspects) > 0 && r.lab.Habits.Background() && r.rig != nil {
		r.rig.Retire() // they may still be at work
		r.previous = nil
	}
	if out.Undecided = errors.Is(err, properties.ErrUndecided); out.Undecided {
		err = nil
	}
	return out, err
}

// Usable reports whether the consumer can take a list of events at all. See properties.Oracle.Usable.
func (r *Rig) Usable(ctx context.Context, events []models.Event) (bool, error) {
	_, usable, err := r.oracle(ctx, time.Time{}).Usable(events)
	if !usable && err == nil && r.lab.Habits.Background() { // a quick reference may have ended before the work did
		_, usable, err = r.oracle(ctx, trusted).Usable(events)
	}
	return usable, err
}

// Judge returns what a history violates, by cached references.
func (r *Rig) Judge(ctx context.Context, h *models.History, whole bool) ([]models.Violation, error) {
	return r.judge(ctx, h, whole, time.Time{})
}

func (r *Rig) judge(ctx context.Context, h *models.History, whole bool, since time.Time) ([]models.Violation, error) {
	for {
		oracle := r.oracle(ctx, since)
		found, err := oracle.Judge(h, whole)
		if errors.Is(err, properties.ErrUndecided) {
			return nil, nil
		}
		// Verifying a reference can teach new masks.
		if len(found) == 0 || since.IsZero() || oracle.Shapes == r.lab.shapes.Load() {
			return found, err
		}
	}
}

// Verify returns those of an outcome's suspects that are real: they show against
// references from new instances, and again when the plan runs on new instances
// and new backends, with time to spare. One that neither shows again nor can be
// explained is a Doubt. No other rig may run meanwhile.
func (r *Rig) Verify(ctx context.Context, out Outcome) ([]models.Violation, error) {
	l := r.lab
	seen, err := r.judge(ctx, out.History, out.Whole, trusted)
	if len(seen) == 0 || err != nil {
		return nil, cmp.Or(err, r.stillUsable(ctx, out))
	}
	again, err := r.Confirm(ctx, out.Case, seen[0], max(l.patience(), l.Rules.Timeout))
	if len(again.Found) > 0 || err != nil {
		return again.Found, err
	}
	if again.missed <= len(out.History.Missed) || out.Drawn {
		if err := r.excuse(ctx, out, seen[0]); !errors.Is(err, errUnexplained) {
			return nil, err
		}
	}
	return nil, Doubtf("a violation was seen once and did not show again in %d runs on new instances (%s: %s). "+
		"The consumer may depend on chance, or share state between instances", again.tries, seen[0].Property, seen[0].Message)
}

// stillUsable returns a Doubt if a chosen plan's suspects were dropped only because
// its events, which were found usable, no longer are. All its faults would go unjudged.
func (r *Rig) stillUsable(ctx context.Context, out Outcome) error {
	if out.Whole || out.Drawn {
		return nil
	}
	usable, err := r.Usable(ctx, out.Plan.Events)
	if err == nil && !usable {
		return Doubtf("a part of the events does not always go through, even with no faults, so the faults on it could not be judged")
	}
	return err
}

var errUnexplained = errors.New("unexplained")

// excuse returns errUnexplained unless the harness is to blame for a violation
// that did not show again, though its faults fired again.
func (r *Rig) excuse(ctx context.Context, out Outcome, seen models.Violation) error {
	l := r.lab
	if !unfinished(seen) || !l.Habits.Background() && seen.Property != models.Completes {
		return r.explain(ctx, out)
	}
	// It only needed more time. If it always does, every trial has to grant it.
	hasty, err := r.Try(ctx, out.Case)
	if err == nil && len(hasty.Suspects) > 0 && !l.Habits.Slow() {
		l.Habits.GoSlow()
		return fmt.Errorf("%w: it takes real time to recover from a fault", ErrAgain)
	}
	return err
}

// unfinished reports whether more time could make a violation go away.
func unfinished(v models.Violation) bool {
	return v.Kind != models.Duplicated && v.Property != models.SameResponse
}

// explain is excuse for what more time cannot change: it looks for a clock that
// counts minutes or days, and for what the trial before left in the instances.
func (r *Rig) explain(ctx context.Context, out Outcome) error {
	l := r.lab
	again, err := r.undisturbed(ctx, l.Clean.Plan, trial.Options{Patience: l.patience()})
	if err != nil {
		return err
	}
	l.learnSince(l.Clean, again)
	if seen, err := r.judge(ctx, out.History, out.Whole, trusted); len(seen) == 0 {
		return err
	}
	if out.previous == nil || l.Habits.Cold() {
		return errUnexplained
	}
	if _, err := r.run(ctx, *out.previous, trial.Options{Fresh: true}); err != nil {
		return err
	}
	if again, err = r.run(ctx, out.Plan, r.options(out.Case)); err != nil {
		return err
	}
	if seen, err := r.judge(ctx, again, out.Whole, trusted); len(seen) == 0 {
		return cmp.Or(err, errUnexplained)
	}
	l.Habits.GoCold()
	return fmt.Errorf("%w: its instances remember earlier trials", ErrAgain)
}

// A Confirmation is what runs on new instances showed.
type Confirmation struct {
	// Found is all that the run violated which showed the property again.
	Found []models.Violation
	// missed is the fewest points that any of the tries did not reach.
	tries, missed int
}

// Confirm runs a case on new instances and new backends until it violates the
// property that was seen. Where more time could make that go away, it grants patience.
func (r *Rig) Confirm(ctx context.Context, c Case, seen models.Violation, patience time.Duration) (Confirmation, error) {
	l, began, result := r.lab, time.Now(), Confirmation{missed: math.MaxInt}
	o := r.options(c)
	o.Fresh, o.Patience = true, max(l.patience()/4, time.Millisecond)
	most := 5
	if unfinished(seen) && (l.Habits.Background() || seen.Property == models.Completes) {
		o.Patience, most = max(l.patience(), patience, time.Millisecond), 2
	} else if c.Plan.Free > 0 {
		most = 300
	}
	for result.tries < most && (result.tries < 5 || time.Since(began) < 20*time.Second) {
		h, err := r.run(ctx, c.Plan, o)
		if err != nil {
			return result, err
		}
		result.tries, result.missed = result.tries+1, min(result.missed, len(h.Missed))
		found, err := r.judge(ctx, h, c.Whole, began)
		if err != nil || slices.ContainsFunc(found, func(v models.Violation) bool { return v.Property == seen.Property }) {
			for i := range found {
				found[i].Reproduced, found[i].Tries = 1, result.tries
			}
			result.Found = found
			return result, err
		}
	}
	return result, nil
}

// Again runs a case once more on new instances and new backends.
func (r *Rig) Again(ctx context.Context, c Case) (out Outcome, err error) {
	o := r.options(c)
	o.Fresh, o.Patience = true, time.Millisecond
	out.Case = c
	if out.History, err = r.run(ctx, c.Plan, o); err == nil {
		out.Suspects, err = r.judge(ctx, out.History, c.Whole, trusted)
	}
	return out, err
}
