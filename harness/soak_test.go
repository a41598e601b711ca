package harness_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/internal/testenv"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/inproc"
)

const upsert = `INSERT INTO accounts VALUES (@account, @amount) ON CONFLICT (id) DO UPDATE SET balance = accounts.balance + @amount`

// soakUntil stops a soak once it has got somewhere, so that no test depends on the machine's speed.
func soakUntil(t *testing.T, cfg harness.Config[deposit], o harness.SoakOptions, enough func(models.Progress) bool) models.Result {
	t.Helper()
	ctx, stop := context.WithTimeout(t.Context(), 9*time.Minute)
	defer stop()
	o.Duration, cfg.Key = time.Hour, func(d deposit) string { return fmt.Sprint(d.Account) }
	cfg.Progress = func(p models.Progress) {
		if enough(p) {
			stop()
		}
	}
	result, err := harness.Soak(ctx, cfg, o)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func exploring(p models.Progress) bool { return p.Phase == "new plans" }
func failing(p models.Progress) bool   { return p.Violations > 0 }

// saved asks about the report on disk.
func saved(dir string, ask func(models.Result) bool) func(models.Progress) bool {
	return func(models.Progress) bool {
		r, err := reports.Read(dir)
		return err == nil && (ask(r) || len(r.Soak.Doubts) > 0)
	}
}

func replayFirst(t *testing.T, cfg harness.Config[deposit], dir string, r models.Result) models.Result {
	t.Helper()
	replay, err := reports.ReadReplay(filepath.Join(dir, r.Violations[0].Replay))
	if err != nil {
		t.Fatal(err)
	}
	cfg.Replays, cfg.ReplayOnly = []models.Replay{replay}, true
	return run(t, cfg)
}

func TestASoakPassesOnlyOnceItHasHadItsTime(t *testing.T) {
	t.Parallel()
	cfg, o := quick(inproc.Pgx(guarded(add))), harness.SoakOptions{Dir: t.TempDir(), StreamEvents: -1}
	first := soakUntil(t, cfg, o, exploring)
	expect(t, first, "inconclusive: the same command resumes it")

	cfg.Key, o.Duration = func(d deposit) string { return fmt.Sprint(d.Account) }, time.Duration(first.Seconds*float64(time.Second))+time.Second
	second, err := harness.Soak(t.Context(), cfg, o)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, second, "pass")
	if s := second.Soak; s.Resumes != 1 || second.Trials < first.Trials || s.Behaviours < first.Soak.Behaviours || first.Soak.Behaviours == 0 {
		t.Errorf("%d trials and %+v were resumed as %d and %+v", first.Trials, first.Soak, second.Trials, s)
	}

	// What is finished is set aside, and a moment is too short for a pass of its own.
	o.Duration = time.Nanosecond
	third, err := harness.Soak(t.Context(), cfg, o)
	if _, kept := os.Stat(filepath.Join(o.Dir, "previous", "1", "report.json")); err != nil || kept != nil {
		t.Fatal(err, kept)
	}
	expect(t, third, "inconclusive: ended before depth 1 did")
}

func TestASoakGoesOnAfterAViolationAndGroupsByCause(t *testing.T) {
	t.Parallel()
	cfg, o := quick(inproc.Pgx(unguarded(add))), harness.SoakOptions{Dir: t.TempDir()}
	var onDisk models.Result
	from := -1
	r := soakUntil(t, cfg, o, func(p models.Progress) bool {
		if from < 0 && exploring(p) {
			from = p.Trials
			onDisk, _ = reports.Read(o.Dir)
		}
		return from >= 0 && p.Trials > from+150
	})
	expect(t, onDisk, "exactly-once/duplicated")
	expect(t, replayFirst(t, cfg, o.Dir, onDisk), "exactly-once/duplicated")
	if v, cause := r.Violations[0], r.Soak.Causes[0]; v.Events != 1 || v.Deliveries != 2 || cause.Trials < 5*len(r.Violations) {
		t.Errorf("one mistake was reported as %+v, the first with %d events and %d deliveries", r.Soak.Causes, v.Events, v.Deliveries)
	}
}

