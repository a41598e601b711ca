package catalog

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/models/ledger"
	"github.com/redeliver/redeliver/targets/inproc"
)

func versionStrategies() []Strategy {
	inOrder := models.Rules{PerKey: true}
	deposit := ledger.Event{ID: "e1", Account: "alice", Delta: 10, Version: 1, Balance: 10}
	rivals := encode(deposit, ledger.Event{ID: "e2", Account: "alice", Delta: 25, Version: 1, Balance: 25})
	fees := guardedAccounts().on(encode(deposit, ledger.Event{ID: "fee", Account: "alice", Delta: -3}))
	return []Strategy{
		accounts().under(inOrder).safe("ledger/version-in-order", autocommit(setIfNext),
			"writes the balance if the version is the next; each account's events come in order"),
		accounts().broken("ledger/version-unordered", autocommit(setIfNext), lost(),
			"the same with no order: an early version is acked and dropped"),
		accounts().safe("ledger/version-nacks-gap", autocommit(setOrNack),
			"nacks a version that comes early"),
		accounts().on(rivals).broken("ledger/version-two-producers", autocommit(setOrNack), lost(),
			"two producers claim one version, and the second is taken for a duplicate"),
		guardedAccounts().on(rivals).safe("ledger/version-retries-conflict", inproc.Pgx(retryConflicts),
			"tells duplicates by event id, and retries a conflict on the new version"),
		fees.broken("ledger/version-ignored", inproc.Pgx(besideFees(applyOnce)), lost(),
			"a second writer changes the balance and leaves the version alone"),
		fees.safe("ledger/version-respected", inproc.Pgx(besideFees(applyAndBump)),
			"the second writer moves the version too"),
	}
}

func setIfNext(ctx context.Context, db conn, e ledger.Event) error {
	return exec(ctx, db, `UPDATE accounts SET balance = $2, version = $3 WHERE id = $1 AND version = $3 - 1`,
		e.Account, e.Balance, e.Version)
}

// setOrNack acks only once the account has reached the event's version.
func setOrNack(ctx context.Context, db conn, e ledger.Event) error {
	if err := setIfNext(ctx, db, e); err != nil {
		return err
	}
	version, err := get[int](ctx, db, `SELECT version FROM accounts WHERE id = $1`, e.Account)
	if err == nil && version < e.Version {
		return fmt.Errorf("version %d came while the account is at %d", e.Version, version)
	}
	return err
}

var errConflict = errors.New("the row changed since it was read")

// retryConflicts is optimistic locking. Each conflict is another writer's commit, so the loop ends.
func retryConflicts(ctx context.Context, db *pgxpool.Pool, e ledger.Event) error {
	for {
		if err := atomically(ctx, db, compareAndSet, e); !errors.Is(err, errConflict) {
			return err
		}
	}
}

func compareAndSet(ctx context.Context, tx conn, e ledger.Event) error {
	if fresh, err := mark(ctx, tx, e); err != nil || !fresh {
		return err
	}
	var balance, version int64
	if err := tx.QueryRow(ctx, `SELECT balance, version FROM accounts WHERE id = $1`, e.Account).Scan(&balance, &version); err != nil {
		return err
	}
	set, err := affects(ctx, tx, `UPDATE accounts SET balance = $2, version = version + 1 WHERE id = $1 AND version = $3`,
		e.Account, balance+e.Delta, version)
	if err == nil && !set {
		return errConflict
	}
	return err
}

// besideFees gives events with no version to a second writer.
func besideFees(chargeFee work[ledger.Event]) handler[ledger.Event] {
	return func(ctx context.Context, db *pgxpool.Pool, e ledger.Event) error {
		if e.Version == 0 {
			return atomically(ctx, db, chargeFee, e)
		}
		return retryConflicts(ctx, db, e)
	}
}

func applyAndBump(ctx context.Context, tx conn, e ledger.Event) error {
	if fresh, err := mark(ctx, tx, e); err != nil || !fresh {
		return err
	}
	return exec(ctx, tx, `UPDATE accounts SET balance = balance + $2, version = version + 1 WHERE id = $1`, e.Account, e.Delta)
}
