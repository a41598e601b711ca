package catalog

import (
	"context"

	"github.com/redeliver/redeliver/models/ledger"
)

// An order moves money between two accounts. One that names none asks for an
// audit, which records the sum of all balances.
type order struct {
	ID     string `json:"id"`
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
	Amount int64  `json:"amount,omitempty"`
}

func (o order) audit() bool { return o.From == "" && o.To == "" }

func (o order) debit() ledger.Event  { return ledger.Event{ID: o.ID, Account: o.From, Delta: -o.Amount} }
func (o order) credit() ledger.Event { return ledger.Event{ID: o.ID, Account: o.To, Delta: o.Amount} }

// bank is for consumers that touch two rows. It has no model.
func bank() Strategy {
	return Strategy{
		Schema: accountsTable,
		Rows:   `INSERT INTO accounts (id, balance) VALUES ('alice', 100), ('bob', 100);`,
		Events: encode(order{"transfer", "alice", "bob", 10}, order{ID: "audit"}),
	}.with(processedTable).with(`CREATE TABLE audits (id text PRIMARY KEY, total bigint NOT NULL);`)
}

// transfer locks the payer first, so two transfers in opposite directions can deadlock.
func transfer(ctx context.Context, tx conn, o order) error {
	if fresh, err := firstTime(ctx, tx, o.ID); err != nil || !fresh {
		return err
	}
	if err := addDelta(ctx, tx, o.debit()); err != nil {
		return err
	}
	return addDelta(ctx, tx, o.credit())
}

func recordAudit(ctx context.Context, db conn, o order, total int64) error {
	return exec(ctx, db, `INSERT INTO audits (id, total) VALUES ($1, $2) ON CONFLICT DO NOTHING`, o.ID, total)
}

func balanceOf(ctx context.Context, db conn, account string) (int64, error) {
	return get[int64](ctx, db, `SELECT balance FROM accounts WHERE id = $1`, account)
}
