package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redeliver/redeliver/faults/stub"
	"github.com/redeliver/redeliver/harness/internal/trial"
	"github.com/redeliver/redeliver/internal/jsonleaf"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/properties/shape"
)

// refused returns a Doubt if the consumer did not get through the clean run.
func refused(clean *models.History) error {
	last := map[string]models.Attempt{}
	for _, a := range clean.Attempts {
		last[a.Event] = a
	}
	for _, e := range clean.Plan.Events {
		if a, sent := last[e.ID]; sent && !a.Answer.Outcome.Final() {
			return Doubtf("with no faults at all, event %s was never acked. Its last delivery ended in %s%s%s",
				e.ID, a.Answer.Outcome, prefixed(": ", a.Answer.Detail), lastOutput(clean))
		}
	}
	if clean.Undrained {
		return Doubtf("with no faults at all, the background work never drained. Check the settled query, if there is one, "+
			"and that the workers run; if they only need longer, raise timeout%s", lastOutput(clean))
	}
	return nil
}

// earned returns a Doubt if the clean run shows too little for any pass.
func (l *Lab) earned(clean *models.History) error {
	if !slices.ContainsFunc(clean.Steps, func(s models.Step) bool { return s.Kind == models.SQL }) {
		return Doubtf("no SQL crossed the gate, so nothing was checked. The consumer must connect to the database URL "+
			"that it is given (DATABASE_URL), and the sample events must be ones that it acts on%s%s", lastAnswer(clean), lastOutput(clean))
	}
	if len(l.shapes.Load().View(clean.State, nil)) == 0 {
		return Doubtf("the clean run changed nothing that is compared, so no fault could show. Check that the sample events "+
			"are ones that the consumer acts on, that the rows which they need exist, and that it commits%s%s", lastAnswer(clean), lastOutput(clean))
	}
	return nil
}

func lastAnswer(h *models.History) string {
	a := h.Attempts[len(h.Attempts)-1].Answer
	return prefixed(". Its last answer was "+string(a.Outcome)+": ", a.Detail)
}

