package lab

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/redeliver/redeliver/harness/internal/trial"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/properties"
	"github.com/redeliver/redeliver/properties/shape"
)

// maxReferences bounds the cache, in events.
const maxReferences = 20000

// A reference is the history of an undisturbed plan.
type reference struct {
	history *models.History
	// verified is when it last ran on new instances, or zero.
	verified time.Time
}

func referenceKey(plan models.Plan) string {
	h := sha256.New()
	for _, e := range plan.Events {
		_, _ = fmt.Fprintf(h, "%q%q%v%d", e.ID, e.Key, e.Headers, len(e.Body))
		_, _ = h.Write(e.Body)
	}
	for _, d := range plan.Deliveries {
		_, _ = fmt.Fprintf(h, "%q%q%d", d.Events, d.Chore, d.Delay)
	}
	_, _ = fmt.Fprintf(h, "%q", plan.Turns)
	return string(h.Sum(nil))
}

// trusted stands for any time at which a reference was verified.
var trusted = time.Unix(1, 0)

// oracle judges with references that were verified after since, or with any if that is zero.
func (r *Rig) oracle(ctx context.Context, since time.Time) properties.Oracle {
	l := r.lab
	return properties.Oracle{
		Rules: l.Rules, Shapes: l.shapes.Load(), Expect: l.spec.Expect,
		Reference: r.cachedReference(ctx, since), Estimate: r.cachedReference(ctx, time.Time{}),
	}
}

func (r *Rig) cachedReference(ctx context.Context, since time.Time) func(models.Plan) (*models.History, error) {
	l := r.lab
	return func(plan models.Plan) (*models.History, error) {
		key := referenceKey(plan)
		l.mu.Lock()
		known := l.references[key]
		l.mu.Unlock()
		if known != nil && !known.verified.Before(since) {
			return known.history, nil
		}
		ref, err := r.reference(ctx, plan, known, since.IsZero())
		if err != nil {
			return nil, err
		}
		l.keep(key, ref)
		return ref.history, nil
	}
}

func (l *Lab) keep(key string, ref *reference) {
	ref.history.Steps = nil
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cached += len(ref.history.Plan.Events); l.cached > maxReferences {
		l.references, l.cached = map[string]*reference{}, 0
	}
	l.references[key] = ref
}

// offer takes a quick trial that applied each event once for the reference of its order, if there is none yet.
func (l *Lab) offer(h models.History) {
	plan := h.Plan
	if len(plan.Faults)+len(plan.Holds)+plan.Free > 0 || len(plan.Deliveries) != len(plan.Events) || !smooth(&h) {
		return
	}
	key := referenceKey(plan)
	l.mu.Lock()
	_, known := l.references[key]
	l.mu.Unlock()
	if !known {
		l.keep(key, &reference{history: &h})
	}
}

// smooth reports whether a history has no refusal, which may come from what the last trial left behind, and would change the order.
func smooth(h *models.History) bool {
	return !h.Undrained && !slices.ContainsFunc(h.Attempts, func(a models.Attempt) bool { return a.Event != "" && !a.Answer.Outcome.Final() })
}

func (r *Rig) reference(ctx context.Context, plan models.Plan, known *reference, quick bool) (*reference, error) {
	l := r.lab
	o := trial.Options{Same: l.watcher(plan)}
	if quick {
		if h, err := r.run(ctx, plan, l.paced(plan, o)); err != nil || smooth(h) {
			return &reference{history: h}, err
		}
	}
	if l.Habits.Background() {
		o.Patience = max(l.patience()/4, 300*time.Millisecond)
	}
	h, err := r.undisturbed(ctx, plan, o)
	if err != nil || quick {
		return &reference{history: h}, err
	}
	// This order may fill places that the samples' order does not.
	if properties.Completed(h) && (known == nil || !l.shapes.Load().Same(known.history.State, h.State)) {
		if err := r.learnShapes(ctx, h, nil); err != nil {
			return nil, err
		}
		if known != nil && !known.verified.IsZero() {
			l.learnSince(known.history, h)
		}
	}
	return &reference{h, time.Now()}, nil
}

// learnSince masks what differs between two trusted runs of a plan that lie apart
// in time, if a slow clock explains it. Any other difference must stay in sight.
func (l *Lab) learnSince(earlier, later *models.History) {
	shapes := l.shapes.Load()
	learnt, _ := shapes.Learn(earlier.State, later.State)
	if !slices.ContainsFunc(later.State.Tables, func(t models.Table) bool { return learnt.Opaque(t.Name) > shapes.Opaque(t.Name) }) {
		l.shapes.Store(learnt)
	}
}

// undisturbed runs a plan with no faults on new instances, and again if a
// time-out got an instance killed on the way, which is a crash like any other.
func (r *Rig) undisturbed(ctx context.Context, plan models.Plan, o trial.Options) (h *models.History, err error) {
	o.Fresh = true
	for range 3 {
		h, err = r.run(ctx, plan, o)
		if err != nil || !properties.Completed(h) || !slices.ContainsFunc(h.Steps, func(s models.Step) bool { return s.Kind == models.Died && s.Text == "killed" }) {
			return h, err
		}
	}
	return nil, Doubtf("with no faults at all, deliveries keep going unanswered for %v and then succeed: raise timeout", r.lab.Rules.Timeout)
}

// watcher returns what tells whether a delivery changed anything, for a plan in which must_apply asks that.
func (l *Lab) watcher(plan models.Plan) func(before, after models.State) bool {
	if !l.Rules.MustApply || len(plan.Faults)+len(plan.Holds)+len(plan.Turns)+plan.Free > 0 {
		return nil
	}
	return l.unchanged
}

func (l *Lab) unchanged(before, after models.State) bool {
	return shape.New(nil, l.Rules.Ignore).Same(before, after)
}
