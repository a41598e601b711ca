package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/command"
	"github.com/redeliver/redeliver/targets/inproc"
)

// The consumer of most sections is a guard table: BEGIN, INSERT, UPDATE, COMMIT.
const (
	schema = `CREATE TABLE accounts (id int PRIMARY KEY, balance bigint NOT NULL);
		CREATE TABLE applied (event text PRIMARY KEY);`
	rows = `INSERT INTO accounts VALUES (0, 0), (1, 0);`
)

type deposit struct {
	ID      string `json:"id"`
	Account int    `json:"account"`
	Amount  int    `json:"amount"`
}

func deposits(n int) (list []deposit) {
	for i := range n {
		list = append(list, deposit{fmt.Sprint("e", i), i / 2 % 2, 1 + i})
	}
	return list
}

func handle(ctx context.Context, db *pgxpool.Pool, d deposit) error {
	return pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		tag, err := tx.Exec(ctx, `INSERT INTO applied VALUES ($1) ON CONFLICT DO NOTHING`, d.ID)
		if err == nil && tag.RowsAffected() == 1 {
			_, err = tx.Exec(ctx, `UPDATE accounts SET balance = balance + $2 WHERE id = $1`, d.Account, d.Amount)
		}
		return err
	})
}

func config(target targets.Target) harness.Config[deposit] {
	if target == nil {
		target = inproc.Pgx(handle)
	}
	return harness.Config[deposit]{Target: target, Schema: schema, Rows: rows, Events: deposits(3), Rules: harness.Rules{Watch: 50 * time.Millisecond}}
}

// roleVariable makes this program something other than the benchmark.
const roleVariable = "REDELIVER_BENCH_ROLE"

func self(role string) command.Spec {
	return command.Spec{Command: []string{must(os.Executable())}, Env: map[string]string{roleVariable: role}}
}

func playRole(role string) {
	if role == "python" {
		checkPython()
		return
	}
	ctx := context.Background()
	db := must(pgxpool.New(ctx, os.Getenv("DATABASE_URL")))
	if role == "http" {
		check(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var d deposit
			if json.NewDecoder(r.Body).Decode(&d) != nil || handle(ctx, db, d) != nil {
				w.WriteHeader(http.StatusInternalServerError)
			}
		})))
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var m struct {
			Delivery int
			Body     deposit
		}
		check(json.Unmarshal(lines.Bytes(), &m))
		fmt.Printf(`{"delivery": %d, "ack": %t}`+"\n", m.Delivery, handle(ctx, db, m.Body) == nil)
	}
}
