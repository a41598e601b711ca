// Package guard is the consumer of most of the benchmark: BEGIN, INSERT, UPDATE, COMMIT.
package guard

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Its tables and their starting rows.
const (
	Schema = `CREATE TABLE accounts (id int PRIMARY KEY, balance bigint NOT NULL);
		CREATE TABLE applied (event text PRIMARY KEY);`
	Rows = `INSERT INTO accounts VALUES (0, 0), (1, 0);`
)

// A Deposit is its event.
type Deposit struct {
	ID      string `json:"id"`
	Account int    `json:"account"`
	Amount  int    `json:"amount"`
}

// Handle applies a deposit once.
func Handle(ctx context.Context, db *pgxpool.Pool, d Deposit) error {
	return pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		tag, err := tx.Exec(ctx, `INSERT INTO applied VALUES ($1) ON CONFLICT DO NOTHING`, d.ID)
		if err == nil && tag.RowsAffected() == 1 {
			_, err = tx.Exec(ctx, `UPDATE accounts SET balance = balance + $2 WHERE id = $1`, d.Account, d.Amount)
		}
		return err
	})
}
