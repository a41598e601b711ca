// Command libpq credits accounts through database/sql and lib/pq.
package main

import (
	"context"
	"database/sql"
	"log"
	"os"

	_ "github.com/lib/pq"

	"github.com/redeliver/redeliver/examples/drivers/go/stdio"
)

func main() {
	db, err := sql.Open("postgres", os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	stdio.Serve(func(ctx context.Context, c stdio.Credit) error {
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()

		marked, err := tx.ExecContext(ctx, `INSERT INTO processed_events (id) VALUES ($1) ON CONFLICT DO NOTHING`, c.ID)
		if err != nil {
			return err
		}
		if n, err := marked.RowsAffected(); err != nil || n == 0 {
			return err
		}
		if _, err := tx.ExecContext(ctx, `UPDATE accounts SET balance = balance + $1 WHERE id = $2`, c.Amount, c.Account); err != nil {
			return err
		}
		if stdio.Broken() {
			_ = tx.Commit() // a commit that fails is acked all the same
			return nil
		}
		return tx.Commit()
	})
}
