package catalog

import (
	"context"
	"database/sql"

	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/lib/pq" // the driver that errors/driver-retries is about

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/models/ledger"
	"github.com/redeliver/redeliver/targets/inproc"
)

func errorStrategies() []Strategy {
	guarded := guardedAccounts()
	crossing := bank().on(encode(order{"e1", "alice", "bob", 10}, order{"e2", "bob", "alice", 25}))
	return []Strategy{
		guarded.broken("errors/logged-and-acked", serving(logAndAck), lost(),
			"logs a failed transaction and acks"),
		guarded.broken("errors/commit-rolls-back", inproc.Pgx(commitUnchecked), lost(),
			"ignores an error inside the transaction, and COMMIT answers ROLLBACK"),
		guarded.safe("errors/commit-checked", transaction(applyAndNotify),
			"the same work, with a commit that reports the rollback"),
		summedAccounts(keylessPostingsTable).broken("errors/driver-retries", inproc.SQL("postgres", postUnderLock), duplicated(),
			"checks under a lock and inserts in autocommit, which lib/pq reruns after a clean close"),
		summedAccounts(postingsTable).safe("errors/driver-retries-keyed", inproc.SQL("postgres", postByKey),
			"the insert is idempotent, so the driver may rerun it"),
		crossing.broken("errors/deadlock-swallowed", inproc.Pgx(swallowDeadlock), lost(),
			"the victim of a deadlock acks"),
		crossing.safe("errors/deadlock-retried", inproc.Pgx(retryDeadlock),
			"the victim of a deadlock runs its transaction again"),
	}
}

func logAndAck(ctx context.Context, s *service, e ledger.Event) error {
	if err := atomically(ctx, s.db, applyOnce, e); err != nil {
		s.log.Error("applying", "event", e.ID, "err", err)
	}
	return nil
}

// applyAndNotify treats the notification as optional, but its failure aborts the transaction.
func applyAndNotify(ctx context.Context, tx conn, e ledger.Event) error {
	if err := applyOnce(ctx, tx, e); err != nil {
		return err
	}
	_ = exec(ctx, tx, `SELECT pg_notify('balances', $1)`, e.Account)
	return nil
}

// commitUnchecked does as many drivers do: it takes any answer to COMMIT for
// success. pgx's own Commit reads the answer.
func commitUnchecked(ctx context.Context, db *pgxpool.Pool, e ledger.Event) error {
	return db.AcquireFunc(ctx, func(c *pgxpool.Conn) error {
		if err := exec(ctx, c, `BEGIN`); err != nil {
			return err
		}
		if err := applyAndNotify(ctx, c, e); err != nil {
			return err // the pool closes a connection that is left in a transaction
		}
		return exec(ctx, c, `COMMIT`)
	})
}

// postUnderLock inserts at most once for all it knows. The second row is the driver's.
func postUnderLock(ctx context.Context, db *sql.DB, e ledger.Event) error {
	lock, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Rollback() }()
	if _, err := lock.ExecContext(ctx, lockEvent, e.ID); err != nil {
		return err
	}
	var seen bool
	if err := lock.QueryRowContext(ctx, `SELECT EXISTS (SELECT FROM postings WHERE event = $1)`, e.ID).Scan(&seen); err != nil || seen {
		return err
	}
	_, err = db.ExecContext(ctx, insertPosting, e.ID, e.Account, e.Delta)
	return err
}

func postByKey(ctx context.Context, db *sql.DB, e ledger.Event) error {
	_, err := db.ExecContext(ctx, insertPosting+` ON CONFLICT DO NOTHING`, e.ID, e.Account, e.Delta)
	return err
}

// swallowDeadlock takes a deadlock to mean that another worker has the same event.
func swallowDeadlock(ctx context.Context, db *pgxpool.Pool, o order) error {
	if err := atomically(ctx, db, transfer, o); sqlState(err) != models.DeadlockDetected {
		return err
	}
	return nil
}

func retryDeadlock(ctx context.Context, db *pgxpool.Pool, o order) error {
	for {
		if err := atomically(ctx, db, transfer, o); sqlState(err) != models.DeadlockDetected {
			return err
		}
	}
}