func TestASoakRefusesAFolderInUseAndADamagedCheckpoint(t *testing.T) {
	t.Parallel()
	cfg, o := quick(inproc.Pgx(guarded(add))), harness.SoakOptions{Dir: t.TempDir(), Duration: time.Hour}
	cfg.Key = func(d deposit) string { return fmt.Sprint(d.Account) }
	refused := func(want string) {
		if _, err := harness.Soak(t.Context(), cfg, o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	var once sync.Once
	soakUntil(t, cfg, o, func(models.Progress) bool {
		once.Do(func() { refused("another soak") })
		return true
	})
	if err := os.WriteFile(filepath.Join(o.Dir, "checkpoint.json.gz"), []byte("torn"), 0o600); err != nil {
		t.Fatal(err)
	}
	refused("checkpoint.json.gz")
}

func TestASoakFindsWhatTakesMoreThanTwoFaults(t *testing.T) {
	testenv.Slow(t)
	cfg := quick(perInstance(func(context.Context, *pgxpool.Pool, targets.Env) (handler, error) {
		return func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
			// Each retry says something new, and the last gives up with an ack.
			for _, retry := range []string{"", "SELECT 'again' AS second", "SELECT 'again' AS third", "SELECT 'again' AS fourth"} {
				if _, err := db.Exec(ctx, retry); err != nil {
					return err
				}
				if guarded(add)(ctx, db, d) == nil {
					break
				}
			}
			return nil
		}, nil
	}))
	cfg.Depth = 2
	expect(t, run(t, cfg), "pass")
	r := soakUntil(t, cfg, harness.SoakOptions{Dir: t.TempDir(), StreamEvents: -1}, failing)
	expect(t, r, "exactly-once/lost")
	// Where deliveries share an instance, a fault may strike the other one, so not all the rest can be shrunk away.
	plan := r.Violations[0].History.Plan
	shared := plan.Free > 0 || slices.ContainsFunc(plan.Holds, func(h models.Hold) bool { return h.Together })
	if n := len(plan.Faults); n < 4 || n > 4 && !shared {
		t.Errorf("want four faults in %s", compact(t, plan))
	}
}

func TestALongStreamFindsAGuardThatForgets(t *testing.T) {
	testenv.Slow(t)
	const forget = `DELETE FROM applied WHERE n < (SELECT max(n) - 30 FROM applied)`
	cfg, o := quick(inproc.Pgx(guarded(upsert, forget))), harness.SoakOptions{Dir: t.TempDir()}
	cfg.Schema, cfg.Rules.Ignore = schema+"ALTER TABLE applied ADD n serial;", []string{"applied"}
	expect(t, run(t, cfg), "pass")
	r := soakUntil(t, cfg, o, failing)
	expect(t, r, "exactly-once/duplicated")
	expect(t, replayFirst(t, cfg, o.Dir, r), "exactly-once/duplicated")
}

func TestCrashesOfPostgres(t *testing.T) {
	testenv.Slow(t)
	for name, c := range map[string]struct {
		schema  string
		handler handler
		want    string
	}{
		"asynchronous commit": {"", guarded(upsert, "SET LOCAL synchronous_commit = off"), "exactly-once"},
		"unlogged guard":      {"ALTER TABLE applied SET UNLOGGED;", guarded(upsert), "exactly-once/duplicated"},
		"unlogged cache":      {"CREATE UNLOGGED TABLE cache (event text, n serial);", guarded(upsert, "INSERT INTO cache VALUES (@id)"), "inconclusive: no violation so far"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cfg, o := quick(inproc.Pgx(c.handler)), harness.SoakOptions{Dir: t.TempDir(), StreamEvents: 400}
			cfg.Schema, cfg.Postgres = schema+c.schema, "local"
			// It holds for the samples, and says nothing about a stream whose clean run breaks it.
			cfg.Rules.Invariants = []models.Invariant{{Name: "few accounts", SQL: "SELECT FROM accounts HAVING count(*) > 2"}}
			r := soakUntil(t, cfg, o, saved(o.Dir, func(r models.Result) bool {
				return len(r.Violations) > 0 || !strings.HasPrefix(c.want, "exactly") && r.Soak.Restarts >= 2
			}))
			if expect(t, r, c.want); r.Verdict != models.Fail {
				if s := r.Soak; s.Restarts < 2 || s.Longest != 400 || s.Keys != 200 {
					t.Errorf("the streams were %+v; not observed: %q", s, r.NotObserved)
				}
				return
			}
			if !r.Violations[0].History.Plan.RestartsPostgres() {
				t.Errorf("it failed with no crash of Postgres: %s", reports.Story(r.Violations[0]))
			}
			expect(t, replayFirst(t, cfg, o.Dir, r), c.want)
		})
	}
}

// Each of these is correct for the events of its producer, and would fail on careless copies of them.
func TestCopiesOfTheSamplesRaiseNoFalseAlarm(t *testing.T) {
	testenv.Slow(t)
	for name, sql := range map[string]string{
		"versions are unique": `UPDATE accounts SET balance = @amount, last = @id WHERE id = @account AND balance <= @amount`,
		"the last one wins":   `WITH fresh AS (` + mark + ` RETURNING 1) UPDATE accounts SET balance = @amount, last = @id FROM fresh WHERE id = @account`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cfg, o := quick(inproc.Pgx(unguarded(sql))), harness.SoakOptions{Dir: t.TempDir(), StreamEvents: 400}
			cfg.Schema = schema + "ALTER TABLE accounts ADD last text;"
			r := soakUntil(t, cfg, o, saved(o.Dir, func(r models.Result) bool {
				return len(r.Violations) > 0 || r.Soak.Streams > 1 || slices.ContainsFunc(r.NotObserved, func(s string) bool { return strings.HasPrefix(s, "long streams:") })
			}))
			expect(t, r, "inconclusive: no violation so far")
		})
	}
}