func lastOutput(h *models.History) string {
	var lines []string
	for _, s := range h.Steps {
		if s.Log != "" {
			lines = append(lines, strings.Split(s.Log, "\n")...)
		}
	}
	return prefixed("\nits last output:\n", strings.Join(lines[max(0, len(lines)-20):], "\n"))
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

// namedType returns the value of the field that, by custom, says what kind of event this is.
func namedType(e models.Event) (name string) {
	for _, leaf := range jsonleaf.All(e.Body) {
		if slices.Contains([]string{"type", "kind", "event", "event_type", "eventtype", "op", "action", "topic"}, strings.ToLower(leaf.Path)) && leaf.Value != e.ID {
			name += leaf.Value
		}
	}
	return name
}

func (l *Lab) checkIgnore() error {
	tables := slices.Concat(l.Catalog.Tables, l.stubTables())
	for i, entry := range l.Rules.Ignore {
		only := shape.New(nil, []string{entry})
		if !slices.ContainsFunc(tables, func(t models.Table) bool {
			return only.Ignores(t.Name, "") || slices.ContainsFunc(t.Columns, func(c models.Column) bool { return only.Ignores(t.Name, c.Name) })
		}) {
			return &SetupError{Field: "Ignore", Index: i, Err: fmt.Errorf("ignore names %q, which is no table or column of the database", entry)}
		}
	}
	return nil
}

func (l *Lab) stubTables() (tables []models.Table) {
	for _, effect := range l.Rules.Effects {
		tables = append(tables, stub.New(effect).Table())
	}
	return tables
}

// checkChores runs each chore once, so that a mistake in its SQL is told as such.
func (r *Rig) checkChores(ctx context.Context) error {
	for i, chore := range r.lab.Rules.Chores {
		plan := models.Clean(r.lab.Events)
		plan.Deliveries = append(plan.Deliveries, models.Delivery{Chore: chore.Name})
		h, err := r.run(ctx, plan, trial.Options{})
		if err != nil {
			return err
		}
		for _, a := range slices.Backward(h.Attempts) {
			if a.Chore != "" && a.Answer.Outcome != models.Ack {
				return &SetupError{Field: "Chores", Index: i, Err: fmt.Errorf("the chore %q failed: %s", chore.Name, a.Answer.Detail)}
			}
		}
		if rows := func(h *models.History) models.State { return models.State{Tables: []models.Table{*h.Observed}} }; h.Observed != nil && !r.lab.unchanged(rows(r.lab.Clean), rows(h)) {
			return &SetupError{Field: "Chores", Index: i, Err: fmt.Errorf("the chore %q changes what the model predicts: check it without the model", chore.Name)}
		}
	}
	return nil
}

// Watch runs the events and then stays idle, for Rules.Watch at least and until
// done is closed, but no longer than a delivery may be silent. It returns
// trial.ErrBackground if the consumer does anything meanwhile.
func (r *Rig) Watch(ctx context.Context, done <-chan struct{}) error {
	l := r.lab
	if l.Habits.Background() {
		return nil
	}
	until, stop := context.WithTimeout(ctx, l.Rules.Timeout)
	defer stop()
	go func() {
		select {
		case <-done:
			stop()
		case <-until.Done():
		}
	}()
	h, err := r.run(ctx, models.Clean(l.Events), trial.Options{Patience: l.Rules.Watch, Until: until.Done()})
	if err == nil && len(h.Steps) > 0 {
		l.watched.Store(int64(time.Since(h.State.Clock) - h.Steps[len(h.Steps)-1].At))
	}
	return err
}

// unlessBackground returns a Doubt only after making sure that work which comes late does not explain it.
func (r *Rig) unlessBackground(ctx context.Context, err error) error {
	if _, doubt := errors.AsType[*Doubt](err); !doubt {
		return err
	}
	l := r.lab
	if l.Habits.Background() && !l.Habits.Works() && l.window < l.Rules.Timeout {
		l.Habits.Lagged(l.Rules.Timeout / 3)
		return trial.ErrBackground
	}
	done := make(chan struct{})
	defer time.AfterFunc(2*l.Rules.Watch, func() { close(done) }).Stop()
	return cmp.Or(r.Watch(ctx, done), err)
}

// NotObserved lists what the lab's trials could not show.
func (l *Lab) NotObserved() []string {
	list := slices.Concat(l.Traits.NotObserved, l.unwatched)
	if len(l.Rules.Effects) == 0 {
		list = append(list, "outbound calls: there is no stub for any (effects)")
	}
	if watched := time.Duration(l.watched.Load()); watched > 0 && !l.Habits.Background() {
		list = append(list, fmt.Sprintf("background work that starts more than %v after an ack: none came sooner (watch)", watched.Truncate(l.Rules.Watch/2)))
	}
	if l.Rules.MaxDelay == 0 {
		list = append(list, "late duplicates and stalls that outlast a lease or a retention period: no time passed (max_delay)")
	} else if shapes := l.shapes.Load(); shapes != nil {
		unmoved := append([]string{"the consumer's own clock and timers"}, shapes.Unmoved()...)
		list = append(list, "clocks that could not be shifted: "+strings.Join(unmoved, ", "))
	}
	if len(l.Catalog.Untracked) > 0 {
		list = append(list, "materialized views and foreign tables, which are neither compared nor reset: "+strings.Join(l.Catalog.Untracked, ", "))
	}
	if l.Clean != nil && !l.shiftable {
		list = append(list, "serial ids inside other values: the events seem to rely on which ids are drawn, and a rollback skips one")
	}
	if len(l.Rules.Ignore) > 0 {
		list = append(list, "what ignore leaves out: "+strings.Join(l.Rules.Ignore, ", "))
	}
	if l.spec.Expect != nil {
		list = append(list, "rows that the model's query does not read")
	}
	return list
}
