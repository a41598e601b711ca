// Package credit is a consumer that is checked from go test.
package credit

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Schema makes the consumer's tables.
const Schema = `
CREATE TABLE accounts (id text PRIMARY KEY, balance bigint NOT NULL);
CREATE TABLE processed (id text PRIMARY KEY);`

const (
	mark = `INSERT INTO processed VALUES ($1) ON CONFLICT DO NOTHING`
	add  = `INSERT INTO accounts VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET balance = accounts.balance + $2`
)

// An Event adds an amount to an account.
type Event struct {
	ID      string
	Account string
	Amount  int64
}

// Broken commits the mark before the credit, so a failure between them loses the event.
func Broken(ctx context.Context, db *pgxpool.Pool, e Event) error {
	marked, err := db.Exec(ctx, mark, e.ID)
	if err != nil || marked.RowsAffected() == 0 {
		return err
	}
	_, err = db.Exec(ctx, add, e.Account, e.Amount)
	return err
}

// Fixed commits both or neither.
func Fixed(ctx context.Context, db *pgxpool.Pool, e Event) error {
	return pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		marked, err := tx.Exec(ctx, mark, e.ID)
		if err != nil || marked.RowsAffected() == 0 {
			return err
		}
		_, err = tx.Exec(ctx, add, e.Account, e.Amount)
		return err
	})
}
