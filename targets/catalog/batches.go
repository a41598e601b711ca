package catalog

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/models/ledger"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/inproc"
)

func batchStrategies() []Strategy {
	batched := models.Rules{Batch: 3}
	notices := Strategy{
		Schema: `CREATE TABLE notices (id uuid PRIMARY KEY, account text NOT NULL, amount bigint NOT NULL);`,
		Events: accounts().Events, Rules: batched,
	}
	postings := summedAccounts(postingsTable).under(batched)
	return []Strategy{
		notices.broken("batches/minted-ids", batches(notify(`gen_random_uuid()`)), duplicated(),
			"ON CONFLICT DO NOTHING on ids that the worker mints"),
		notices.safe("batches/derived-ids", batches(notify(`md5(event)::uuid`)),
			"derives each row's id from its event"),
		postings.broken("batches/duplicate-acks-all", batches(postOrSkipAll), lost(),
			"takes one unique violation to mean that the whole batch was seen"),
		postings.safe("batches/duplicate-skipped", batches(postNew),
			"skips duplicates row by row, and acks the batch whole"),
		guardedAccounts().under(batched).safe("batches/each-acked", batches(applyEach),
			"gives each message its own transaction and its own answer"),
	}
}

type batchHandler = handler[[]ledger.Event]

func batches(handle batchHandler) targets.Target {
	return inproc.NewBatch(func(ctx context.Context, env targets.Env) (inproc.BatchHandler[ledger.Event], error) {
		db, err := inproc.Pool(ctx, env)
		return func(ctx context.Context, events []ledger.Event) error { return handle(ctx, db, events) }, err
	})
}

// fromBatch reads the JSON array of events in $1 as rows. They are sorted so
// that overlapping batches take their locks in one order.
const fromBatch = ` FROM (SELECT id AS event, account, delta
	FROM jsonb_to_recordset($1) AS e (id text, account text, delta bigint) ORDER BY id) batch`

func notify(rowID string) batchHandler {
	return func(ctx context.Context, db *pgxpool.Pool, events []ledger.Event) error {
		return exec(ctx, db, `INSERT INTO notices SELECT `+rowID+`, account, delta`+fromBatch+` ON CONFLICT DO NOTHING`, events)
	}
}

const uniqueViolation = "23505"

func postOrSkipAll(ctx context.Context, db *pgxpool.Pool, events []ledger.Event) error {
	err := exec(ctx, db, `INSERT INTO postings SELECT event, account, delta`+fromBatch, events)
	if sqlState(err) == uniqueViolation {
		return nil
	}
	return err
}

func postNew(ctx context.Context, db *pgxpool.Pool, events []ledger.Event) error {
	return exec(ctx, db, `INSERT INTO postings SELECT event, account, delta`+fromBatch+` ON CONFLICT DO NOTHING`, events)
}

func applyEach(ctx context.Context, db *pgxpool.Pool, events []ledger.Event) error {
	answers := make(inproc.Each, len(events))
	for i, e := range events {
		answers[i] = atomically(ctx, db, applyOnce, e)
	}
	return answers
}
