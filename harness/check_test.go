package harness_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"pgregory.net/rapid"

	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/models/streams"
	"github.com/redeliver/redeliver/targets/inproc"
)

func TestCheckWithDefaults(t *testing.T) {
	t.Parallel()
	harness.Check(t, harness.Config[deposit]{
		Schema: `CREATE TABLE payments (id text PRIMARY KEY, amount int)`,
		Events: []deposit{{ID: "a", Amount: 5}, {ID: "b", Amount: 7}},
		Target: inproc.Pgx(func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
			_, err := db.Exec(ctx, `INSERT INTO payments VALUES ($1, $2) ON CONFLICT DO NOTHING`, d.ID, d.Amount)
			return err
		}),
	})
}

// recorder is a test whose failure is the thing under test.
type recorder struct {
	testing.TB
	failed bool
	text   string
}

func (r *recorder) Name() string                      { return "TestMine" }
func (r *recorder) Log(args ...any)                   { r.text += fmt.Sprint(args...) }
func (r *recorder) Error(args ...any)                 { r.failed = true; r.Log(args...) }
func (r *recorder) Errorf(format string, args ...any) { r.Error(fmt.Sprintf(format, args...)) }
func (r *recorder) Fatalf(format string, args ...any) { r.Errorf(format, args...); runtime.Goexit() }

func check(t *testing.T, handle handler) *recorder {
	r, done := &recorder{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		harness.Check(r, quick(inproc.Pgx(handle)))
	}()
	<-done
	return r
}

func TestAFailureBecomesARegressionTest(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("REDELIVER_OUT", "out")
	swallowing := func(statements ...string) handler {
		return func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
			if _, err := db.Exec(ctx, "SELECT count(*) FROM accounts"); err != nil {
				return nil // the bug
			}
			return guarded(statements...)(ctx, db, d)
		}
	}
	first := check(t, swallowing(add))
	file := regexp.MustCompile(`REDELIVER_REPLAY=(\S+) go test -run '\^TestMine\$'`).FindStringSubmatch(first.text)
	if !first.failed || file == nil {
		t.Fatalf("no replay command in:\n%s", first.text)
	}
	saved := filepath.Join("testdata", "redeliver", "TestMine")
	if err := os.MkdirAll(saved, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(file[1], filepath.Join(saved, "lost.json")); err != nil {
		t.Fatal(err)
	}

	if again := check(t, swallowing(add)); !again.failed || !strings.Contains(again.text, "depth 0") {
		t.Errorf("the saved file did not run first:\n%s", again.text)
	}
	fixed := func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
		if _, err := db.Exec(ctx, "SELECT count(*) FROM accounts"); err != nil {
			return err
		}
		return guarded(add)(ctx, db, d)
	}
	if r := check(t, fixed); r.failed {
		t.Errorf("the fix fails:\n%s", r.text)
	}
	if r := check(t, guarded(add)); !r.failed || !strings.Contains(r.text, "diverged") || !strings.Contains(r.text, "count(*) from accounts") {
		t.Errorf("a replay whose fault cannot fire must say so:\n%s", r.text)
	}
}

func deposits() *rapid.Generator[[]deposit] {
	return rapid.Custom(func(t *rapid.T) (list []deposit) {
		for i, amount := range rapid.SliceOfN(rapid.IntRange(1, 500), 1, 5).Draw(t, "amounts") {
			list = append(list, deposit{fmt.Sprint("e", i), 1 + amount%2, amount})
		}
		return list
	})
}

func TestPlansOfOnesOwn(t *testing.T) {
	t.Parallel()
	for broken, handle := range map[bool]handler{false: guarded(add), true: unguarded(add)} {
		cfg := quick(inproc.Pgx(handle))
		runner, _ := open(t, cfg)
		plans := streams.Plans(rapid.Map(deposits(), func(list []deposit) []models.Event {
			events, _ := cfg.Encode(list)
			return events
		}), streams.Options{})
		failed := false
		for seed := 0; seed < 40 && !failed; seed++ {
			_, found, err := runner.Try(t.Context(), plans.Example(seed))
			if err != nil {
				t.Fatal(err)
			}
			failed = len(found) > 0
		}
		if failed != broken {
			t.Errorf("broken: %v, failed: %v", broken, failed)
		}
	}
}

// Only a drawn amount takes the unguarded path, and the shrinker has to keep it there.
func TestSamplesFindWhatTheEventsDoNot(t *testing.T) {
	t.Parallel()
	cfg := quick(inproc.Pgx(func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
		if d.Amount > 100 {
			return unguarded(add)(ctx, db, d)
		}
		return guarded(add)(ctx, db, d)
	}))
	cfg.Streams, cfg.Samples = deposits(), 60
	r := run(t, cfg)
	expect(t, r, "exactly-once/duplicated")
	if v := r.Violations[0]; v.Events != 1 || v.Deliveries != 2 || compact(t, v.Faults) != `["duplicate"]` {
		t.Errorf("not minimal: %s", compact(t, v.History.Plan))
	}
}
