package trial

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/redeliver/redeliver/harness/internal/snapshot"
	"github.com/redeliver/redeliver/models"
)

// A Lead is the outcome of undisturbed deliveries with which many plans begin. A trial
// that is given one starts from the rows which they left, and does not send them again.
type Lead struct {
	History *models.History
	redo    *snapshot.Redo
}

// Leading counts the deliveries at the start of a plan that run as they would on their
// own. It is 0 for a consumer that keeps anything outside its database.
func (s *Subject) Leading(plan models.Plan) int {
	if h := s.Habits.get(); h.cold || h.background || s.Rules.Redis || len(s.Rules.Effects) > 0 || s.Traits.Cumulative || s.Traits.Log ||
		plan.Free > 0 || len(plan.Turns) > 0 || s.long(plan) {
		return 0
	}
	named := map[models.Actor]bool{}
	for _, f := range plan.Faults {
		named[f.At.Actor] = true
	}
	for _, h := range plan.Holds {
		named[h.At.Actor], named[h.Until.Actor] = true, true
	}
	q := newQueue(plan, s)
	for n, d := range plan.Deliveries {
		if len(d.Events) != 1 {
			return n
		}
		id := d.Events[0]
		if before, waits := q.after[id]; q.done[id] || waits && !q.done[before] || named[models.DeliveryActor(id, 1)] {
			return n
		}
		q.done[id] = true
	}
	return len(plan.Deliveries)
}

// Lead runs an undisturbed plan. The lead is nil unless each delivery went through
// at once, and writing the rows again has been seen to give the same state.
func (r *Rig) Lead(ctx context.Context, plan models.Plan) (*Lead, *models.History, error) {
	h, err := r.Run(ctx, plan, Options{Keep: true})
	if err != nil {
		return nil, nil, err
	}
	redo, err := r.tracker.Capture(ctx)
	if err != nil {
		return nil, nil, err
	}
	written, err := r.tracker.Reset(ctx)
	if err != nil {
		return nil, nil, err
	}
	if redo == nil || len(h.Attempts) != len(plan.Deliveries) ||
		slices.ContainsFunc(h.Attempts, func(a models.Attempt) bool { return !a.Answer.Outcome.Final() }) {
		return nil, h, nil
	}
	err = r.tracker.Redo(ctx, redo)
	if _, refused := errors.AsType[*pgconn.PgError](err); err != nil && !refused {
		return nil, nil, err
	}
	again, err := r.tracker.Reset(ctx)
	if err != nil {
		return nil, nil, err
	}
	if !slices.EqualFunc(written, again, sameRows) {
		return nil, h, nil
	}
	return &Lead{h, redo}, h, nil
}

func sameRows(a, b models.Table) bool {
	same := func(a, b []models.Row) bool {
		return slices.EqualFunc(slices.SortedFunc(slices.Values(a), slices.Compare), slices.SortedFunc(slices.Values(b), slices.Compare), slices.Equal)
	}
	return a.Name == b.Name && same(a.Rows, b.Rows) && same(a.Removed, b.Removed)
}

// resume takes up a plan where its lead ended.
func (t *trial) resume(lead *Lead) {
	h, past := t.history, lead.History
	h.Steps, h.Attempts, h.State.Clock = append(h.Steps, past.Steps...), slices.Clone(past.Attempts), past.State.Clock
	t.position, t.rest = len(past.Steps), t.rest[len(past.Attempts):]
	for _, a := range past.Attempts {
		t.sent[a.Event], t.done[a.Event], t.acked[a.Event] = 1, true, a.End
	}
	t.fail(t.tracker.Redo(t.ctx, lead.redo))
}
