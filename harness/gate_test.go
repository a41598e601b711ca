package harness_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/redeliver/redeliver/faults"
	"github.com/redeliver/redeliver/faults/gate"
	"github.com/redeliver/redeliver/harness/internal/postgres"
	"github.com/redeliver/redeliver/models"
)

// script is a scheduler that records the steps, and gives one order before or after a statement.
type script struct {
	mu            sync.Mutex
	steps         []models.Step
	at            string
	before, after faults.Order
}

func (s *script) order(r *faults.Request, order faults.Order) faults.Order {
	if r.Prepare || s.at == "" || !strings.HasPrefix(r.Step.Fingerprint, s.at) {
		return faults.Order{}
	}
	return order
}

func (s *script) Before(r *faults.Request) faults.Order { return s.order(r, s.before) }

func (s *script) After(r *faults.Request) faults.Order {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !r.Prepare {
		s.steps = append(s.steps, r.Step)
	}
	return s.order(r, s.after)
}

func (s *script) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var text []string
	for _, step := range s.steps {
		text = append(text, fmt.Sprint(step.Result, step.Code, step.Args, map[bool]string{true: "!"}[step.Committed]))
	}
	return strings.Join(text, " ")
}

// openGate returns a door to an empty table t, and a way to count its rows.
func openGate(t *testing.T, spec string) (door *gate.Door, count func() int) {
	t.Helper()
	server, err := postgres.Shared(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	db, err := server.Create(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	direct := connect(t, db.URL())
	if _, err := direct.Exec(t.Context(), "CREATE TABLE t (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)"); err != nil {
		t.Fatal(err)
	}
	g, err := gate.Open(t.Context(), db.Config())
	if err != nil {
		t.Fatal(err)
	}
	door = g.Door()
	t.Cleanup(func() {
		door.Close()
		if err := errors.Join(g.Trouble(), g.Close()); err != nil {
			t.Error(err)
		}
	})
	return door, func() (n int) {
		if err := direct.QueryRow(t.Context(), "SELECT count(*) FROM t").Scan(&n); err != nil {
			t.Fatal(err)
		}
		return n
	}
}

func connect(t *testing.T, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func TestGateSplitsAPipelineIntoSteps(t *testing.T) {
	t.Parallel()
	door, count := openGate(t, "")
	for _, c := range []struct {
		script *script
		steps  string
		rows   int
	}{
		{&script{at: "insert into t values (? + ?)", before: faults.Order{Fault: models.CutBefore}}, "INSERT 0 1[1] [2]", 0},
		{&script{at: "insert into t values (?)", after: faults.Order{Fault: models.CutAfter}}, "INSERT 0 1[1]", 0},
		{&script{at: "insert into t values (? + ?)", before: faults.Order{Fault: models.SQLError, How: "40001"}}, "INSERT 0 1[1] 40001[2]", 0},
		{&script{}, "INSERT 0 1[1] INSERT 0 1[2] SELECT 2[]!", 2},
	} {
		var batch pgx.Batch
		batch.Queue("INSERT INTO t VALUES ($1)", 1)
		batch.Queue("INSERT INTO t VALUES ($1 + 0)", 2)
		batch.Queue("SELECT * FROM t")
		err := connect(t, door.URL(c.script)).SendBatch(t.Context(), &batch).Close()
		if rows := count(); c.script.String() != c.steps || rows != c.rows || (err == nil) != (c.rows > 0) {
			t.Errorf("steps %q, want %q; %d rows; %v", c.script, c.steps, rows, err)
		}
	}
}

func TestGateLearnsCommitsFromTheServer(t *testing.T) {
	t.Parallel()
	door, count := openGate(t, "")
	s := &script{}
	conn := connect(t, door.URL(s))
	for _, sql := range []string{
		"SELECT 1", "SET application_name = 'x'", "BEGIN", "SELECT oid FROM pg_catalog.pg_type", "ROLLBACK",
		"BEGIN", "INSERT INTO t VALUES (1)", "SELECT 1/0", "COMMIT",
		"BEGIN", "INSERT INTO t VALUES (1), (1)", "COMMIT",
		"BEGIN; INSERT INTO t VALUES (2); SAVEPOINT a; ROLLBACK TO a; COMMIT",
	} {
		_, _ = conn.Exec(t.Context(), sql)
	}
	const want = "BEGIN[] BEGIN[] INSERT 0 1[] 22012[] ROLLBACK[] BEGIN[] INSERT 0 2[] 23505[] COMMIT[]!"
	if s.String() != want || count() != 1 {
		t.Errorf("got  %s\nwant %s", s, want)
	}
}

func TestGateRelaysCopyListenCancelAndLargeValues(t *testing.T) {
	t.Parallel()
	door, count := openGate(t, "")
	ctx, s := t.Context(), &script{}
	conn, listener := connect(t, door.URL(s)), connect(t, door.URL(s))

	rows := make([][]any, 50_000)
	for i := range rows {
		rows[i] = []any{i}
	}
	if n, err := conn.CopyFrom(ctx, pgx.Identifier{"t"}, []string{"n"}, pgx.CopyFromRows(rows)); err != nil || count() != int(n) {
		t.Fatal(n, err)
	}
	if !slices.ContainsFunc(s.steps, func(s models.Step) bool { return s.Result == "COPY 50000" && s.Committed }) {
		t.Errorf("COPY was no committing step: %s", s)
	}
	var out bytes.Buffer
	if _, err := conn.PgConn().CopyTo(ctx, &out, "COPY t TO STDOUT"); err != nil || bytes.Count(out.Bytes(), []byte("\n")) != len(rows) {
		t.Fatal(err)
	}

	big, back := strings.Repeat("é", 3<<20), ""
	if err := conn.QueryRow(ctx, "SELECT $1::text FROM t LIMIT 1", big).Scan(&back); err != nil || back != big {
		t.Fatal(len(back), err)
	}

	if _, err := listener.Exec(ctx, "LISTEN news"); err != nil {
		t.Fatal(err)
	}
	for _, payload := range []string{"first", strings.Repeat("x", 7900)} {
		if _, err := conn.Exec(ctx, "SELECT pg_notify('news', $1)", payload); err != nil {
			t.Fatal(err)
		}
		if n, err := listener.WaitForNotification(ctx); err != nil || n.Payload != payload || listener.Ping(ctx) != nil {
			t.Fatal(n, err)
		}
	}

	slept := make(chan error, 1)
	go func() { _, err := conn.Exec(ctx, "SELECT pg_sleep(600)"); slept <- err }()
	for len(slept) == 0 { // a cancel that comes before the statement misses, as on a real server
		_ = conn.PgConn().CancelRequest(ctx)
	}
	if e, ok := errors.AsType[*pgconn.PgError](<-slept); !ok || e.Code != models.QueryCanceled {
		t.Errorf("cancelled with %v", e)
	}
}

func TestGateHandsOnAKeptBackendAsGoodAsNew(t *testing.T) {
	t.Parallel()
	door, count := openGate(t, "")
	const state = `SELECT pg_backend_pid(), concat(current_setting('work_mem'), (SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory'),
		to_regclass('pg_temp.mine'), (SELECT count(*) FROM pg_prepared_statements WHERE name = 'mine'))`
	var pids [2]int
	var states [2]string
	for i := range 2 {
		conn := connect(t, door.URL(&script{at: "delete", after: faults.Order{Fault: models.CutAfter}}))
		if err := conn.QueryRow(t.Context(), state).Scan(&pids[i], &states[i]); err != nil {
			t.Fatal(err)
		}
		if _, err := conn.Exec(t.Context(), `SET work_mem = '77MB'; CREATE TEMP TABLE mine (); PREPARE mine AS SELECT 1; SELECT pg_advisory_lock(1); COMMIT;
			BEGIN; INSERT INTO t VALUES (1)`); err != nil {
			t.Fatal(err)
		}
		if _, err := conn.Exec(t.Context(), "DELETE FROM t WHERE false"); err == nil {
			t.Fatal("not cut")
		}
	}
	if pids[0] != pids[1] || states[0] != states[1] || count() != 0 {
		t.Errorf("backends %v in states %q", pids, states)
	}
}

func TestGateKeepsPreparedStatementsOnlyWhereNoClientCanTell(t *testing.T) {
	t.Parallel()
	door, _ := openGate(t, "")
	// client prepares sql under one name, runs it and the rest, and is cut.
	client := func(sql string, rest ...string) (answer, preparedAt string) {
		t.Helper()
		ctx, conn := t.Context(), connect(t, door.URL(&script{at: "delete", before: faults.Order{Fault: models.CutBefore}}))
		_, err := conn.Prepare(ctx, "mine", sql)
		err = errors.Join(err, conn.QueryRow(ctx, "mine", 20).Scan(&answer),
			conn.QueryRow(ctx, "SELECT prepare_time::text FROM pg_prepared_statements WHERE name = 'mine'").Scan(&preparedAt))
		if _, twice := conn.PgConn().Prepare(ctx, "mine", sql, nil); twice == nil {
			t.Error("a name could be prepared twice")
		}
		for _, sql := range rest {
			_, failure := conn.Exec(ctx, sql)
			err = errors.Join(err, failure)
		}
		if _, cut := conn.Exec(ctx, "DELETE FROM t"); err != nil || cut == nil {
			t.Fatal(err, cut)
		}
		return answer, preparedAt
	}
	const plus, times = "SELECT ($1::int + 1)::text", "SELECT ($1::int * 2)::text"
	_, first := client(plus)
	if answer, at := client(plus); answer != "21" || at != first {
		t.Errorf("the same statement gave %s, and was prepared at %s and at %s", answer, first, at)
	}
	if answer, _ := client(times, "DEALLOCATE mine"); answer != "40" {
		t.Errorf("another statement of that name gave %s", answer)
	}
	if answer, _ := client(times); answer != "40" {
		t.Errorf("one that was deallocated gave %s", answer)
	}
}

func TestGateWantsItsPassword(t *testing.T) {
	t.Parallel()
	door, _ := openGate(t, "")
	u, err := url.Parse(door.URL(nil))
	if err != nil {
		t.Fatal(err)
	}
	// Whatever database is asked for, it is ours.
	ours := strings.TrimPrefix(u.Path, "/")
	u.Path = "postgres"
	var name string
	if err := connect(t, u.String()).QueryRow(t.Context(), "SELECT current_database()").Scan(&name); err != nil || name != ours {
		t.Errorf("reached %q: %v", name, err)
	}
	u.User = url.UserPassword(u.User.Username(), "guess")
	if _, err := pgx.Connect(t.Context(), u.String()); err == nil || !strings.Contains(err.Error(), "28P01") {
		t.Errorf("with a wrong password: %v", err)
	}
}
