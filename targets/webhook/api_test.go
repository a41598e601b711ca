package webhook_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const apiSchema = `
CREATE TABLE charges (id serial PRIMARY KEY, amount int NOT NULL);
CREATE TABLE keys (key text PRIMARY KEY, payload text NOT NULL, status int, body text, claimed timestamptz DEFAULT now());`

// An api takes charges under idempotency keys. Each trait changes one thing about it.
type api struct {
	db     *pgxpool.Pool
	traits string
}

type answer struct {
	status   int
	body     string
	replayed bool
}

func newAPI(traits string) api {
	db, err := pgxpool.New(context.Background(), os.Getenv("DATABASE_URL"))
	if err != nil {
		panic(err)
	}
	return api{db, traits}
}

func (a api) is(trait string) bool { return strings.Contains(a.traits, trait) }

func (a api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, key := context.Background(), r.Header.Get("Idempotency-Key")
	payload, _ := io.ReadAll(r.Body)
	out, err := answer{status: 400}, error(nil)
	switch {
	case key == "" && a.is("key optional"):
		out.status = 201
	case key == "" || strings.HasPrefix(key, `"`) == a.is("stripe"):
	case a.is("claim commits first"):
		out, err = a.once(ctx, a.db, key, string(payload))
	case a.is("lease"):
		out, err = a.leased(ctx, key, string(payload))
	default:
		err = pgx.BeginFunc(ctx, a.db, func(tx pgx.Tx) (err error) {
			out, err = a.once(ctx, tx, key, string(payload))
			return err
		})
	}
	if err != nil {
		out = answer{status: 500, body: "sorry"}
		if a.is("stores a 500") {
			_, _ = a.db.Exec(ctx, `INSERT INTO keys VALUES ($1, $2, 500, 'sorry') ON CONFLICT DO NOTHING`, key, string(payload))
		}
	}
	if out.replayed {
		w.Header().Set("Idempotent-Replayed", "true")
	}
	w.WriteHeader(out.status)
	fmt.Fprint(w, out.body)
}

type querier interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

func (a api) once(ctx context.Context, db querier, key, payload string) (out answer, err error) {
	var got bool
	if a.is("conflicts") {
		if err := db.QueryRow(ctx, `SELECT pg_try_advisory_xact_lock(hashtext($1))`, key).Scan(&got); err != nil || !got {
			return answer{status: 409}, err
		}
	}
	claim := `INSERT INTO keys VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING true`
	if a.is("overlap fails") {
		claim = `INSERT INTO keys SELECT $1, $2 WHERE NOT EXISTS (SELECT FROM keys WHERE key = $1) RETURNING true`
	}
	if err = db.QueryRow(ctx, claim, key, payload).Scan(&got); errors.Is(err, pgx.ErrNoRows) {
		return a.replay(ctx, db, key, payload)
	} else if err != nil {
		return out, err
	}
	return a.finish(ctx, db, key, payload)
}

// leased commits its claim first, and takes over a claim that has expired.
func (a api) leased(ctx context.Context, key, payload string) (out answer, err error) {
	tag, err := a.db.Exec(ctx, `INSERT INTO keys VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET claimed = now()
		WHERE keys.status IS NULL AND keys.payload = $2 AND keys.claimed < now() - interval '90 seconds'`, key, payload)
	if err != nil {
		return out, err
	} else if tag.RowsAffected() == 0 {
		return a.replay(ctx, a.db, key, payload)
	}
	err = pgx.BeginFunc(ctx, a.db, func(tx pgx.Tx) (err error) {
		out, err = a.finish(ctx, tx, key, payload)
		return err
	})
	if errors.Is(err, pgx.ErrNoRows) { // another request finished first
		return answer{status: 409}, nil
	}
	return out, err
}

func (a api) finish(ctx context.Context, db querier, key, payload string) (out answer, err error) {
	if out, err = a.charge(ctx, db, payload); err != nil {
		return out, err
	}
	const save = `UPDATE keys SET status = $2, body = $3 WHERE key = $1 AND status IS NULL RETURNING true`
	return out, db.QueryRow(ctx, save, key, out.status, out.body).Scan(new(bool))
}

func (a api) charge(ctx context.Context, db querier, payload string) (answer, error) {
	var request struct{ Amount int }
	if json.Unmarshal([]byte(payload), &request) != nil || request.Amount > 1000 {
		return answer{status: 402, body: `{"error": "declined"}`}, nil
	}
	if a.is("charge commits first") {
		db = a.db
	}
	var id int
	err := db.QueryRow(ctx, `INSERT INTO charges (amount) VALUES ($1) RETURNING id`, request.Amount).Scan(&id)
	return answer{status: 201, body: fmt.Sprintf(`{"id": %d, "amount": %d}`, id, request.Amount)}, err
}

func (a api) replay(ctx context.Context, db querier, key, payload string) (out answer, err error) {
	var first string
	err = db.QueryRow(ctx, `SELECT payload, coalesce(status, 0), coalesce(body, '') FROM keys WHERE key = $1`, key).Scan(&first, &out.status, &out.body)
	switch {
	case first == payload && a.is("forgets the answer"):
		out.body = `{"duplicate": true}`
	case first == payload || a.is("ignores the payload"):
	case a.is("mismatch is 409"):
		out.status = 409
	case a.is("stripe"):
		out.status = 400
	default:
		out.status = 422
	}
	out.status, out.replayed = cmp.Or(out.status, 409), true
	return out, err
}
