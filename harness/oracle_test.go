package harness_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/inproc"
)

// Each effect must pass behind the guard, and fail without it.
func TestGeneratedValues(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ schema, effect, masked string }{
		"serial ids and what refers to them": {
			`CREATE TABLE orders (id serial PRIMARY KEY, amount int); CREATE TABLE lines (id bigint GENERATED ALWAYS AS IDENTITY, order_id int, note text)`,
			`WITH o AS (INSERT INTO orders (amount) VALUES (@amount) RETURNING id) INSERT INTO lines (order_id, note) SELECT id, 'see INV-' || lpad(id::text, 6, '0') FROM o`,
			"lines.note (serial, within text)",
		},
		"uuids and times": {
			`CREATE TABLE t (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), at timestamptz DEFAULT clock_timestamp(), day date DEFAULT current_date, n int)`,
			`INSERT INTO t (n) VALUES (@amount)`, "t.id (random)",
		},
		"values in JSON": {
			`CREATE TABLE t (doc jsonb)`,
			`INSERT INTO t VALUES (jsonb_build_object('n', @amount::int, 'meta', jsonb_build_array(gen_random_uuid(), now()), gen_random_uuid()::text, 1))`,
			"t.doc.meta[] (random)",
		},
		"a count beside a time in one document": {
			`CREATE TABLE t (doc jsonb); INSERT INTO t VALUES ('{"n": 0}')`,
			`UPDATE t SET doc = jsonb_build_object('n', (doc->>'n')::int + @amount, 'at', clock_timestamp())`, "t.doc.at (time)",
		},
		"a clock that counts seconds": {
			`CREATE TABLE t (expires bigint, n int)`, `INSERT INTO t VALUES (extract(epoch FROM now())::bigint + 3600, @amount)`, "t.expires (time)",
		},
		"a time that is extended from now": {
			`CREATE TABLE t (paid_until timestamptz); INSERT INTO t VALUES ('2001-01-01')`,
			`UPDATE t SET paid_until = greatest(paid_until, now()) + interval '720 hours' WHERE @amount > 0`, "t.paid_until (time)",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cfg := quick(inproc.Pgx(guarded(c.effect)))
			cfg.Schema += c.schema
			r := run(t, cfg)
			if expect(t, r, "pass"); !slices.Contains(r.Masked, c.masked) {
				t.Errorf("masked %q, want %q among them", r.Masked, c.masked)
			}
			cfg.Target = inproc.Pgx(unguarded(c.effect))
			expect(t, run(t, cfg), "exactly-once/duplicated")
		})
	}
}

// The lines hang on whichever order is newest, so in a race one hangs on the other's.
func TestAReferenceFollowsItsRow(t *testing.T) {
	t.Parallel()
	cfg := quick(inproc.Pgx(guarded(
		`INSERT INTO orders (amount) VALUES (@amount)`,
		`INSERT INTO lines SELECT max(id), @amount FROM orders`)))
	cfg.Schema += `CREATE TABLE orders (id serial PRIMARY KEY, amount int); CREATE TABLE lines (order_id int, amount int)`
	expect(t, run(t, cfg), "exactly-once/diverged")
}

func TestEventsThatReferToSerialIDs(t *testing.T) {
	t.Parallel()
	cfg := quick(inproc.Pgx(guarded(
		`INSERT INTO tickets (owner) SELECT @amount WHERE @account = 1`,
		`UPDATE tickets SET closed = true WHERE id = 1 AND @account = 2`)))
	cfg.Schema += `CREATE TABLE tickets (id serial PRIMARY KEY, owner int, closed bool)`
	cfg.Events[1].Account = 2
	cfg.Rules.PerKey, cfg.Key = true, func(deposit) string { return "k" }
	expect(t, run(t, cfg), "pass")
}

