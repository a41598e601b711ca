package catalog

import "context"

// A message is an event that says nothing but that it happened.
type message struct {
	ID string `json:"id"`
}

const counterTables = `CREATE TABLE processed (id text PRIMARY KEY);
CREATE TABLE counters (id text PRIMARY KEY, n int NOT NULL DEFAULT 0);`

func inboxStrategies() []Strategy {
	s := Strategy{Schema: counterTables, Rows: insertIDs("counters", []string{"messages"}), Events: encode(message{"1"}, message{"2"})}
	return []Strategy{
		s.safe("outbox/consumer", transaction(countOnce),
			"the far end of an outbox: records the message id with its effect"),
	}
}

func countOnce(ctx context.Context, tx conn, m message) error {
	if fresh, err := affects(ctx, tx, `INSERT INTO processed (id) VALUES ($1) ON CONFLICT DO NOTHING`, m.ID); err != nil || !fresh {
		return err
	}
	return exec(ctx, tx, `UPDATE counters SET n = n + 1 WHERE id = 'messages'`)
}
