package harness_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/internal/testenv"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/inproc"
)

func TestAPassMustBeEarned(t *testing.T) {
	t.Parallel()
	var once sync.Once
	var shared sync.Map
	var calls atomic.Int64
	for name, c := range map[string]struct {
		handle handler
		cause  string
	}{
		"never connects":  {func(context.Context, *pgxpool.Pool, deposit) error { return nil }, "no SQL crossed the gate"},
		"changes nothing": {unguarded(`SELECT * FROM accounts WHERE id = @account`), "changed nothing"},
		"refuses":         {func(context.Context, *pgxpool.Pool, deposit) error { return errors.New("no way") }, "no way"},
		"rejects":         {func(context.Context, *pgxpool.Pool, deposit) error { return inproc.Reject }, "reject"},
		"panics":          {func(context.Context, *pgxpool.Pool, deposit) error { panic("boom") }, "panic: boom"},
		"hangs":           {func(ctx context.Context, _ *pgxpool.Pool, _ deposit) error { <-ctx.Done(); return nil }, "no answer within"},
		"never repeats its SQL": {func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
			_, err := db.Exec(ctx, fmt.Sprintf(`INSERT INTO applied AS t%d VALUES ($1) ON CONFLICT DO NOTHING`, rand.Int()), d.ID)
			return err
		}, "did not fire"},
		"remembers across instances": {func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
			if _, again := shared.LoadOrStore(d.ID, true); again {
				return nil
			}
			return unguarded(add)(ctx, db, d)
		}, "two clean runs"},
		"goes wrong once": {func(ctx context.Context, db *pgxpool.Pool, d deposit) (err error) {
			if err = guarded(add)(ctx, db, d); err != nil && calls.Add(1) > 2 {
				once.Do(func() { err = unguarded(add)(ctx, db, d); err = errors.Join(err, errors.New("again")) })
			}
			return err
		}, "did not show again"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cfg := quick(inproc.Pgx(c.handle))
			if name == "hangs" {
				cfg.Rules.Timeout = 100 * time.Millisecond
			}
			expect(t, run(t, cfg), "inconclusive: "+c.cause)
		})
	}
}

func TestBudgetOrContextEndsBeforeDepth1(t *testing.T) {
	t.Parallel()
	cfg := quick(inproc.Pgx(guarded(add)))
	cfg.Budget = time.Nanosecond
	expect(t, run(t, cfg), "inconclusive: ended before depth 1")

	ctx, cancel := context.WithCancel(t.Context())
	cfg.Budget, cfg.Depth, cfg.Progress = 0, 2, func(p models.Progress) {
		if p.Phase == "depth 2" {
			cancel()
		}
	}
	r, err := harness.Run(ctx, cfg)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, r, "inconclusive: interrupted")
}

func TestMistakesNameTheirField(t *testing.T) {
	t.Parallel()
	type config = harness.Config[deposit]
	for want, spoil := range map[string]func(*config){
		"Target 0 0: there is no Target": func(c *config) { c.Target = nil },
		"Target 0 0: the consumer did not start: no licence": func(c *config) {
			c.Target = perInstance(func(context.Context, *pgxpool.Pool, targets.Env) (handler, error) {
				return nil, errors.New("no licence")
			})
		},
		"Events 1 0: event 2: its id":       func(c *config) { c.Events[1].ID = "a" },
		"Events 0 0: event 1: it has no id": func(c *config) { c.Events[0].ID = "" },
		"Schema 0 3: line 3":                func(c *config) { c.Schema = "CREATE TABLE a ();\nCREATE TABLE b (\n  id nope)" },
		"Schema 0 1: line 1 of the schema: this statement would change the server": func(c *config) { c.Schema = "DROP DATABASE IF EXISTS nothing_of_ours" },
		"Rows 0 1: line 1":                 func(c *config) { c.Rows = "INSERT INTO accounts VALUES (1, 0)" },
		"Migrate 0 0: the migration never": func(c *config) { c.Migrate = func(context.Context, string) error { return nil } },
		"Ignore 1 0: ignore names":         func(c *config) { c.Rules.Ignore = []string{"Public.Applied", "acounts"} },
		"Invariants 0 0: the invariant":    func(c *config) { c.Rules.Invariants = []models.Invariant{{Name: "x", SQL: "SELEC 1"}} },
		"Invariants 0 0: the invariant \"w\"": func(c *config) {
			c.Rules.Invariants = []models.Invariant{{Name: "w", SQL: "DELETE FROM applied RETURNING 1"}}
		},
		"Settled 0 0: the settled query": func(c *config) { c.Rules.Settled = "SELECT 1" },
		"Chores 0 0: the chore":          func(c *config) { c.Rules.Chores = []models.Chore{{Name: "x", SQL: "DELETE FROM nope"}} },
	} {
		cfg := quick(inproc.Pgx(guarded(add)))
		spoil(&cfg)
		_, err := harness.Run(t.Context(), cfg)
		e, ok := errors.AsType[*harness.SetupError](err)
		if !ok || !strings.HasPrefix(fmt.Sprintf("%s %d %d: %v", e.Field, e.Index, e.Line, e), want) {
			t.Errorf("want %s, got %#v (%v)", want, err, err)
		}
	}
}

