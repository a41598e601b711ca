package catalog

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/models/ledger"
)

// isolationStrategies are three anomalies of the Hermitage suite
// (github.com/ept/hermitage). Their verdicts are its results for PostgreSQL.
func isolationStrategies() []Strategy {
	withdrawals := bank().on(encode(order{ID: "e1", From: "alice", Amount: 150}, order{ID: "e2", From: "bob", Amount: 150}))
	skewed := violates(models.ExactlyOnce, models.Diverged)
	return slices.Concat(
		atEachLevel(guardedAccounts(), "lost-update", readThenWrite, lost(), pgx.RepeatableRead,
			"reads a balance and writes back the sum"),
		atEachLevel(bank(), "read-skew", transferOrAudit, skewed, pgx.RepeatableRead,
			"an audit reads two balances beside a transfer"),
		atEachLevel(withdrawals, "write-skew", withdrawIfCovered, skewed, pgx.Serializable,
			"two withdrawals each check the sum of both accounts"),
	)
}

// atEachLevel expects the anomaly at the levels below safeFrom.
func atEachLevel[E any](s Strategy, anomaly string, do work[E], want Expectation, safeFrom pgx.TxIsoLevel, summary string) (cells []Strategy) {
	safe := false
	for _, level := range []pgx.TxIsoLevel{pgx.ReadCommitted, pgx.RepeatableRead, pgx.Serializable} {
		name := "isolation/" + anomaly + "-" + strings.ReplaceAll(string(level), " ", "-")
		about := summary + ", at " + strings.ToUpper(string(level))
		if safe = safe || level == safeFrom; safe {
			cells = append(cells, s.safe(name, isolated(level, do), about))
		} else {
			cells = append(cells, s.broken(name, isolated(level, do), want, about))
		}
	}
	return cells
}

func readThenWrite(ctx context.Context, tx conn, e ledger.Event) error {
	if fresh, err := mark(ctx, tx, e); err != nil || !fresh {
		return err
	}
	balance, err := balanceOf(ctx, tx, e.Account)
	if err != nil {
		return err
	}
	e.Balance = balance + e.Delta
	return setBalance(ctx, tx, e)
}

func transferOrAudit(ctx context.Context, tx conn, o order) error {
	if !o.audit() {
		return transfer(ctx, tx, o)
	}
	var total int64
	for _, account := range ledger.Accounts() {
		balance, err := balanceOf(ctx, tx, account)
		if err != nil {
			return err
		}
		total += balance
	}
	return recordAudit(ctx, tx, o, total)
}

// withdrawIfCovered lets either account go negative while the two together do not.
func withdrawIfCovered(ctx context.Context, tx conn, o order) error {
	if fresh, err := firstTime(ctx, tx, o.ID); err != nil || !fresh {
		return err
	}
	if covered, err := get[bool](ctx, tx, `SELECT sum(balance) >= $1 FROM accounts`, o.Amount); err != nil || !covered {
		return err
	}
	return addDelta(ctx, tx, o.debit())
}
