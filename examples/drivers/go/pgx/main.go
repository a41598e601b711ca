// Command pgx credits accounts through a pgx pool, with both writes in one batch.
package main

import (
	"context"
	"log"
	"os"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redeliver/redeliver/examples/drivers/go/stdio"
)

func main() {
	pool, err := pgxpool.New(context.Background(), os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	mark := `INSERT INTO processed_events (id) VALUES ($1)`
	if stdio.Broken() {
		// Two deliveries can both pass the check, and now nothing stops the second.
		mark += ` ON CONFLICT DO NOTHING`
	}
	stdio.Serve(func(ctx context.Context, c stdio.Credit) error {
		var seen bool
		err := pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM processed_events WHERE id = $1)`, c.ID).Scan(&seen)
		if err != nil || seen {
			return err
		}
		var batch pgx.Batch // a batch is one transaction
		batch.Queue(mark, c.ID)
		batch.Queue(`UPDATE accounts SET balance = balance + $1 WHERE id = $2`, c.Amount, c.Account)
		return pool.SendBatch(ctx, &batch).Close()
	})
}
