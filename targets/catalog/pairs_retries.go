package catalog

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/models/ledger"
)

// probeAfterError spares a redelivery when the write committed and only its reply was lost.
func probeAfterError(onError errorPolicy) handler[ledger.Event] {
	return func(ctx context.Context, db *pgxpool.Pool, e ledger.Event) error {
		failure := applyInOneStatement(ctx, db, e)
		if failure == nil {
			return nil
		}
		if committed, err := marked(ctx, db, e); err != nil || committed {
			return onError(err)
		}
		return failure
	}
}

func tryTwice(onError errorPolicy) handler[ledger.Event] {
	return func(ctx context.Context, db *pgxpool.Pool, e ledger.Event) (err error) {
		for range 2 {
			if err = applyInOneStatement(ctx, db, e); err == nil {
				return nil
			}
		}
		return onError(err)
	}
}

func retryAt(level pgx.TxIsoLevel) handler[ledger.Event] {
	return func(ctx context.Context, db *pgxpool.Pool, e ledger.Event) error {
		if err := atLevel(ctx, db, pgx.Serializable, readThenWrite, e); sqlState(err) != models.SerializationFailure {
			return err
		}
		return atLevel(ctx, db, level, readThenWrite, e)
	}
}

func parkOnError(onError errorPolicy) handler[ledger.Event] {
	return func(ctx context.Context, db *pgxpool.Pool, e ledger.Event) error {
		if err := applyInOneStatement(ctx, db, e); err != nil {
			return onError(park(ctx, db, e, err.Error()))
		}
		return nil
	}
}

func park(ctx context.Context, db conn, e ledger.Event, reason string) error {
	return exec(ctx, db, `INSERT INTO dead_letters (event, reason) VALUES ($1, $2) ON CONFLICT DO NOTHING`, e.ID, reason)
}

func onThirdAttempt(giveUp work[ledger.Event]) handler[models.Message] {
	return func(ctx context.Context, db *pgxpool.Pool, m models.Message) error {
		e := decode[ledger.Event](m.Body)
		if m.Attempt >= 3 {
			return giveUp(ctx, db, e)
		}
		return applyInOneStatement(ctx, db, e)
	}
}

func drop(context.Context, conn, ledger.Event) error { return nil }

func parkPoison(ctx context.Context, db conn, e ledger.Event) error {
	return park(ctx, db, e, "too many attempts")
}
