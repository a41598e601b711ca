package trial

import (
	"context"
	"errors"
	"fmt"

	"github.com/redeliver/redeliver/models"
)

// A QueryError is the failure of a query that the user gave.
type QueryError struct {
	// Field and Index say where in the configuration it stands.
	Field string
	Index int
	What  string
	Err   error
}

func (e *QueryError) Error() string { return e.What + " failed: " + e.Err.Error() }
func (e *QueryError) Unwrap() error { return e.Err }

// observe reads how the trial ended, and resets everything for the next.
func (r *Rig) observe(ctx context.Context, h *models.History, o Options) (err error) {
	if o.Keep {
		return nil
	}
	if len(h.Plan.Deliveries) > 0 { // an idle instance may not have made its tables yet
		if err := r.query(ctx, h); err != nil {
			return err
		}
	}
	if h.State.Tables, err = r.tracker.Reset(ctx); err != nil {
		return fmt.Errorf("resetting the database: %w", err)
	}
	h.State.Tables = append(h.State.Tables, r.calls()...)
	if r.redis != nil {
		return r.redis.Flush(ctx)
	}
	return nil
}

// query runs the user's queries.
func (r *Rig) query(ctx context.Context, h *models.History) error {
	if r.ModelQuery != "" {
		rows, err := r.tracker.Query(ctx, r.ModelQuery)
		if err != nil {
			return &QueryError{"Model", 0, "the model's query", err}
		}
		h.Observed = &rows
	}
	if r.Rules.DeadLetters != "" {
		dead, err := r.tracker.Query(ctx, r.Rules.DeadLetters)
		if err == nil && len(dead.Columns) != 1 {
			err = errors.New("it must return one column, of event ids")
		}
		if err != nil {
			return &QueryError{"DeadLetters", 0, "the dead_letters query", err}
		}
		for _, row := range dead.Rows {
			h.DeadLetters = append(h.DeadLetters, row[0])
		}
	}
	for i, invariant := range r.Rules.Invariants {
		rows, err := r.check(ctx, invariant)
		if err != nil {
			return &QueryError{"Invariants", i, fmt.Sprintf("the invariant %q", invariant.Name), err}
		}
		if rows.Name = invariant.Name; len(rows.Rows) > 0 {
			h.Broken = append(h.Broken, rows)
		}
	}
	return nil
}

func (r *Rig) calls() (tables []models.Table) {
	for _, service := range r.stubs {
		tables = append(tables, service.Table())
	}
	return tables
}

// check returns the rows that break an invariant. A query that fails is an error and no violation.
func (r *Rig) check(ctx context.Context, invariant models.Invariant) (broken models.Table, failure error) {
	if invariant.Check == nil {
		return r.tracker.Query(ctx, invariant.SQL)
	}
	err := invariant.Check(ctx, func(sql string) ([]models.Row, error) {
		table, err := r.tracker.Query(ctx, sql)
		failure = errors.Join(failure, err)
		return table.Rows, err
	})
	if err != nil {
		broken = models.Table{Columns: []models.Column{{Name: "error"}}, Rows: []models.Row{{err.Error()}}}
	}
	return broken, failure
}
