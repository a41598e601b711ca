package catalog

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/models/ledger"
)

const inboxTable = `CREATE TABLE inbox (
	id      bigserial PRIMARY KEY,
	event   text NOT NULL UNIQUE,
	account text NOT NULL,
	delta   bigint NOT NULL,
	done    boolean NOT NULL DEFAULT false
);`

func workerStrategies() []Strategy {
	inbox := accounts().with(inboxTable)
	cursor := inbox.with(`CREATE TABLE reader (last_id bigint NOT NULL); INSERT INTO reader VALUES (0);`)
	leased := inbox.with(`ALTER TABLE inbox ADD leased_until timestamptz, ADD token int NOT NULL DEFAULT 0;`).
		under(models.Rules{MaxDelay: time.Hour, Settled: `SELECT NOT EXISTS (SELECT FROM inbox WHERE NOT done)`})
	return []Strategy{
		guardedAccounts().broken("workers/ack-then-work", serving(ackThenWork), lost(),
			"acks, and leaves the work to a goroutine"),
		inbox.safe("workers/inbox", serving(enqueue, takeNext),
			"stores the event before the ack; a poller applies it and marks it done in one transaction"),
		cursor.broken("workers/serial-cursor", serving(enqueue, followCursor), lost(),
			"the poller follows a serial id, and skips one that commits late"),
		leased.broken("workers/lease-unfenced", serving(enqueue, leaseAnd(finish)), duplicated(),
			"leases a job, and finishes it even after the lease has gone to another worker"),
		leased.safe("workers/lease-fenced", serving(enqueue, leaseAnd(finishIfHeld)),
			"finishes only while the job still has the lease's token"),
	}
}

func ackThenWork(ctx context.Context, s *service, e ledger.Event) error {
	go func() {
		if err := atomically(ctx, s.db, applyOnce, e); err != nil {
			s.log.Error("applying", "event", e.ID, "err", err)
		}
	}()
	return nil
}

func enqueue(ctx context.Context, s *service, e ledger.Event) error {
	return exec(ctx, s.db, `INSERT INTO inbox (event, account, delta) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		e.ID, e.Account, e.Delta)
}

func takeNext(ctx context.Context, s *service) error {
	return pgx.BeginFunc(ctx, s.db, func(tx pgx.Tx) error {
		var j job
		if err := tx.QueryRow(ctx, `SELECT id, account, delta FROM inbox WHERE NOT done ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED`).
			Scan(&j.id, &j.Account, &j.Delta); err != nil {
			return err
		}
		return finish(ctx, tx, j)
	})
}

// followCursor assumes that ids commit in the order in which they were drawn.
func followCursor(ctx context.Context, s *service) error {
	return pgx.BeginFunc(ctx, s.db, func(tx pgx.Tx) error {
		last, err := get[int64](ctx, tx, `SELECT last_id FROM reader FOR UPDATE`)
		if err != nil {
			return err
		}
		var j job
		if err := tx.QueryRow(ctx, `SELECT id, account, delta FROM inbox WHERE id > $1 ORDER BY id LIMIT 1`, last).
			Scan(&j.id, &j.Account, &j.Delta); err != nil {
			return err
		}
		if err := addDelta(ctx, tx, j.Event); err != nil {
			return err
		}
		return exec(ctx, tx, `UPDATE reader SET last_id = $1`, j.id)
	})
}

// A job is a row of the inbox. Its token counts the leases taken on it.
type job struct {
	ledger.Event
	id    int64
	token int
}

func leaseAnd(apply work[job]) round {
	return func(ctx context.Context, s *service) error {
		var j job
		if err := s.db.QueryRow(ctx, `UPDATE inbox SET leased_until = now() + interval '5 minutes', token = token + 1
			WHERE id = (SELECT id FROM inbox WHERE NOT done AND (leased_until IS NULL OR leased_until < now())
				ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)
			RETURNING id, token, account, delta`).Scan(&j.id, &j.token, &j.Account, &j.Delta); err != nil {
			return err
		}
		return atomically(ctx, s.db, apply, j)
	}
}

func finish(ctx context.Context, tx conn, j job) error {
	if err := addDelta(ctx, tx, j.Event); err != nil {
		return err
	}
	return exec(ctx, tx, `UPDATE inbox SET done = true WHERE id = $1`, j.id)
}

func finishIfHeld(ctx context.Context, tx conn, j job) error {
	if held, err := affects(ctx, tx, `UPDATE inbox SET done = true WHERE id = $1 AND token = $2`, j.id, j.token); err != nil || !held {
		return err
	}
	return addDelta(ctx, tx, j.Event)
}
