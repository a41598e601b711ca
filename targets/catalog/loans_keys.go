package catalog

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/models/loans"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/inproc"
)

func keyStrategies() []Strategy {
	s := library().with(`CREATE TABLE idempotency_keys (key text PRIMARY KEY, response jsonb NOT NULL DEFAULT '{}');`).
		under(models.Rules{SameResponse: true})
	s.Events = encode(
		request("K", loans.Borrow, "dune", "alice"),
		request("L", loans.Borrow, "dune", "bob"),
		request("M", loans.Return, "dune", "alice"))
	return []Strategy{
		s.safe("loans/key", desk(keyWithResponse),
			"stores an idempotency key with the response, in the loan's transaction"),
		s.broken("loans/key-own-transaction", desk(keyCommittedFirst), lost(),
			"commits the key before the loan"),
		s.broken("loans/key-no-response", desk(keyWithoutResponse), violates(models.SameResponse),
			"stores the key and not the response"),
		s.broken("loans/key-no-rejection", desk(keyRolledBackOnRefusal), violates(models.SameResponse),
			"rolls the key back with a rejection"),
	}
}

// A receipt is the answer to a request.
type receipt struct {
	Loan    int64  `json:"loan,omitempty"`
	Refused string `json:"refused,omitempty"`
}

// desk attaches a consumer that answers with a receipt, and rejects what it refuses.
func desk(handle func(context.Context, *pgxpool.Pool, loans.Event) (receipt, error)) targets.Target {
	return inproc.New(func(ctx context.Context, env targets.Env) (inproc.Handler[loans.Event], error) {
		db, err := inproc.Pool(ctx, env)
		return func(ctx context.Context, e loans.Event) (any, error) {
			r, err := handle(ctx, db, e)
			if err == nil && r.Refused != "" {
				err = inproc.Reject
			}
			return r, err
		}, err
	})
}

func keyWithResponse(ctx context.Context, db *pgxpool.Pool, e loans.Event) (r receipt, err error) {
	err = pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		r, err = answerOnce(ctx, tx, e)
		return err
	})
	return r, err
}

func answerOnce(ctx context.Context, tx conn, e loans.Event) (receipt, error) {
	switch fresh, err := takeKey(ctx, tx, e); {
	case err != nil:
		return receipt{}, err
	case !fresh:
		return storedResponse(ctx, tx, e)
	}
	return serveAndStore(ctx, tx, e)
}

func keyCommittedFirst(ctx context.Context, db *pgxpool.Pool, e loans.Event) (r receipt, err error) {
	switch fresh, err := takeKey(ctx, db, e); {
	case err != nil:
		return r, err
	case !fresh:
		return storedResponse(ctx, db, e)
	}
	err = pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		r, err = serveAndStore(ctx, tx, e)
		return err
	})
	return r, err
}

func keyWithoutResponse(ctx context.Context, db *pgxpool.Pool, e loans.Event) (r receipt, err error) {
	err = pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		fresh, err := takeKey(ctx, tx, e)
		if fresh {
			r, err = serve(ctx, tx, e)
		}
		return err
	})
	return r, err
}

// keyRolledBackOnRefusal forgets a refusal, so a late repeat is decided afresh.
func keyRolledBackOnRefusal(ctx context.Context, db *pgxpool.Pool, e loans.Event) (r receipt, err error) {
	err = pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		if r, err = answerOnce(ctx, tx, e); err == nil && r.Refused != "" {
			return inproc.Reject
		}
		return err
	})
	return r, err
}

func takeKey(ctx context.Context, db conn, e loans.Event) (bool, error) {
	return affects(ctx, db, `INSERT INTO idempotency_keys (key) VALUES ($1) ON CONFLICT DO NOTHING`, e.ID)
}

func storedResponse(ctx context.Context, db conn, e loans.Event) (receipt, error) {
	return get[receipt](ctx, db, `SELECT response FROM idempotency_keys WHERE key = $1`, e.ID)
}

func serveAndStore(ctx context.Context, tx conn, e loans.Event) (receipt, error) {
	r, err := serve(ctx, tx, e)
	if err != nil {
		return r, err
	}
	return r, exec(ctx, tx, `UPDATE idempotency_keys SET response = $2 WHERE key = $1`, e.ID, r)
}

// serve is the library's own logic, which knows nothing of repeats.
func serve(ctx context.Context, tx conn, e loans.Event) (receipt, error) {
	if e.Action == loans.Return {
		return takeBack(ctx, tx, e)
	}
	free, err := affects(ctx, tx, `UPDATE books SET status = 'on_loan' WHERE id = $1 AND status = 'available'`, e.Book)
	if err != nil || !free {
		return receipt{Refused: "the book is out"}, err
	}
	id, err := openLoan(ctx, tx, e)
	return receipt{Loan: id}, err
}

func takeBack(ctx context.Context, tx conn, e loans.Event) (receipt, error) {
	had, err := affects(ctx, tx, `UPDATE loans SET returned = true WHERE book = $1 AND member = $2 AND NOT returned`, e.Book, e.Member)
	if err != nil || !had {
		return receipt{Refused: "no such loan"}, err
	}
	if err := exec(ctx, tx, `UPDATE books SET status = 'available' WHERE id = $1`, e.Book); err != nil {
		return receipt{}, err
	}
	return receipt{}, exec(ctx, tx, `UPDATE members SET open_loans = open_loans - 1 WHERE id = $1`, e.Member)
}
