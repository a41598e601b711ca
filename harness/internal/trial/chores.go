package trial

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/inproc"
)

// chores is a target whose messages name chores. Their SQL thereby crosses a
// gate, and is scheduled and recorded like a delivery's.
func chores(all []models.Chore) targets.Target {
	return inproc.New(func(_ context.Context, env targets.Env) (inproc.Handler[models.Message], error) {
		return func(ctx context.Context, m models.Message) (any, error) {
			conn, err := pgconn.Connect(ctx, env.DatabaseURL)
			if err != nil {
				return nil, err
			}
			defer func() { _ = conn.Close(ctx) }()
			chore := all[slices.IndexFunc(all, func(c models.Chore) bool { return c.Name == m.ID })]
			return nil, conn.Exec(ctx, chore.SQL).Close()
		}, nil
	})
}
