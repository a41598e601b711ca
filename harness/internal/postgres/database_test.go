package postgres

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

func TestACopyHasTheTemplatesRowsAndSettings(t *testing.T) {
	s := opened(t, Shared, "local")
	template := must(s.Create(t.Context(), nil))(t)
	ask(t, template.URL(), `CREATE SCHEMA "My App"`, `CREATE TABLE "My App".t AS SELECT 7 AS n`,
		"ALTER DATABASE "+template.Name()+` SET search_path = "My App", public`, "ALTER DATABASE "+template.Name()+" SET app.tenant = 'a=b'")

	copies := make([]*Database, 4)
	var wg sync.WaitGroup
	for i := range copies {
		wg.Go(func() {
			var err error
			if copies[i], err = s.Create(t.Context(), template); err != nil {
				t.Error(err)
			}
		})
	}
	if wg.Wait(); t.Failed() {
		return
	}
	for _, d := range copies {
		if got := ask(t, d.URL(), "UPDATE t SET n = n + 1 RETURNING n || current_setting('app.tenant')"); got != "8a=b" {
			t.Errorf("%s gave %s", d.Name(), got)
		}
	}
}

func TestDropEndsSessions(t *testing.T) {
	s := opened(t, Shared, "local")
	d := must(s.Create(t.Context(), nil))(t)
	d.Config().Database = "changed"
	conn := must(pgconn.ConnectConfig(t.Context(), d.Config()))(t)
	defer conn.Close(t.Context())
	for range 2 {
		if err := d.Drop(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if s.has(t, d.Name()) || conn.Ping(t.Context()) == nil {
		t.Error("the database or its session is still there")
	}
}

// role makes an ordinary role and returns a URL that logs in as it.
func role(t *testing.T, s *Server, options string) string {
	name := fmt.Sprint("role_", s.claim.key)
	ask(t, s.URL(), "CREATE ROLE "+name+" LOGIN PASSWORD 'p@ss/w' "+options)
	u := must(url.Parse(s.URL()))(t)
	u.User = url.UserPassword(name, "p@ss/w")
	return u.String()
}

func TestAGivenServerIsLeftAsItWasFound(t *testing.T) {
	host := opened(t, Shared, "local")
	spec := role(t, host, "CREATEDB CONNECTION LIMIT 40")
	// One is the user's though it has a name like ours, and one though it has our comment.
	lookalike, commented := fmt.Sprintf("redeliver_%016x_1", host.claim.key+1), fmt.Sprint("shop_", host.claim.key)
	ask(t, spec, "CREATE DATABASE "+lookalike, "CREATE DATABASE "+commented, "COMMENT ON DATABASE "+commented+" IS '"+marker+"'")
	list := func() string {
		return ask(t, spec, "SELECT string_agg(datname, ' ' ORDER BY datname) FROM pg_database")
	}
	before := list()
	eventually(t, "the time when sweeps begin", func() bool {
		return ask(t, spec, "SELECT now() > pg_postmaster_start_time() + interval '1 second'") == "t"
	})

	s := opened(t, Open, spec)
	if s.Owned() || s.MaxConnections() != 40 || strings.Contains(s.String(), "p@ss") || s.Crash(t.Context()) == nil {
		t.Errorf("%v: owned %v, room for %d", s, s.Owned(), s.MaxConnections())
	}
	template := must(s.Create(t.Context(), nil))(t)
	dial(t, must(s.Create(t.Context(), template))(t).URL())
	cancelled, cancel := context.WithCancel(t.Context())
	go cancel()
	_, _ = s.Create(cancelled, template)
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	if after := list(); after != before {
		t.Errorf("databases were %s and are %s", before, after)
	}
}

func TestTheNextRunDropsADeadRunsDatabasesOnly(t *testing.T) {
	host := opened(t, Shared, "local")
	// Advisory locks are per database, so the live run comes in by another.
	live := opened(t, Open, must(host.Create(t.Context(), nil))(t).URL())
	dead := opened(t, Open, host.URL())
	kept, left := must(live.Create(t.Context(), nil))(t), must(dead.Create(t.Context(), nil))(t)
	dead.claim.release()

	eventually(t, "the sweep", func() bool {
		opened(t, Open, host.URL()).Close()
		return !host.has(t, left.Name())
	})
	if !host.has(t, kept.Name()) {
		t.Error("a live run's database was dropped")
	}
}

func TestARoleThatMayNotCreateIsToldWhatToDo(t *testing.T) {
	_, err := Open(t.Context(), role(t, opened(t, Shared, "local"), ""))
	wantError(t, err, "ALTER ROLE", "CREATEDB")
}

func TestURLOfKeepsAllButTheDatabase(t *testing.T) {
	for spec, want := range map[string]string{
		"postgres://u:p%2F@h":                              "postgres://u:p%2F@h/d",
		"postgresql://h1:1,h2:2/app?sslmode=verify-full":   "postgresql://h1:1,h2:2/d?sslmode=verify-full",
		"postgres:///app?dbname=app&host=/run/pg&user=bob": "postgres:///d?host=/run/pg&user=bob",
		"postgres://h/app?db%6Eame=app&database=app":       "postgres://h/d",
		"postgres://u:wh?t@h/app":                          "postgres://u:wh?t@h/d",
	} {
		if got := (&cluster{url: spec}).urlOf("d"); got != want {
			t.Errorf("%s gave %s, want %s", spec, got, want)
		}
	}
}
