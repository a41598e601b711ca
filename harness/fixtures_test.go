package harness_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/inproc"
)

type deposit struct {
	ID      string
	Account int
	Amount  int
}

const (
	schema = `CREATE TABLE accounts (id int PRIMARY KEY, balance int NOT NULL);
		INSERT INTO accounts VALUES (1, 0), (2, 0);
		CREATE TABLE applied (event text PRIMARY KEY);`
	mark = `INSERT INTO applied VALUES (@id) ON CONFLICT DO NOTHING`
	add  = `UPDATE accounts SET balance = balance + @amount WHERE id = @account`
)

func (d deposit) args() pgx.NamedArgs {
	return pgx.NamedArgs{"id": d.ID, "account": d.Account, "amount": d.Amount}
}

type handler = func(context.Context, *pgxpool.Pool, deposit) error

// unguarded runs the statements in one transaction.
func unguarded(statements ...string) handler {
	return func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
		return pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error { return execAll(ctx, tx, d, statements) })
	}
}

// guarded runs them once for each event.
func guarded(statements ...string) handler {
	return func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
		return pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
			if tag, err := tx.Exec(ctx, mark, d.args()); err != nil || tag.RowsAffected() == 0 {
				return err
			}
			return execAll(ctx, tx, d, statements)
		})
	}
}

func execAll(ctx context.Context, tx pgx.Tx, d deposit, statements []string) error {
	for _, sql := range statements {
		if _, err := tx.Exec(ctx, sql, d.args()); err != nil {
			return err
		}
	}
	return nil
}

// perInstance is a target whose handler has memory of its own.
func perInstance(build func(ctx context.Context, db *pgxpool.Pool, env targets.Env) (handler, error)) targets.Target {
	return inproc.New(func(ctx context.Context, env targets.Env) (inproc.Handler[deposit], error) {
		db, err := inproc.Pool(ctx, env)
		if err != nil {
			return nil, err
		}
		handle, err := build(ctx, db, env)
		return func(ctx context.Context, d deposit) (any, error) { return nil, handle(ctx, db, d) }, err
	})
}

// quick is a search of depth 1 on two deposits.
func quick(target targets.Target) harness.Config[deposit] {
	return harness.Config[deposit]{
		Schema: schema, Target: target, Events: []deposit{{"a", 1, 5}, {"b", 1, 7}},
		Depth: 1, Samples: -1, Workers: 1, Rules: harness.Rules{Watch: 60 * time.Millisecond},
	}
}

func run[E any](t *testing.T, cfg harness.Config[E]) models.Result {
	t.Helper()
	result, err := harness.Run(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// expect checks a result against "pass", "inconclusive: text of the cause" or "property" or "property/kind".
func expect(t *testing.T, r models.Result, want string) {
	t.Helper()
	cause, doubted := strings.CutPrefix(want, "inconclusive: ")
	met := slices.ContainsFunc(r.Violations, func(v models.Violation) bool {
		return r.Verdict == models.Fail && (want == string(v.Property) || want == fmt.Sprint(v.Property, "/", v.Kind))
	})
	if want == "pass" && r.Verdict == models.Pass || doubted && r.Verdict == models.Inconclusive && strings.Contains(r.Cause, cause) || met {
		return
	}
	var text strings.Builder
	_ = reports.Text(&text, r, reports.Options{})
	t.Fatalf("want %s, got:\n%s", want, &text)
}

func compact(t *testing.T, v any) string {
	t.Helper()
	text, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