func TestBookkeepingNamesItsIgnoreLine(t *testing.T) {
	t.Parallel()
	cfg := quick(inproc.Pgx(func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
		return errors.Join(unguarded(`INSERT INTO inbox VALUES (@id, 1) ON CONFLICT (id) DO UPDATE SET attempts = inbox.attempts + 1`)(ctx, db, d), guarded(add)(ctx, db, d))
	}))
	cfg.Schema += `CREATE TABLE inbox (id text PRIMARY KEY, attempts int)`
	r := run(t, cfg)
	if expect(t, r, "exactly-once"); !slices.Equal(r.Violations[0].Ignore, []string{"inbox.attempts"}) {
		t.Errorf("offers to ignore %q", r.Violations[0].Ignore)
	}
	cfg.Rules.Ignore = r.Violations[0].Ignore
	expect(t, run(t, cfg), "pass")

	if r := run(t, quick(inproc.Pgx(unguarded(mark, add)))); len(r.Violations[0].Ignore) > 0 {
		t.Errorf("offers to ignore a balance: %q", r.Violations[0].Ignore)
	}
}

func TestMustApply(t *testing.T) {
	t.Parallel()
	// It takes an equal amount for a duplicate.
	cfg := quick(inproc.Pgx(unguarded(`INSERT INTO payments VALUES (@amount) ON CONFLICT DO NOTHING`)))
	cfg.Schema = `CREATE TABLE payments (amount int PRIMARY KEY)`
	r := run(t, cfg)
	if expect(t, r, "pass"); len(r.Notes) != 1 || !strings.Contains(r.Notes[0], "changed nothing") {
		t.Errorf("notes: %q", r.Notes)
	}
	cfg.Rules.MustApply = true
	expect(t, run(t, cfg), "exactly-once/lost")
	cfg.Schema, cfg.Target = schema, inproc.Pgx(guarded(add))
	expect(t, run(t, cfg), "pass")
}

func TestNonAtomic(t *testing.T) {
	t.Parallel()
	stages := func(last string) handler {
		return func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
			if err := guarded(add)(ctx, db, d); err != nil {
				return err
			}
			return unguarded(last)(ctx, db, d)
		}
	}
	const receipt = `INSERT INTO receipts SELECT @id, balance FROM accounts WHERE id = @account FOR SHARE`
	cfg := quick(inproc.Pgx(stages(receipt + ` ON CONFLICT DO NOTHING`)))
	cfg.Schema += `CREATE TABLE receipts (id text PRIMARY KEY, balance int); CREATE TABLE mails (id text);`
	expect(t, run(t, cfg), "exactly-once")
	cfg.Rules.NonAtomic, cfg.Depth = true, 2
	expect(t, run(t, cfg), "pass")
	cfg.Target = inproc.Pgx(stages(`INSERT INTO mails VALUES (@id)`))
	expect(t, run(t, cfg), "exactly-once/duplicated")
}

func TestDeadLetters(t *testing.T) {
	t.Parallel()
	cfg := quick(inproc.Pgx(func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
		if guarded(add)(ctx, db, d) == nil {
			return nil
		}
		return unguarded(`INSERT INTO dead VALUES (@id)`)(ctx, db, d)
	}))
	cfg.Schema += `CREATE TABLE dead (event text)`
	expect(t, run(t, cfg), "exactly-once")
	cfg.Rules.DeadLetters = `SELECT event FROM dead`
	expect(t, run(t, cfg), "pass")
}

func TestRejectingOnAnErrorLosesTheEvent(t *testing.T) {
	t.Parallel()
	expect(t, run(t, quick(inproc.Pgx(func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
		if err := guarded(add)(ctx, db, d); err != nil {
			return fmt.Errorf("%w: %w", inproc.Reject, err)
		}
		return nil
	}))), "exactly-once/lost")
}

