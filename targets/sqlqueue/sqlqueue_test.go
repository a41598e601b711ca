package sqlqueue_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/internal/testenv"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/sqlqueue"
)

const (
	schema = `CREATE TABLE jobs (id text, body jsonb); CREATE TABLE credits (id text, amount int)`
	take   = `DELETE FROM jobs WHERE id = (SELECT id FROM jobs LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING id, (body->>'amount')::int`
)

// worker takes jobs and credits them, in one transaction or in two.
func worker(atomic bool) func(context.Context, targets.Env) error {
	return func(ctx context.Context, env targets.Env) error {
		conn, err := pgx.Connect(ctx, env.DatabaseURL)
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		work := func(pgx.Tx) error {
			id, amount := "", 0
			if err := conn.QueryRow(ctx, take).Scan(&id, &amount); err != nil {
				return err
			}
			_, err := conn.Exec(ctx, "INSERT INTO credits VALUES ($1, $2)", id, amount)
			return err
		}
		for err == nil {
			if atomic {
				err = pgx.BeginFunc(ctx, conn, work)
			} else {
				err = work(nil)
			}
			if errors.Is(err, pgx.ErrNoRows) {
				err = nil
				time.Sleep(5 * time.Millisecond)
			}
		}
		return err
	}
}

func TestAQueueOfOneTable(t *testing.T) {
	testenv.Slow(t)
	enqueue, err := sqlqueue.Statement("INSERT INTO jobs VALUES (@id, @body)")
	if err != nil {
		t.Fatal(err)
	}
	for want, atomic := range map[string]bool{"pass": true, "fail lost": false} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			result, err := harness.Run(t.Context(), harness.Config[map[string]any]{
				Target: sqlqueue.New(worker(atomic), enqueue), Schema: schema, Depth: 1, Samples: -1, Budget: 5 * time.Minute,
				Events: []map[string]any{{"id": "it's'); DROP TABLE jobs; --", "amount": 5}},
				Rules:  harness.Rules{Settled: "SELECT NOT EXISTS (SELECT FROM jobs)", Ignore: []string{"jobs"}, Timeout: 500 * time.Millisecond},
			})
			got := string(result.Verdict)
			for _, v := range result.Violations {
				got += " " + v.Kind
			}
			if err != nil || got != want {
				t.Errorf("got %s (%s), %v", got, result.Cause, err)
			}
		})
	}
}

func TestAStatementMustUseTheEvent(t *testing.T) {
	for sql, want := range map[string]string{
		"INSERT INTO jobs VALUES (@id, @bdy)": "other than @id",
		"INSERT INTO jobs VALUES ($1, '@id')": "must use @id",
	} {
		if _, err := sqlqueue.Statement(sql); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", sql, err)
		}
	}
}

func TestAFailedCommandShowsItsOutput(t *testing.T) {
	enqueue := sqlqueue.Command(func(_ context.Context, env targets.Env) error {
		_, _ = fmt.Fprint(env.Log, env.DatabaseURL, " refused ", env.Vars["EVENT_BODY"])
		return errors.New("exit status 1")
	})
	if err := enqueue(t.Context(), "db", models.Event{Body: []byte("{}")}); err == nil || err.Error() != "exit status 1: db refused {}" {
		t.Error(err)
	}
}
