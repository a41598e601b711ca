package lab

import (
	"context"
	"fmt"
	"slices"

	"github.com/redeliver/redeliver/faults/stub"
	"github.com/redeliver/redeliver/harness/internal/trial"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/properties/shape"
)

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
