package harness_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redeliver/redeliver/harness/internal/postgres"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/inproc"
)

const realSchema = `
CREATE EXTENSION citext;
CREATE SCHEMA "Billing Dept";
CREATE TYPE mood AS ENUM ('new', 'paid');
CREATE TABLE "Billing Dept"."Order""s" (
    id int GENERATED ALWAYS AS IDENTITY (START 7 CACHE 20) PRIMARY KEY,
    "Select" citext, state mood NOT NULL DEFAULT 'new', gone int, tags text[], blob bytea, doc json,
    total numeric(10, 2) NOT NULL DEFAULT 0, doubled numeric GENERATED ALWAYS AS (total * 2) STORED, best int);
ALTER TABLE "Billing Dept"."Order""s" DROP gone;
CREATE TABLE items (id serial PRIMARY KEY, owner int NOT NULL REFERENCES "Billing Dept"."Order""s" ON DELETE CASCADE, n int);
ALTER TABLE "Billing Dept"."Order""s" ADD FOREIGN KEY (best) REFERENCES items DEFERRABLE INITIALLY DEFERRED;
CREATE TABLE moves (amount int, note text) PARTITION BY RANGE (amount);
CREATE TABLE small_moves PARTITION OF moves FOR VALUES FROM (0) TO (10);
CREATE TABLE big_moves (note text, amount int);
ALTER TABLE moves ATTACH PARTITION big_moves DEFAULT;
CREATE TABLE trail (what text);
CREATE TABLE scratch (n int);
CREATE FUNCTION follow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO trail VALUES (TG_OP); RETURN NULL; END $$;
CREATE TRIGGER follow AFTER INSERT OR UPDATE OR DELETE ON items FOR EACH ROW EXECUTE FUNCTION follow();
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'append only'; END $$;
CREATE TRIGGER refuse BEFORE UPDATE OR DELETE ON trail FOR EACH ROW EXECUTE FUNCTION refuse();
ALTER TABLE trail ENABLE ALWAYS TRIGGER refuse;
INSERT INTO "Billing Dept"."Order""s" ("Select", tags, blob, doc) VALUES (E'a,"b"\\ (c)\n', '{"x y",NULL}', '\x00ff', '{"b": 1,  "a": null}'), ('', '{}', '', 'null');
INSERT INTO items (owner, n) VALUES (7, 1), (8, 2);
UPDATE "Billing Dept"."Order""s" SET best = 1 WHERE id = 7;
COPY moves (amount, note) FROM stdin;
3	same; row
3	same; row
\.
INSERT INTO scratch VALUES (1), (1);
`

var realWork = []string{
	`UPDATE "Billing Dept"."Order""s" SET total = total + @amount, state = 'paid' WHERE id = 7`,
	`DELETE FROM "Billing Dept"."Order""s" WHERE id = 8`,
	`WITH o AS (INSERT INTO "Billing Dept"."Order""s" (total) VALUES (@amount) RETURNING id) INSERT INTO items (owner) SELECT id FROM o`,
	`UPDATE moves SET amount = amount + @amount`,
	`TRUNCATE scratch`,
}

// everything reads the whole database, sequences too.
const everything = `SELECT concat(
	(SELECT array_agg(t::text ORDER BY t::text) FROM "Billing Dept"."Order""s" t), (SELECT array_agg(t::text ORDER BY t::text) FROM items t),
	(SELECT array_agg(t::text ORDER BY t::text) FROM moves t), (SELECT array_agg(t::text ORDER BY t::text) FROM trail t), (SELECT array_agg(n) FROM scratch),
	(SELECT array_agg(last_value ORDER BY sequencename) FROM pg_sequences))`

