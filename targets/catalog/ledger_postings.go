package catalog

import (
	"context"

	"github.com/redeliver/redeliver/models/ledger"
)

const (
	postingsTable        = `CREATE TABLE postings (event text PRIMARY KEY, account text NOT NULL, delta bigint NOT NULL);`
	keylessPostingsTable = `CREATE TABLE postings (event text NOT NULL, account text NOT NULL, delta bigint NOT NULL);`
	insertPosting        = `INSERT INTO postings (event, account, delta) VALUES ($1, $2, $3)`
)

// summedAccounts stores no balance at all.
func summedAccounts(postings string) Strategy {
	s := accounts()
	s.Schema, s.Rows = postings, ""
	return s.with(`CREATE VIEW accounts AS SELECT account AS id, sum(delta) AS balance FROM postings GROUP BY account;`)
}

func postingStrategies() []Strategy {
	return []Strategy{
		summedAccounts(postingsTable).safe("ledger/postings", autocommit(post),
			"appends a posting keyed by event id; the balance is summed on read"),
		accounts().with(postingsTable).safe("ledger/postings-total", autocommit(postAndTotal),
			"the same, with a running total guarded by the number of postings"),
		summedAccounts(keylessPostingsTable).broken("ledger/postings-not-exists", autocommit(postUnlessExists), duplicated(),
			"INSERT ... WHERE NOT EXISTS with no unique index"),
	}
}

func post(ctx context.Context, db conn, e ledger.Event) error {
	return exec(ctx, db, insertPosting+` ON CONFLICT DO NOTHING`, e.ID, e.Account, e.Delta)
}

// postAndTotal needs no transaction. Postings are only ever added, so their
// number is a version, and a total from an older snapshot cannot replace a newer one.
func postAndTotal(ctx context.Context, db conn, e ledger.Event) error {
	if err := post(ctx, db, e); err != nil {
		return err
	}
	return exec(ctx, db, `UPDATE accounts SET balance = p.total, version = p.n
		FROM (SELECT sum(delta) AS total, count(*) AS n FROM postings WHERE account = $1) p
		WHERE id = $1 AND version < p.n`, e.Account)
}

// postUnlessExists is one statement, yet two of them do not see each other's row until it commits.
func postUnlessExists(ctx context.Context, db conn, e ledger.Event) error {
	return exec(ctx, db, `INSERT INTO postings (event, account, delta) SELECT $1, $2, $3
		WHERE NOT EXISTS (SELECT FROM postings WHERE event = $1)`, e.ID, e.Account, e.Delta)
}
