package postgres

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/redeliver/redeliver/internal/testenv"
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func needBinaries(t *testing.T) string {
	t.Helper()
	found := installations(t.Context(), usualPlaces())
	if len(found) == 0 {
		testenv.Missing(t, "PostgreSQL is not installed")
	}
	return found[0]
}

// opened opens a server for the length of the test.
func opened(t *testing.T, open func(context.Context, string) (*Server, error), spec string) *Server {
	t.Helper()
	if spec == "local" {
		needBinaries(t)
	}
	s := must(open(t.Context(), spec))(t)
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

func dial(t *testing.T, url string) *pgconn.PgConn {
	t.Helper()
	conn := must(pgconn.Connect(t.Context(), url))(t)
	t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

// ask runs each statement on a new connection and returns the last one's first cell.
func ask(t *testing.T, url string, statements ...string) (cell string) {
	t.Helper()
	conn := dial(t, url)
	defer conn.Close(t.Context())
	for _, sql := range statements {
		if results := must(conn.Exec(t.Context(), sql).ReadAll())(t); len(results[0].Rows) > 0 {
			cell = string(results[0].Rows[0][0])
		}
	}
	return cell
}

func (s *Server) has(t *testing.T, name string) bool {
	t.Helper()
	return ask(t, s.URL(), "SELECT count(*) FROM pg_database WHERE datname = '"+name+"'") == "1"
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error = %v, want it to say %q", err, part)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func gone(path string) bool { _, err := os.Stat(path); return os.IsNotExist(err) }

// checkOwned tests what holds for a server of ours, however it was started.
func checkOwned(t *testing.T, s *Server, way string) {
	t.Helper()
	password := s.cluster.config.Password
	if !s.Owned() || !strings.HasSuffix(s.String(), "("+way+")") || strings.Contains(s.String(), password) || s.MaxConnections() < 400 {
		t.Errorf("%v: owned %v, room for %d", s, s.Owned(), s.MaxConnections())
	}
	d := must(s.Create(t.Context(), nil))(t)
	if got := ask(t, d.URL(), "SELECT concat_ws(' ', current_setting('fsync'), current_setting('jit'), current_setting('server_encoding'))"); got != "off off UTF8" {
		t.Errorf("settings = %s", got)
	}
	if _, err := pgconn.Connect(t.Context(), strings.Replace(d.URL(), password, "postgres", 1)); code(err) != "28P01" {
		t.Errorf("a wrong password gave %v", err)
	}
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := pgconn.Connect(t.Context(), s.URL()); err == nil {
		t.Error("the server outlived Close")
	}
}

// checkCrash tests that a durable server keeps what was committed, and nothing else.
func checkCrash(t *testing.T, s *Server) {
	t.Helper()
	d := must(s.Create(t.Context(), nil))(t)
	ask(t, d.URL(), "CREATE TABLE kept (n int)", "CREATE UNLOGGED TABLE lost (n int)")
	for range 2 {
		ask(t, d.URL(), "INSERT INTO kept VALUES (1)", "INSERT INTO lost VALUES (1)")
		open := dial(t, d.URL())
		must(open.Exec(t.Context(), "BEGIN; INSERT INTO kept VALUES (100)").ReadAll())(t)
		if err := s.Crash(t.Context()); err != nil {
			t.Fatal(err)
		}
		if open.Exec(t.Context(), "COMMIT").Close() == nil {
			t.Error("a connection outlived the crash")
		}
	}
	// Only crash recovery empties an unlogged table.
	if got := ask(t, d.URL(), "SELECT (SELECT sum(n) FROM kept) || ' ' || (SELECT count(*) FROM lost)"); got != "2 0" {
		t.Errorf("kept and lost = %s, want 2 0", got)
	}
	must(s.Create(t.Context(), d))(t)
	eventually(t, "the claim's return", func() bool {
		return ask(t, s.URL(), "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == "1"
	})
}