// The consumer itself looks at the database that each trial starts from.
func TestResetRestoresARealSchema(t *testing.T) {
	t.Parallel()
	server, err := postgres.Shared(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	for name, spec := range map[string]string{"superuser": server.URL(), "plain role": plainRole(t, server)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var (
				mu     sync.Mutex
				starts = map[string]int{}
			)
			cfg := quick(perInstance(func(ctx context.Context, _ *pgxpool.Pool, env targets.Env) (handler, error) {
				direct, err := inproc.Pool(ctx, targets.Env{DatabaseURL: env.DirectURL})
				return func(ctx context.Context, db *pgxpool.Pool, d deposit) error {
					if d.ID == "look" {
						var state string
						if err := direct.QueryRow(ctx, everything).Scan(&state); err != nil {
							return err
						}
						mu.Lock()
						defer mu.Unlock()
						starts[state]++
						return nil
					}
					return guarded(realWork...)(ctx, db, d)
				}, err
			}))
			cfg.Schema, cfg.Postgres = schema+realSchema, spec
			runner, events := open(t, cfg)
			look, _ := cfg.Encode([]deposit{{ID: "look"}})
			for _, plan := range disturbed(events) {
				try(t, runner, models.Clean(look))
				if _, found := try(t, runner, plan); len(found) > 0 {
					t.Errorf("%s: %v", compact(t, plan), found[0].Message)
				}
			}
			if len(starts) != 1 {
				t.Errorf("trials started from %d states: %v", len(starts), starts)
			}
		})
	}
}

// plainRole returns the URL of a role that can create databases and nothing more.
func plainRole(t *testing.T, server *postgres.Server) string {
	t.Helper()
	admin, err := pgx.Connect(t.Context(), server.URL())
	if err != nil {
		t.Fatal(err)
	}
	name, password := "redeliver_test_"+strings.ToLower(rand.Text()), rand.Text()
	if _, err := admin.Exec(t.Context(), fmt.Sprintf("CREATE ROLE %s LOGIN CREATEDB PASSWORD '%s'", name, password)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		ctx := context.Background()
		// This fails if the run has left a database behind.
		if _, err := admin.Exec(ctx, "DROP ROLE "+name); err != nil {
			t.Error(err)
		}
		_ = admin.Close(ctx)
	})
	u, err := url.Parse(server.URL())
	if err != nil {
		t.Fatal(err)
	}
	u.User = url.UserPassword(name, password)
	return u.String()
}

func TestTablesMadeByTheConsumer(t *testing.T) {
	t.Parallel()
	const setUp = `CREATE TABLE IF NOT EXISTS accounts (id int PRIMARY KEY, balance int NOT NULL);
		CREATE TABLE IF NOT EXISTS applied (event text PRIMARY KEY);
		CREATE TABLE IF NOT EXISTS boots (id serial);
		INSERT INTO accounts VALUES (1, 0) ON CONFLICT DO NOTHING; INSERT INTO boots DEFAULT VALUES`
	for want, handle := range map[string]handler{"pass": guarded(add), "exactly-once/duplicated": unguarded(add)} {
		cfg := quick(perInstance(func(ctx context.Context, db *pgxpool.Pool, _ targets.Env) (handler, error) {
			_, err := db.Exec(ctx, setUp)
			return handle, err
		}))
		cfg.Schema = ""
		expect(t, run(t, cfg), want)
	}

	lazily := []string{`CREATE TABLE IF NOT EXISTS late (n int)`, `INSERT INTO late VALUES (@amount)`}
	expect(t, run(t, quick(inproc.Pgx(guarded(lazily...)))), "pass")
	expect(t, run(t, quick(inproc.Pgx(unguarded(lazily...)))), "exactly-once/duplicated")
}

func TestADumpLoads(t *testing.T) {
	t.Parallel()
	cfg := quick(inproc.Pgx(guarded(add)))
	cfg.Schema = "\\restrict abc\r\nSELECT pg_catalog.set_config('search_path', '', false);\r\n" +
		"CREATE TABLE public.accounts (id int, balance int);\r\nCREATE TABLE public.applied (event text);\r\n" +
		"CREATE FUNCTION public.one() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; END;\r\n" +
		"ALTER TABLE public.accounts OWNER TO somebody_else;\r\nCREATE UNIQUE INDEX CONCURRENTLY ON public.applied (event);\r\n" +
		"COPY public.accounts (id, balance) FROM stdin;\r\n1\t0\r\n\\.\r\n\\unrestrict abc\r\n"
	expect(t, run(t, cfg), "pass")
}

// disturbed returns plans that commit, roll back and repeat.
func disturbed(events []models.Event) (plans []models.Plan) {
	for _, kind := range []models.FaultKind{models.CutBefore, models.CutAfter, models.SQLError, models.Crash} {
		plan := models.Clean(events)
		plan.Faults = []models.Fault{{Kind: kind, At: at("a#1", "commit"), How: map[bool]string{true: "40001"}[kind == models.SQLError]}}
		plans = append(plans, plan)
	}
	return append(plans, models.Clean(events))
}