func TestMemory(t *testing.T) {
	t.Parallel()
	cached := func(handle handler) targets.Target {
		return perInstance(func(context.Context, *pgxpool.Pool, targets.Env) (handler, error) {
			var done sync.Map
			return func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
				if _, again := done.Load(d.ID); again {
					return nil
				}
				err := handle(ctx, db, d)
				if err == nil {
					done.Store(d.ID, true)
				}
				return err
			}, nil
		})
	}
	expect(t, run(t, quick(cached(guarded(add)))), "pass")
	expect(t, run(t, quick(cached(unguarded(add)))), "exactly-once/duplicated")
}

// A lock that the gate cannot see must neither hang the trial nor count against the consumer.
func TestOutsideLock(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	cfg := quick(inproc.Pgx(func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
		mu.Lock()
		defer mu.Unlock()
		return guarded(add)(ctx, db, d)
	}))
	expect(t, run(t, cfg), "pass")
}

func TestDeliveriesThatShareAnInstance(t *testing.T) {
	t.Parallel()
	// The amount waits in a variable while the marker is written.
	expect(t, run(t, quick(perInstance(func(context.Context, *pgxpool.Pool, targets.Env) (handler, error) {
		var amount atomic.Int64
		return func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
			amount.Store(int64(d.Amount))
			return pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
				if tag, err := tx.Exec(ctx, mark, d.args()); err != nil || tag.RowsAffected() == 0 {
					return err
				}
				d.Amount = int(amount.Load())
				return execAll(ctx, tx, d, []string{add})
			})
		}, nil
	}))), "exactly-once")
}

// One branch fails and nacks while the other is still at work. That is no background work.
func TestParallelBranches(t *testing.T) {
	t.Parallel()
	cfg := quick(inproc.Pgx(func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
		results := make(chan error, 2)
		go func() { results <- guarded(add)(ctx, db, d) }()
		go func() {
			_, err := db.Exec(ctx, `INSERT INTO copies VALUES ($1) ON CONFLICT DO NOTHING`, d.ID)
			results <- err
		}()
		if err := <-results; err != nil {
			return err
		}
		return <-results
	}))
	cfg.Schema += `CREATE TABLE copies (id text PRIMARY KEY)`
	expect(t, run(t, cfg), "pass")
}

// "Someone else has it" is no reason to ack: the broker then forgets the event, and that someone may fail.
func TestAckingADuplicateThatIsInProgress(t *testing.T) {
	t.Parallel()
	for want, busy := range map[string]error{"exactly-once/lost": nil, "pass": errors.New("in progress")} {
		cfg := quick(inproc.Pgx(func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
			return pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
				var mine bool
				if err := tx.QueryRow(ctx, `SELECT pg_try_advisory_xact_lock(hashtext($1))`, d.ID).Scan(&mine); err != nil || !mine {
					return errors.Join(err, busy)
				}
				return execAll(ctx, tx, d, []string{mark})
			})
		}))
		cfg.Events, cfg.Depth = cfg.Events[:1], 2
		expect(t, run(t, cfg), want)
	}
}

// A long stream's timeline is thinned. That of the samples must not be, however many they are.
func TestThousandsOfSamples(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	cfg := quick(inproc.Pgx(guarded(add)))
	for i := range 2000 {
		cfg.Events = append(cfg.Events, deposit{fmt.Sprint("e", i), 1, 1})
	}
	cfg.Budget = 10 * time.Minute
	expect(t, run(t, cfg), "pass")
}
