package catalog

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/models/ledger"
	"github.com/redeliver/redeliver/targets/inproc"
)

const accountsTable = `CREATE TABLE accounts (
	id      text PRIMARY KEY,
	balance bigint NOT NULL DEFAULT 0,
	version int NOT NULL DEFAULT 0
);`

const guardTable = `CREATE TABLE applied (
	account text NOT NULL,
	event   text NOT NULL,
	delta   bigint NOT NULL,
	at      timestamptz NOT NULL DEFAULT now(),
	PRIMARY KEY (account, event)
);`

// accounts is the ledger's tables, events and model, with no consumer yet.
func accounts() Strategy {
	return Strategy{
		Schema:  accountsTable,
		Rows:    insertIDs("accounts", ledger.Accounts()),
		Events:  encode(ledger.Number(ledger.Event{Account: "alice", Delta: 10}, ledger.Event{Account: "alice", Delta: 25})...),
		Streams: encodeStreams(ledger.Streams()),
		Model:   encodeModel(ledger.Model()),
	}
}

func guardedAccounts() Strategy { return accounts().with(guardTable) }

func guardStrategies() []Strategy {
	guarded := guardedAccounts()
	return []Strategy{
		accounts().broken("ledger/unguarded", autocommit(addDelta), duplicated(),
			"adds the delta, with no guard"),
		guarded.safe("ledger/guard-table", transaction(applyOnce),
			"records the event under a unique key, in the delta's transaction"),
		guarded.safe("ledger/guard-statement", autocommit(applyInOneStatement),
			"the same in one statement, which needs no transaction"),
		guarded.broken("ledger/check-then-act", transaction(checkThenAct), duplicated(),
			"looks for the marker, then writes"),
		guarded.broken("ledger/marker-first", autocommit(applyOnce), lost(),
			"commits the marker, then the delta"),
		guarded.broken("ledger/effect-first", inproc.Pgx(effectFirst), duplicated(),
			"commits the delta, then the marker"),
		accounts().under(models.Rules{PerKey: true}).broken("ledger/absolute", autocommit(setBalance), lost(),
			"writes the new balance, with no guard"),
	}
}

func addDelta(ctx context.Context, db conn, e ledger.Event) error {
	return exec(ctx, db, `UPDATE accounts SET balance = balance + $2 WHERE id = $1`, e.Account, e.Delta)
}

func setBalance(ctx context.Context, db conn, e ledger.Event) error {
	return exec(ctx, db, `UPDATE accounts SET balance = $2 WHERE id = $1`, e.Account, e.Balance)
}

// mark records the event and reports whether it is new. A concurrent copy waits
// here until the first one's transaction has ended.
func mark(ctx context.Context, db conn, e ledger.Event) (bool, error) {
	return affects(ctx, db, `INSERT INTO applied (account, event, delta) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		e.Account, e.ID, e.Delta)
}

func marked(ctx context.Context, db conn, e ledger.Event) (bool, error) {
	return get[bool](ctx, db, `SELECT EXISTS (SELECT FROM applied WHERE account = $1 AND event = $2)`, e.Account, e.ID)
}

// applyOnce is safe when db is a transaction: marker and delta commit together.
func applyOnce(ctx context.Context, db conn, e ledger.Event) error {
	if fresh, err := mark(ctx, db, e); err != nil || !fresh {
		return err
	}
	return addDelta(ctx, db, e)
}

func applyInOneStatement(ctx context.Context, db conn, e ledger.Event) error {
	return exec(ctx, db, `WITH fresh AS (
			INSERT INTO applied (account, event, delta) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING delta)
		UPDATE accounts SET balance = balance + fresh.delta FROM fresh WHERE id = $1`, e.Account, e.ID, e.Delta)
}

// checkThenAct lets two overlapping copies both find no marker.
func checkThenAct(ctx context.Context, db conn, e ledger.Event) error {
	if seen, err := marked(ctx, db, e); err != nil || seen {
		return err
	}
	return addAndMark(ctx, db, e)
}

// addAndMark trusts its caller to have checked, and so ignores what mark reports.
func addAndMark(ctx context.Context, db conn, e ledger.Event) error {
	if err := addDelta(ctx, db, e); err != nil {
		return err
	}
	_, err := mark(ctx, db, e)
	return err
}

// effectFirst keeps copies apart with the marker's own key, but the delta goes
// through the pool and commits before the marker does.
func effectFirst(ctx context.Context, db *pgxpool.Pool, e ledger.Event) error {
	return atomically(ctx, db, func(ctx context.Context, tx conn, e ledger.Event) error {
		if fresh, err := mark(ctx, tx, e); err != nil || !fresh {
			return err
		}
		return addDelta(ctx, db, e)
	}, e)
}
