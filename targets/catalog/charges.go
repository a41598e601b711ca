package catalog

import (
	"context"
	"crypto/rand"
	"encoding/json"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/models/ledger"
)

func chargeStrategies() []Strategy {
	s := Strategy{
		Schema: `CREATE TABLE charges (event text PRIMARY KEY, provider_id text NOT NULL);`,
		Events: accounts().Events,
		Rules: models.Rules{Effects: []models.Effect{
			{Name: "payments", Env: "PAYMENTS_URL", DedupeHeader: "Idempotency-Key", Reply: json.RawMessage(`{"id": "ch_${CALL}"}`)},
		}},
	}
	twice := violates(models.EffectOnce, models.Duplicated)
	return []Strategy{
		s.broken("charges/no-key", serving(chargeUnder(func(ledger.Event) string { return "" })), twice,
			"charges, then records the charge"),
		s.broken("charges/fresh-key", serving(chargeUnder(func(ledger.Event) string { return rand.Text() })), twice,
			"sends an idempotency key, drawn anew for each attempt"),
		s.safe("charges/stable-key", serving(chargeUnder(func(e ledger.Event) string { return e.ID })),
			"sends the event id as the idempotency key"),
	}
}

// chargeUnder cannot commit the call with its record, so only the provider can
// tell a repeat, and only by the key.
func chargeUnder(key func(ledger.Event) string) func(context.Context, *service, ledger.Event) error {
	return func(ctx context.Context, s *service, e ledger.Event) error {
		if paid, err := get[bool](ctx, s.db, `SELECT EXISTS (SELECT FROM charges WHERE event = $1)`, e.ID); err != nil || paid {
			return err
		}
		id, err := s.post(ctx, "PAYMENTS_URL", key(e), map[string]any{"customer": e.Account, "amount": e.Delta})
		if err != nil {
			return err
		}
		return exec(ctx, s.db, `INSERT INTO charges (event, provider_id) VALUES ($1, $2) ON CONFLICT DO NOTHING`, e.ID, id)
	}
}
