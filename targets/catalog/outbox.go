package catalog

import (
	"context"
	"encoding/json"

	"github.com/jackc/pgx/v5"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/models/ledger"
)

// A message says nothing but that something happened.
type message struct {
	ID string `json:"id"`
}

const (
	outboxTable   = `CREATE TABLE outbox (id text PRIMARY KEY, sent boolean NOT NULL DEFAULT false);`
	counterTables = processedTable + `
CREATE TABLE counters (id text PRIMARY KEY, n int NOT NULL DEFAULT 0);
INSERT INTO counters (id) VALUES ('messages');`
)

func outboxStrategies() []Strategy {
	consumer := Strategy{Schema: counterTables, Events: encode(message{"1"}, message{"2"})}
	producer := guardedAccounts().with(outboxTable).unmodelled()
	toBus := producer.under(models.Rules{Effects: []models.Effect{
		{Name: "bus", Env: "BUS_URL", AtLeastOnce: true, Reply: json.RawMessage(`{}`)},
	}})
	bothEnds := producer.with(counterTables).under(models.Rules{Settled: `SELECT NOT EXISTS (SELECT FROM outbox WHERE NOT sent)`})
	return []Strategy{
		consumer.safe("outbox/consumer", transaction(countOnce),
			"the far end of an outbox: records the message id with its effect"),
		toBus.broken("outbox/dual-write", serving(commitThenPublish), violates(models.EffectOnce, models.Lost),
			"commits, then publishes"),
		toBus.safe("outbox/relay", serving(applyWithOutbox, relay(publish)),
			"writes the message in the same transaction; a relay publishes it"),
		bothEnds.broken("outbox/unguarded-consumer", serving(applyWithOutbox, relay(handTo(count))), violates(models.ExactlyOnce, models.Duplicated, models.Diverged),
			"a relay feeds a consumer that takes each message for new"),
		bothEnds.safe("outbox/end-to-end", serving(applyWithOutbox, relay(handTo(countOnce))),
			"a relay feeds the consumer that records message ids"),
	}
}

func count(ctx context.Context, tx conn, _ message) error {
	return exec(ctx, tx, `UPDATE counters SET n = n + 1 WHERE id = 'messages'`)
}

func countOnce(ctx context.Context, tx conn, m message) error {
	if fresh, err := firstTime(ctx, tx, m.ID); err != nil || !fresh {
		return err
	}
	return count(ctx, tx, m)
}

// commitThenPublish takes the retry of a failed publish for a duplicate.
func commitThenPublish(ctx context.Context, s *service, e ledger.Event) error {
	if seen, err := marked(ctx, s.db, e); err != nil || seen {
		return err
	}
	if err := atomically(ctx, s.db, applyOnce, e); err != nil {
		return err
	}
	return publish(ctx, s, message{e.ID})
}

func applyWithOutbox(ctx context.Context, s *service, e ledger.Event) error {
	return pgx.BeginFunc(ctx, s.db, func(tx pgx.Tx) error {
		if err := applyOnce(ctx, tx, e); err != nil {
			return err
		}
		return exec(ctx, tx, `INSERT INTO outbox (id) VALUES ($1) ON CONFLICT DO NOTHING`, e.ID)
	})
}

type sender func(context.Context, *service, message) error

// relay commits "sent" only after sending, so a message may go twice and is never lost.
func relay(send sender) round {
	return func(ctx context.Context, s *service) error {
		return pgx.BeginFunc(ctx, s.db, func(tx pgx.Tx) error {
			id, err := get[string](ctx, tx, `SELECT id FROM outbox WHERE NOT sent ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED`)
			if err != nil {
				return err
			}
			if err := send(ctx, s, message{id}); err != nil {
				return err
			}
			return exec(ctx, tx, `UPDATE outbox SET sent = true WHERE id = $1`, id)
		})
	}
}

func publish(ctx context.Context, s *service, m message) error {
	_, err := s.post(ctx, "BUS_URL", "", m)
	return err
}

// handTo plays the bus and the service beyond it, which has its own transactions.
func handTo(consume work[message]) sender {
	return func(ctx context.Context, s *service, m message) error { return atomically(ctx, s.db, consume, m) }
}