func TestInvariants(t *testing.T) {
	t.Parallel()
	cfg := quick(inproc.Pgx(guarded(add)))
	cfg.Rules.Invariants = []models.Invariant{{Name: "all of it", SQL: `SELECT sum(balance) FROM accounts HAVING sum(balance) <> 12`}}
	expect(t, run(t, cfg), "pass") // though no part of the stream satisfies it

	cfg.Rules.Invariants = []models.Invariant{{Name: "small", Check: func(_ context.Context, query models.Query) error {
		if rows, _ := query(`SELECT id FROM accounts WHERE balance > 10`); len(rows) > 0 {
			return errors.New("too rich")
		}
		return nil
	}}}
	expect(t, run(t, cfg), "invariant/small")
}

func TestSameResponseIgnoresOnlyWhatItIsTold(t *testing.T) {
	t.Parallel()
	cfg := quick(inproc.New(func(ctx context.Context, env targets.Env) (inproc.Handler[deposit], error) {
		db, err := inproc.Pool(ctx, env)
		return func(ctx context.Context, d deposit) (any, error) {
			return map[string]any{"id": d.ID, "meta": map[string]string{"request": rand.Text()}}, guarded(add)(ctx, db, d)
		}, err
	}))
	cfg.Rules.SameResponse = true
	expect(t, run(t, cfg), "same-response")
	cfg.Rules.ResponseIgnore = []string{"meta.request"}
	expect(t, run(t, cfg), "pass")
}

func TestModel(t *testing.T) {
	t.Parallel()
	cfg := quick(inproc.Pgx(guarded(add)))
	cfg.Model = models.Model[deposit]{Query: `SELECT id, balance, balance > 0, NULL FROM accounts WHERE id = 1`, Expect: func(events []deposit) [][]any {
		sum := 0
		for _, d := range events {
			sum += d.Amount
		}
		return [][]any{{1, sum, sum > 0, nil}}
	}}
	expect(t, run(t, cfg), "pass")
	cfg.Target = inproc.Pgx(guarded(add, add)) // which its own clean run could never show
	expect(t, run(t, cfg), "exactly-once/duplicated")
}

// One statement serves every event, and only the last is applied again.
func TestEventsThatLookAlikeAreStillDuplicated(t *testing.T) {
	t.Parallel()
	cfg := quick(inproc.Pgx(func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
		_, err := db.Exec(ctx, `SELECT handle(@id, @account, @amount)`, d.args())
		return err
	}))
	cfg.Schema += `CREATE FUNCTION handle(e text, a int, n int) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
		INSERT INTO applied VALUES (e) ON CONFLICT DO NOTHING;
		IF FOUND OR n > 100 THEN UPDATE accounts SET balance = balance + n WHERE id = a; END IF; END $$`
	cfg.Events = append(cfg.Events, deposit{"c", 1, 9}, deposit{"d", 1, 500})
	r := run(t, cfg)
	if expect(t, r, "exactly-once/duplicated"); r.Violations[0].Event != "d" || r.Violations[0].Events != 1 {
		t.Errorf("%s", compact(t, r.Violations[0].History.Plan))
	}
}

func TestClaimThatExpiresIsNotStuck(t *testing.T) {
	t.Parallel()
	cfg := quick(inproc.Pgx(func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
		var claimed bool
		err := db.QueryRow(ctx, `INSERT INTO claims VALUES ($1, $2::bigint + 600) ON CONFLICT (id) DO UPDATE SET until = excluded.until
			WHERE claims.until < $2 RETURNING true`, d.ID, time.Now().Unix()).Scan(&claimed)
		if errors.Is(err, pgx.ErrNoRows) {
			return errors.New("in progress")
		} else if err != nil {
			return err
		}
		return errors.Join(guarded(add)(ctx, db, d), unguarded(`DELETE FROM claims WHERE id = @id`)(ctx, db, d))
	}))
	cfg.Schema += `CREATE TABLE claims (id text PRIMARY KEY, until bigint)`
	expect(t, run(t, cfg), "pass")
}
