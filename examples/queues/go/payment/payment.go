// Package payment is the work that the example consumers share.
package payment

import (
	"context"
	"encoding/json"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A Payment credits an account.
type Payment struct {
	ID      string `json:"id"`
	Account string `json:"account"`
	Amount  int64  `json:"amount"`
}

// Credit adds the amount, however often it is called.
func (p Payment) Credit(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, "UPDATE accounts SET balance = balance + $1 WHERE id = $2", p.Amount, p.Account)
	return err
}

// Apply credits the payment in body. With guard, it does so only the first time.
func Apply(ctx context.Context, db *pgxpool.Pool, body []byte, guard bool) error {
	var p Payment
	if err := json.Unmarshal(body, &p); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		if guard {
			inserted, err := tx.Exec(ctx, "INSERT INTO processed VALUES ($1) ON CONFLICT DO NOTHING", p.ID)
			if err != nil || inserted.RowsAffected() == 0 {
				return err
			}
		}
		return p.Credit(ctx, tx)
	})
}
