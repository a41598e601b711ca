package catalog

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/models/ledger"
	"github.com/redeliver/redeliver/targets/inproc"
)

const claimsTable = `CREATE TABLE claims (
	event      text PRIMARY KEY,
	done       boolean NOT NULL DEFAULT false,
	claimed_at timestamptz NOT NULL DEFAULT now()
);`

func timeStrategies() []Strategy {
	retaining := func(period string) Strategy {
		return guardedAccounts().under(models.Rules{MaxDelay: 72 * time.Hour, Chores: []models.Chore{
			{Name: "retention", SQL: `DELETE FROM applied WHERE at < now() - interval '` + period + `'`},
		}})
	}
	claims := accounts().with(claimsTable)
	stalling := claims.under(models.Rules{MaxDelay: time.Hour})
	reaped := claims.under(models.Rules{Chores: []models.Chore{
		{Name: "reaper", SQL: `DELETE FROM claims WHERE NOT done AND claimed_at < now() - interval '5 minutes'`},
	}})
	const (
		forGood  = `INSERT INTO claims (event) VALUES ($1) ON CONFLICT DO NOTHING`
		expiring = `INSERT INTO claims (event) VALUES ($1) ON CONFLICT (event) DO UPDATE SET claimed_at = now()
			WHERE NOT claims.done AND claims.claimed_at < now() - interval '5 minutes'`
	)
	return []Strategy{
		retaining("1 day").broken("time/short-retention", transaction(applyOnce), duplicated(),
			"keeps markers for a day, while a duplicate can come after three"),
		retaining("7 days").safe("time/long-retention", transaction(applyOnce),
			"keeps markers for a week"),
		claims.broken("time/claim-never-expires", inproc.Pgx(claimBy(forGood, completeIfOpen)), violates(models.Completes, models.Stuck),
			"commits an in-progress claim that nothing ever releases"),
		stalling.broken("time/claim-unfenced", inproc.Pgx(claimBy(expiring, complete)), duplicated(),
			"a retry takes over a claim that is five minutes old, and the first holder finishes too"),
		stalling.safe("time/claim-expires", inproc.Pgx(claimBy(expiring, completeIfOpen)),
			"only the holder that closes the claim applies the event"),
		reaped.safe("time/claim-reaped", inproc.Pgx(claimBy(forGood, completeIfOpen)),
			"a reaper deletes claims that are five minutes old"),
	}
}

var errBusy = errors.New("in progress elsewhere")

// claimBy works on an event only if the statement claims it. A claim that
// someone else holds is a nack until it is done.
func claimBy(claim string, apply work[ledger.Event]) handler[ledger.Event] {
	return func(ctx context.Context, db *pgxpool.Pool, e ledger.Event) error {
		switch mine, err := affects(ctx, db, claim, e.ID); {
		case err != nil:
			return err
		case mine:
			return atomically(ctx, db, apply, e)
		}
		done, err := get[bool](ctx, db, `SELECT done FROM claims WHERE event = $1`, e.ID)
		if err == nil && !done {
			return errBusy
		}
		return err
	}
}

func complete(ctx context.Context, tx conn, e ledger.Event) error {
	if err := addDelta(ctx, tx, e); err != nil {
		return err
	}
	return exec(ctx, tx, `UPDATE claims SET done = true WHERE event = $1`, e.ID)
}

// completeIfOpen lets only one holder finish, as the claim may have changed hands.
func completeIfOpen(ctx context.Context, tx conn, e ledger.Event) error {
	switch open, err := affects(ctx, tx, `UPDATE claims SET done = true WHERE event = $1 AND NOT done`, e.ID); {
	case err != nil:
		return err
	case !open:
		return errBusy
	}
	return addDelta(ctx, tx, e)
}
