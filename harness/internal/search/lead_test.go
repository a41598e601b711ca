package search

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redeliver/redeliver/harness/internal/lab"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/properties/shape"
	"github.com/redeliver/redeliver/targets/inproc"
)

// sell takes stock and writes a line. Only an event of the type close is unguarded, and it sums the lines before it.
func sell(ctx context.Context, db *pgxpool.Pool, e struct{ ID, Type string }) error {
	if e.Type == "close" {
		_, err := db.Exec(ctx, "INSERT INTO lines (note) SELECT sum(id) FROM lines")
		return err
	}
	return pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		if tag, err := tx.Exec(ctx, "INSERT INTO marks VALUES ($1) ON CONFLICT DO NOTHING", e.ID); err != nil || tag.RowsAffected() == 0 {
			return err
		}
		_, err := tx.Exec(ctx, `WITH sold AS (DELETE FROM "Stock" WHERE item = (SELECT min(item) FROM "Stock") RETURNING item),
			counted AS (UPDATE total SET n = n + 1) INSERT INTO lines (note) SELECT 'a "b", (c)' || item FROM sold`)
		return err
	})
}

func TestALeadChangesNoOutcome(t *testing.T) {
	t.Parallel()
	for key, led := range map[string]bool{"PRIMARY KEY": true, "": false} {
		var events []models.Event
		for i, kind := range append(slices.Repeat([]string{"sale"}, 6), "close") {
			events = append(events, models.Event{ID: fmt.Sprint("e", i), Body: fmt.Appendf(nil, `{"id": "e%d", "type": %q}`, i, kind)})
		}
		l := openLab(t, lab.Spec{
			Target: inproc.Pgx(sell), Events: events,
			Schema: `CREATE TABLE marks (id text PRIMARY KEY);
				CREATE TABLE lines (id int GENERATED ALWAYS AS IDENTITY, note text, size int GENERATED ALWAYS AS (length(note)) STORED);
				CREATE TABLE "Stock" (item int PRIMARY KEY); INSERT INTO "Stock" SELECT generate_series(1, 20);
				CREATE TABLE total (id int ` + key + `, n int); INSERT INTO total VALUES (1, 0)`,
		})
		var outcomes []lab.Outcome
		r, err := Run(t.Context(), l, Options{Budget: time.Hour, Depth: 1, Each: func(out lab.Outcome) { outcomes = append(outcomes, out) }})
		if err != nil || r.Depth != 1 {
			t.Fatal(r.Cause, err)
		}
		// Trials that share a lead share its clock.
		rig, clocks, suspects := l.Rig(), map[time.Time]bool{}, 0
		t.Cleanup(func() { _ = rig.Close() })
		for _, out := range outcomes {
			clocks[out.History.State.Clock], suspects = true, suspects+len(out.Suspects)
			out.Drawn = true // which gets no lead
			whole, err := rig.Try(t.Context(), out.Case)
			if err != nil {
				t.Fatal(err)
			}
			if !shape.New(nil, nil).Same(whole.History.State, out.History.State) || len(whole.Suspects) != len(out.Suspects) ||
				len(whole.History.Attempts) != len(out.History.Attempts) {
				t.Errorf("%v %v ended as\n%v\nand when run whole as\n%v", out.Plan.Faults, out.Plan.Holds, out.History.State, whole.History.State)
			}
		}
		if suspects == 0 || led != (len(clocks) < len(outcomes)) {
			t.Errorf("with the key %q: %d suspects, and %d of %d trials began by themselves", key, suspects, len(clocks), len(outcomes))
		}
	}
}
