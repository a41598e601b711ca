package harness_test

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/internal/testenv"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/inproc"
)

const inbox = `CREATE TABLE inbox (id text PRIMARY KEY, account int, amount int, done bool NOT NULL DEFAULT false);`

var store = unguarded(`INSERT INTO inbox VALUES (@id, @account, @amount) ON CONFLICT DO NOTHING`)

// polling is a consumer that stores each event and does a round of work every few milliseconds.
func polling(round func(context.Context, *pgxpool.Pool) error) targets.Target {
	return perInstance(func(ctx context.Context, db *pgxpool.Pool, _ targets.Env) (handler, error) {
		go func() {
			for ; ctx.Err() == nil; time.Sleep(3 * time.Millisecond) {
				_ = round(ctx, db)
			}
		}()
		return store, nil
	})
}

func TestWorkAfterTheAckIsFollowedUnasked(t *testing.T) {
	t.Parallel()
	for name, pause := range map[string]time.Duration{"at once": 0, "on a timer": 30 * time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cfg := quick(inproc.Pgx(func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
				time.AfterFunc(pause, func() { _ = guarded(add)(ctx, db, d) })
				return nil
			}))
			cfg.Events, cfg.Workers, cfg.Rules.Watch, cfg.Rules.Timeout = cfg.Events[:1], 0, 200*time.Millisecond, time.Second
			expect(t, run(t, cfg), "exactly-once/lost")
		})
	}
}

// Such a consumer's clean runs are paced and go side by side, and its trials are cut short for a confirmation.
func TestWorkLongAfterTheAck(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	const note = `INSERT INTO notes VALUES (@id)`
	for want, c := range map[string]struct{ now, later handler }{
		"exactly-once/lost": {unguarded(), guarded(add)},
		"pass":              {guarded(add), unguarded(note)},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			cfg := quick(inproc.Pgx(func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
				time.AfterFunc(300*time.Millisecond, func() { _ = c.later(ctx, db, d) })
				return c.now(ctx, db, d)
			}))
			cfg.Schema, cfg.Events = cfg.Schema+`CREATE TABLE notes (id text)`, append(cfg.Events, deposit{"c", 1, 11}, deposit{"d", 1, 13})
			cfg.Workers, cfg.Budget, cfg.Rules = 0, 10*time.Minute, harness.Rules{Ignore: []string{"notes"}}
			expect(t, run(t, cfg), want)
		})
	}
}

func TestAckBeforeTheCommit(t *testing.T) {
	t.Parallel()
	cfg := quick(inproc.Pgx(func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
		tx, err := db.Begin(ctx)
		if err != nil {
			return err
		}
		if _, err = tx.Exec(ctx, mark, d.args()); err != nil {
			_ = tx.Rollback(ctx)
			return err
		}
		go func() { _ = tx.Commit(ctx) }()
		return nil
	}))
	cfg.Rules.Watch, cfg.Rules.Timeout = 200*time.Millisecond, time.Second
	expect(t, run(t, cfg), "exactly-once/lost")
}

// From outside, a round that finds no work looks like one that does.
func TestPollerInsideAFunction(t *testing.T) {
	t.Parallel()
	cfg := quick(polling(func(ctx context.Context, db *pgxpool.Pool) error {
		_, err := db.Exec(ctx, `SELECT work()`)
		return err
	}))
	cfg.Workers, cfg.Schema = 0, cfg.Schema+inbox+`CREATE FUNCTION work() RETURNS void LANGUAGE sql AS $$
		WITH job AS (UPDATE inbox SET done = true WHERE id = (SELECT id FROM inbox WHERE NOT done LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING *)
		UPDATE accounts SET balance = balance + amount FROM job WHERE accounts.id = account $$`
	expect(t, run(t, cfg), "pass")
}

func TestHeartbeatIsNoWork(t *testing.T) {
	t.Parallel()
	cfg := quick(perInstance(func(ctx context.Context, db *pgxpool.Pool, env targets.Env) (handler, error) {
		go func() {
			for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
				_, _ = db.Exec(ctx, `INSERT INTO alive VALUES ($1, now()) ON CONFLICT (id) DO UPDATE SET at = now()`, env.Instance)
			}
		}()
		return guarded(add), nil
	}))
	cfg.Schema += `CREATE TABLE alive (id int PRIMARY KEY, at timestamptz)`
	cfg.Rules.Watch = 200 * time.Millisecond
	expect(t, run(t, cfg), "pass")
}

// The worker backs off in memory, and then applies an unknown commit again.
func TestWorkerThatRetriesAfterAPause(t *testing.T) {
	t.Parallel()
	cfg := quick(polling(func(ctx context.Context, db *pgxpool.Pool) error {
		var d deposit
		if err := db.QueryRow(ctx, `SELECT id, account, amount FROM inbox WHERE NOT done`).Scan(&d.ID, &d.Account, &d.Amount); err != nil {
			return err
		}
		for ctx.Err() == nil && unguarded(add, `UPDATE inbox SET done = true WHERE id = @id`)(ctx, db, d) != nil {
			time.Sleep(30 * time.Millisecond)
		}
		return nil
	}))
	cfg.Workers, cfg.Events, cfg.Schema, cfg.Rules.Watch = 0, cfg.Events[:1], cfg.Schema+inbox, 200*time.Millisecond
	r := run(t, cfg)
	expect(t, r, "exactly-once/duplicated")
	for _, c := range r.Coverage {
		if c.Step == "commit" && c.Fault == "cut-after" && c.Failed > 0 {
			return
		}
	}
	t.Errorf("no cut after COMMIT failed: %+v", r.Coverage)
}

func TestWorkerWokenByNotify(t *testing.T) {
	t.Parallel()
	const take = `WITH job AS (UPDATE inbox SET done = true WHERE NOT done RETURNING *)
		UPDATE accounts SET balance = balance + n FROM (SELECT account, sum(amount) n FROM job GROUP BY 1) j WHERE id = account`
	cfg := quick(perInstance(func(ctx context.Context, _ *pgxpool.Pool, env targets.Env) (handler, error) {
		listen := func() {
			conn, err := pgx.Connect(ctx, env.DatabaseURL)
			if err != nil {
				return
			}
			defer func() { _ = conn.Close(ctx) }()
			for _, err = conn.Exec(ctx, "LISTEN jobs"); err == nil; {
				if _, err = conn.Exec(ctx, take); err == nil {
					_, err = conn.WaitForNotification(ctx)
				}
			}
		}
		go func() {
			for ctx.Err() == nil {
				listen()
			}
		}()
		return unguarded(`INSERT INTO inbox VALUES (@id, @account, @amount) ON CONFLICT DO NOTHING`, `NOTIFY jobs`), nil
	}))
	cfg.Workers, cfg.Schema, cfg.Rules.Watch = 0, cfg.Schema+inbox, 200*time.Millisecond
	expect(t, run(t, cfg), "pass")
}
