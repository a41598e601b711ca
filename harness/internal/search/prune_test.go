package search

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"pgregory.net/rapid"

	"github.com/redeliver/redeliver/harness/internal/lab"
	"github.com/redeliver/redeliver/harness/internal/postgres"
	"github.com/redeliver/redeliver/internal/testenv"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/properties/shape"
	"github.com/redeliver/redeliver/targets/inproc"
)

// A program is a tiny consumer. It stops at a mark or a check that finds the event done.
type program struct {
	ops []string
	// undo runs after an error, on another connection. lenient acks in spite of the error.
	undo    string
	lenient bool
}

func (p program) handle(ctx context.Context, db *pgxpool.Pool, e struct{ ID string }) error {
	var read int
	run := func(ops ...string) error {
		return db.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
			for _, op := range ops {
				sql := strings.NewReplacer("$id", "'"+e.ID+"'", "$read", fmt.Sprint(read)).Replace(map[string]string{
					"begin": "BEGIN", "commit": "COMMIT",
					"mark": "INSERT INTO marks VALUES ($id) ON CONFLICT DO NOTHING", "unmark": "DELETE FROM marks WHERE id = $id",
					"check": "SELECT WHERE NOT EXISTS (SELECT FROM marks WHERE id = $id)",
					"add":   "UPDATE total SET n = n + 1", "read": "SELECT n FROM total", "write": "UPDATE total SET n = $read + 1",
				}[op])
				if op == "read" {
					if err := conn.QueryRow(ctx, sql).Scan(&read); err != nil {
						return err
					}
				} else if tag, err := conn.Exec(ctx, sql); err != nil || tag.RowsAffected() == 0 && (op == "mark" || op == "check") {
					return err
				}
			}
			return nil
		})
	}
	err := run(p.ops...)
	if err != nil && p.undo != "" {
		err = errors.Join(err, run(p.undo))
	}
	if p.lenient {
		return nil
	}
	return err
}

func programs() *rapid.Generator[program] {
	return rapid.Custom(func(t *rapid.T) program {
		ops := rapid.SliceOfN(rapid.SampledFrom([]string{"mark", "check", "read", "write", "add"}), 1, 2).Draw(t, "ops")
		ops = append(ops, rapid.SampledFrom([]string{"add", "write", "mark"}).Draw(t, "last"))
		if from := rapid.IntRange(0, len(ops)).Draw(t, "from"); from < len(ops) {
			ops = append(slices.Insert(ops, from, "begin"), "commit")
		}
		return program{ops, rapid.SampledFrom([]string{"", "unmark"}).Draw(t, "undo"), rapid.Bool().Draw(t, "lenient")}
	})
}

func openLab(t *testing.T, spec lab.Spec) *lab.Lab {
	t.Helper()
	server, err := postgres.Shared(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	spec.Rules.Watch = time.Millisecond
	l, err := lab.Open(t.Context(), server, spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// finalStates searches to depth 2 without stopping at violations.
func finalStates(t *testing.T, p program, unpruned bool) (states []string, trials int) {
	t.Helper()
	l := openLab(t, lab.Spec{
		Target: inproc.Pgx(p.handle),
		Schema: "CREATE TABLE marks (id text PRIMARY KEY); CREATE TABLE total AS SELECT 0 AS n",
		Events: []models.Event{{ID: "a", Body: []byte(`{"id": "a"}`)}, {ID: "b", Body: []byte(`{"id": "b"}`)}},
	})
	seen := map[string]bool{}
	r, err := Run(t.Context(), l, Options{Budget: time.Hour, Depth: 2, Unpruned: unpruned, Each: func(out lab.Outcome) {
		state := fmt.Sprint(len(out.Plan.Events), " events:")
		view := shape.New(nil, nil).View(out.History.State, nil)
		for _, name := range slices.Sorted(maps.Keys(view)) {
			state += fmt.Sprint(" ", view[name].Rows)
		}
		seen[state] = true
	}})
	if err != nil || r.Depth != 2 {
		t.Fatalf("%+v: depth %d, %s %v", p, r.Depth, r.Cause, err)
	}
	return slices.Sorted(maps.Keys(seen)), r.Trials
}

func comparePruning(t *testing.T, p program) {
	t.Helper()
	pruned, few := finalStates(t, p, false)
	all, many := finalStates(t, p, true)
	if !slices.Equal(pruned, all) || few > many {
		t.Errorf("%+v\npruned, %d trials:   %q\nunpruned, %d trials: %q", p, few, pruned, many, all)
	}
	t.Logf("%+v: %d states in %d trials instead of %d", p, len(all), few, many)
}

func TestPruningLosesNoState(t *testing.T) {
	t.Parallel()
	comparePruning(t, program{ops: []string{"mark", "begin", "add", "commit"}, undo: "unmark"})
}

func TestPruningLosesNoStateOfGeneratedConsumers(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for seed := range 8 {
		comparePruning(t, programs().Example(seed))
	}
}
