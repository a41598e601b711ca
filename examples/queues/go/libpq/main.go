// Libpq credits payments from standard input, through database/sql and lib/pq.
//
//	libpq autocommit|transaction
package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"log"
	"os"

	_ "github.com/lib/pq"

	"github.com/redeliver/redeliver/examples/queues/go/payment"
)

type executor interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// credit runs its UPDATE at most once for each payment. In autocommit the driver may not.
func credit(ctx context.Context, db executor, p payment.Payment) error {
	result, err := db.ExecContext(ctx, "INSERT INTO processed VALUES ($1) ON CONFLICT DO NOTHING", p.ID)
	if err != nil {
		return err
	}
	if inserted, err := result.RowsAffected(); err != nil || inserted == 0 {
		return err
	}
	_, err = db.ExecContext(ctx, "UPDATE accounts SET balance = balance + $1 WHERE id = $2", p.Amount, p.Account)
	return err
}

func handle(ctx context.Context, db *sql.DB, p payment.Payment, mode string) error {
	if mode == "autocommit" {
		return credit(ctx, db, p)
	}
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := credit(ctx, tx, p); err != nil {
		return err
	}
	return tx.Commit()
}

func main() {
	db, err := sql.Open("postgres", os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var m struct {
			Delivery int
			Body     payment.Payment
		}
		if in.Decode(&m) != nil {
			return
		}
		err := handle(context.Background(), db, m.Body, os.Args[1])
		if err := out.Encode(map[string]any{"delivery": m.Delivery, "ack": err == nil}); err != nil {
			log.Fatal(err)
		}
	}
}
