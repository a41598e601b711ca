package harness_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/inproc"
)

func open(t *testing.T, cfg harness.Config[deposit]) (*harness.Runner, []models.Event) {
	t.Helper()
	runner, err := harness.Open(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := runner.Close(); err != nil {
			t.Error(err)
		}
	})
	events, err := cfg.Encode(cfg.Events)
	if err != nil {
		t.Fatal(err)
	}
	return runner, events
}

func try(t *testing.T, runner *harness.Runner, plan models.Plan) (*models.History, []models.Violation) {
	t.Helper()
	h, found, err := runner.Try(t.Context(), plan)
	if err != nil {
		t.Fatal(err)
	}
	if len(h.Missed) > 0 {
		t.Fatalf("never reached: %v", h.Missed)
	}
	return h, found
}

func at(actor, step string) models.Point {
	return models.Point{Actor: models.Actor(actor), Step: step, Nth: 1}
}

// A pause between two steps, as a busy machine makes, must not call off a race within one instance.
func TestPauseInARaceWithinOneInstance(t *testing.T) {
	t.Parallel()
	var slow atomic.Bool
	runner, events := open(t, quick(inproc.Pgx(func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
		return pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
			if d.ID == "b" && slow.Load() {
				time.Sleep(100 * time.Millisecond)
			}
			return execAll(ctx, tx, d, []string{mark})
		})
	})))
	slow.Store(true)
	plan := models.Clean(events)
	plan.Holds = []models.Hold{{At: at("a#1", "commit"), Until: models.Point{Actor: "b#1"}, Together: true}}
	h, _ := try(t, runner, plan)
	if i := slices.IndexFunc(h.Steps, func(s models.Step) bool { return s.Committed }); h.Steps[i].Actor != "b#1" {
		t.Errorf("b did not overtake a: %+v", h.Steps)
	}
}

// Each fault strikes the COMMIT of a first delivery. The second shows whether the marker is there.
func TestFaultsDoWhatTheirNamesSay(t *testing.T) {
	t.Parallel()
	var (
		mu   sync.Mutex
		seen error
	)
	runner, events := open(t, quick(inproc.Pgx(func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
		err := guarded(add)(ctx, db, d)
		mu.Lock()
		defer mu.Unlock()
		seen = errors.Join(seen, err)
		return err
	})))
	closed := func(err error) bool { return errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) }
	reset := func(err error) bool { return errors.Is(err, syscall.ECONNRESET) }
	code := func(code string) func(error) bool {
		return func(err error) bool { e, ok := errors.AsType[*pgconn.PgError](err); return ok && e.Code == code }
	}
	for _, c := range []struct {
		kind      models.FaultKind
		how       string
		committed bool
		saw       func(error) bool
	}{
		{models.CutBefore, models.Close, false, closed},
		{models.CutBefore, models.Reset, false, reset},
		{models.CutAfter, models.Close, true, closed},
		{models.CutAfter, models.Reset, true, reset},
		{models.SQLError, models.SerializationFailure, false, code("40001")},
		{models.SQLError, models.DeadlockDetected, false, code("40P01")},
		{models.SQLError, models.QueryCanceled, false, code("57014")},
		{models.Network, models.Timeout, true, closed},
		{models.Network, models.LimitData, true, closed},
		{models.Network, models.Latency, true, nil},
		{models.Network, models.Slicer, true, nil},
		{models.Network, models.Bandwidth, true, nil},
	} {
		mu.Lock()
		seen = nil
		mu.Unlock()
		plan := models.Clean(events[:1])
		plan.Deliveries = append(plan.Deliveries, models.Deliver("a"))
		plan.Faults = []models.Fault{{Kind: c.kind, How: c.how, At: at("a#1", "commit")}}
		h, found := try(t, runner, plan)
		again := slices.IndexFunc(h.Steps, func(s models.Step) bool { return s.Actor == "a#2" && s.Result == "INSERT 0 0" })
		mu.Lock()
		if len(found) > 0 || c.committed != (again >= 0) || c.saw == nil && seen != nil || c.saw != nil && !c.saw(seen) {
			t.Errorf("%s %s: the row was there: %v, the client saw %v, violations: %v", c.kind, c.how, again >= 0, seen, found)
		}
		mu.Unlock()
	}
}

