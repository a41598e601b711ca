package catalog

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redeliver/redeliver/models/ledger"
)

// lockEvent holds a lock on an id until its transaction ends.
const lockEvent = `SELECT pg_advisory_xact_lock(hashtext($1))`

// lockElsewhere never learns that the lock's connection has gone, and the lock with it.
func lockElsewhere(ctx context.Context, db *pgxpool.Pool, e ledger.Event) error {
	return pgx.BeginFunc(ctx, db, func(lock pgx.Tx) error {
		if err := exec(ctx, lock, lockEvent, e.ID); err != nil {
			return err
		}
		return atomically(ctx, db, checkThenAct, e)
	})
}

func lockThenCheck(ctx context.Context, tx conn, e ledger.Event) error {
	if err := exec(ctx, tx, lockEvent, e.ID); err != nil {
		return err
	}
	return checkThenAct(ctx, tx, e)
}

func lockIfPossible(ctx context.Context, tx conn, e ledger.Event) error {
	bestEffort(ctx, tx, func() error { return exec(ctx, tx, lockEvent, e.ID) })
	return checkThenAct(ctx, tx, e)
}

func checkIfPossible(ctx context.Context, tx conn, e ledger.Event) error {
	if err := exec(ctx, tx, lockEvent, e.ID); err != nil {
		return err
	}
	var seen bool
	bestEffort(ctx, tx, func() (err error) {
		seen, err = marked(ctx, tx, e)
		return err
	})
	if seen {
		return nil
	}
	return addAndMark(ctx, tx, e)
}

// bestEffort carries on if try fails. Should the savepoint fail too, so does the next statement.
func bestEffort(ctx context.Context, tx conn, try func() error) {
	if exec(ctx, tx, `SAVEPOINT attempt`) == nil && try() != nil {
		_ = exec(ctx, tx, `ROLLBACK TO attempt`)
	}
}
