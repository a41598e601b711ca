package catalog

import (
	"context"

	"github.com/redeliver/redeliver/models"
)

// An update carries the whole of a subscription, as a provider's webhook does.
type update struct {
	ID           string `json:"id"`
	Subscription string `json:"subscription"`
	Status       string `json:"status"`
	Version      int    `json:"version"`
}

func objectStrategies() []Strategy {
	loose := Strategy{
		Schema: processedTable + `
CREATE TABLE subscriptions (id bigserial PRIMARY KEY, provider_id text NOT NULL, status text NOT NULL, version int NOT NULL);`,
		Events: encode(update{"created", "sub_1", "incomplete", 1}, update{"updated", "sub_1", "active", 2}),
	}
	unique := loose.with(`ALTER TABLE subscriptions ADD UNIQUE (provider_id);`)
	converging := unique.under(models.Rules{Converges: true})
	return []Strategy{
		loose.broken("objects/find-or-create", transaction(findOrCreate), duplicated(),
			"two events about one object both find nothing and insert"),
		unique.safe("objects/upsert", transaction(upsert),
			"upserts on a unique index; safe where the last to arrive may win"),
		converging.broken("objects/stale-wins", transaction(upsert), violates(models.Converges),
			"the same, where every order must end alike"),
		converging.safe("objects/newest-wins", autocommit(upsertIfNewer),
			"upserts only over an older version"),
	}
}

const insertSubscription = `INSERT INTO subscriptions (provider_id, status, version) VALUES ($1, $2, $3)`

// findOrCreate guards against repeats of one event, which does not keep two events apart.
func findOrCreate(ctx context.Context, tx conn, u update) error {
	if fresh, err := firstTime(ctx, tx, u.ID); err != nil || !fresh {
		return err
	}
	if found, err := affects(ctx, tx, `UPDATE subscriptions SET status = $2, version = $3 WHERE provider_id = $1`,
		u.Subscription, u.Status, u.Version); err != nil || found {
		return err
	}
	return exec(ctx, tx, insertSubscription, u.Subscription, u.Status, u.Version)
}

func upsert(ctx context.Context, tx conn, u update) error {
	if fresh, err := firstTime(ctx, tx, u.ID); err != nil || !fresh {
		return err
	}
	return exec(ctx, tx, insertSubscription+` ON CONFLICT (provider_id) DO UPDATE SET status = $2, version = $3`,
		u.Subscription, u.Status, u.Version)
}

func upsertIfNewer(ctx context.Context, db conn, u update) error {
	return exec(ctx, db, insertSubscription+` ON CONFLICT (provider_id) DO UPDATE SET status = $2, version = $3
		WHERE subscriptions.version < $3`, u.Subscription, u.Status, u.Version)
}