func TestCrashLosesMemoryAndLostAckDoesNot(t *testing.T) {
	t.Parallel()
	runner, events := open(t, quick(perInstance(func(context.Context, *pgxpool.Pool, targets.Env) (handler, error) {
		var done sync.Map
		return func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
			if _, again := done.LoadOrStore(d.ID, true); again {
				return nil
			}
			return unguarded(add)(ctx, db, d)
		}, nil
	})))
	for kind, want := range map[models.FaultKind]int{models.LostAck: 0, models.Crash: 1} {
		plan := models.Clean(events[:1])
		plan.Faults = []models.Fault{{Kind: kind, At: models.Point{Actor: "a#1", Step: models.AtAck}}}
		if h, found := try(t, runner, plan); len(h.Attempts) != 2 || len(found) != want {
			t.Errorf("%s: %d attempts, violations %v", kind, len(h.Attempts), found)
		}
	}
}

func TestCutIdleFreesTheOtherConnectionsLock(t *testing.T) {
	t.Parallel()
	runner, events := open(t, quick(inproc.Pgx(func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
		return pgx.BeginFunc(ctx, db, func(lock pgx.Tx) error {
			if _, err := lock.Exec(ctx, "SELECT pg_advisory_xact_lock(1)"); err != nil {
				return err
			}
			return guarded(add)(ctx, db, d)
		})
	})))
	for _, cut := range []bool{false, true} {
		plan := models.Clean([]models.Event{events[0], {ID: "c", Body: []byte(`{"ID": "c", "Account": 2, "Amount": 1}`)}})
		plan.Holds = []models.Hold{{At: at("a#1", "commit"), Until: models.Point{Actor: "c#1"}}}
		if cut {
			plan.Faults = []models.Fault{{Kind: models.CutIdle, How: models.Close, At: at("a#1", "insert into applied values (?) on conflict do nothing")}}
		}
		h, _ := try(t, runner, plan)
		if waited := slices.ContainsFunc(h.Steps, func(s models.Step) bool { return s.BlockedBy == "a#1" }); waited == cut {
			t.Errorf("cut: %v, waited for the lock: %v", cut, waited)
		}
	}
}

func TestThePlanChoosesTheDeadlockVictim(t *testing.T) {
	t.Parallel()
	const other = `UPDATE accounts SET balance = balance - @amount WHERE id = 3 - @account`
	cfg := quick(inproc.Pgx(guarded(add, other)))
	cfg.Events[1].Account = 2
	runner, events := open(t, cfg)
	for _, victim := range []models.Actor{"a#1", "b#1"} {
		plan := models.Clean(events)
		plan.Holds, plan.Victim = []models.Hold{{At: models.Point{Actor: "a#1", Nth: 4}, Until: models.Point{Actor: "b#1"}}}, victim
		h, found := try(t, runner, plan)
		var lost []models.Actor
		for _, s := range h.Steps {
			if s.Gated() && s.Code == models.DeadlockDetected {
				lost = append(lost, s.Actor)
			}
		}
		if !slices.Equal(lost, []models.Actor{victim}) || len(found) > 0 {
			t.Errorf("victim %s: 40P01 went to %v, violations %v", victim, lost, found)
		}
	}
}

func TestPerKeyOrderWaitsForTheAck(t *testing.T) {
	t.Parallel()
	for perKey, want := range map[bool]string{false: `["a#1","b#1","a#2"]`, true: `["a#1","a#2","b#1"]`} {
		cfg := quick(inproc.Pgx(guarded(add)))
		cfg.Rules.PerKey, cfg.Key = perKey, func(deposit) string { return "k" }
		runner, events := open(t, cfg)
		plan := models.Clean(events)
		plan.Faults = []models.Fault{{Kind: models.LostAck, At: models.Point{Actor: "a#1", Step: models.AtAck}}}
		h, _ := try(t, runner, plan)
		var order []models.Actor
		for _, a := range h.Attempts {
			order = append(order, a.Actor)
		}
		if got := compact(t, order); got != want {
			t.Errorf("per key %v: %s, want %s", perKey, got, want)
		}
	}
}

func TestRaceInsideOneStatementInBothProtocols(t *testing.T) {
	t.Parallel()
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeSimpleProtocol} {
		cfg := quick(inproc.Pgx(func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
			_, err := db.Exec(ctx, `INSERT INTO seen SELECT $1 WHERE NOT EXISTS (SELECT FROM seen WHERE id = $1)`, mode, d.ID)
			return err
		}))
		cfg.Schema = `CREATE TABLE seen (id text)`
		r := run(t, cfg)
		expect(t, r, "exactly-once/duplicated")
		if v := r.Violations[0]; !v.History.Plan.Holds[0].Inside || v.Reproduced != v.Tries {
			t.Errorf("%v: %s reproduced %d of %d", mode, compact(t, v.History.Plan), v.Reproduced, v.Tries)
		}
	}
}
