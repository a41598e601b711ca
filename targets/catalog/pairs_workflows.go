package catalog

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redeliver/redeliver/models/ledger"
)

// creditThenConfirm resumes after a crash, and takes the credit back when it cannot confirm.
func creditThenConfirm(undo work[ledger.Event]) handler[ledger.Event] {
	return func(ctx context.Context, db *pgxpool.Pool, e ledger.Event) error {
		if err := exec(ctx, db, `WITH claim AS (INSERT INTO claims (event) VALUES ($1) ON CONFLICT DO NOTHING RETURNING event)
			UPDATE accounts SET balance = balance + $3 FROM claim WHERE id = $2`, e.ID, e.Account, e.Delta); err != nil {
			return err
		}
		switch confirmed, err := affects(ctx, db, `UPDATE claims SET done = true WHERE event = $1`, e.ID); {
		case err != nil:
			return errors.Join(err, undo(ctx, db, e))
		case !confirmed:
			return errors.New("another copy took the credit back")
		}
		return nil
	}
}

// undoInTwoSteps, stopped halfway, leaves a claim that says the credit was made.
func undoInTwoSteps(ctx context.Context, db conn, e ledger.Event) error {
	if err := exec(ctx, db, `UPDATE accounts SET balance = balance - $3
		FROM claims WHERE event = $1 AND NOT done AND id = $2`, e.ID, e.Account, e.Delta); err != nil {
		return err
	}
	return exec(ctx, db, `DELETE FROM claims WHERE event = $1 AND NOT done`, e.ID)
}

func undoInOneStep(ctx context.Context, db conn, e ledger.Event) error {
	return exec(ctx, db, `WITH claim AS (DELETE FROM claims WHERE event = $1 AND NOT done RETURNING event)
		UPDATE accounts SET balance = balance - $3 FROM claim WHERE id = $2`, e.ID, e.Account, e.Delta)
}

// stagedTransferOr commits the debit and the credit apart. Between them the
// transfer has a row in in_flight, from which a retry resumes.
func stagedTransferOr(audit work[order]) handler[order] {
	return func(ctx context.Context, db *pgxpool.Pool, o order) error {
		if o.audit() {
			return audit(ctx, db, o)
		}
		if err := exec(ctx, db, `WITH fresh AS (INSERT INTO processed (id) VALUES ($1) ON CONFLICT DO NOTHING RETURNING id),
			started AS (INSERT INTO in_flight SELECT id FROM fresh)
			UPDATE accounts SET balance = balance - $3 FROM fresh WHERE accounts.id = $2`, o.ID, o.From, o.Amount); err != nil {
			return err
		}
		return exec(ctx, db, `WITH landed AS (DELETE FROM in_flight WHERE id = $1 RETURNING id)
			UPDATE accounts SET balance = balance + $3 FROM landed WHERE accounts.id = $2`, o.ID, o.To, o.Amount)
	}
}

func checkThenSum(ctx context.Context, db conn, o order) error {
	switch busy, err := get[bool](ctx, db, `SELECT EXISTS (SELECT FROM in_flight)`); {
	case err != nil:
		return err
	case busy:
		return errBusy
	}
	total, err := get[int64](ctx, db, `SELECT sum(balance) FROM accounts`)
	if err != nil {
		return err
	}
	return recordAudit(ctx, db, o, total)
}

// sumIfQuiet selects no row while a transfer is in flight, which is a nack.
func sumIfQuiet(ctx context.Context, db conn, o order) error {
	total, err := get[int64](ctx, db, `SELECT sum(balance) FROM accounts HAVING NOT EXISTS (SELECT FROM in_flight)`)
	if err != nil {
		return err
	}
	return recordAudit(ctx, db, o, total)
}
