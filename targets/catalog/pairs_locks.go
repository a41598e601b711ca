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

func lockIfPossible(onError errorPolicy) work[ledger.Event] {
	return func(ctx context.Context, tx conn, e ledger.Event) error {
		if err := onError(savepoint(ctx, tx, func() error { return exec(ctx, tx, lockEvent, e.ID) })); err != nil {
			return err
		}
		return checkThenAct(ctx, tx, e)
	}
}

func checkIfPossible(onError errorPolicy) work[ledger.Event] {
	return func(ctx context.Context, tx conn, e ledger.Event) error {
		if err := exec(ctx, tx, lockEvent, e.ID); err != nil {
			return err
		}
		var seen bool
		err := savepoint(ctx, tx, func() (err error) {
			seen, err = marked(ctx, tx, e)
			return err
		})
		if err := onError(err); err != nil || seen {
			return err
		}
		return addAndMark(ctx, tx, e)
	}
}

// savepoint keeps the transaction usable if try fails.
func savepoint(ctx context.Context, tx conn, try func() error) error {
	if err := exec(ctx, tx, `SAVEPOINT attempt`); err != nil {
		return err
	}
	err := try()
	if err != nil {
		_ = exec(ctx, tx, `ROLLBACK TO attempt`) // if this fails, so does the next statement
	}
	return err
}
