package inproc

import (
	"context"
	"database/sql"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redeliver/redeliver/targets"
)

// Pgx returns a target for a handler that needs nothing but a pgx pool.
func Pgx[E any](handle func(ctx context.Context, db *pgxpool.Pool, event E) error) targets.Target {
	return pooled(Pool, handle)
}

// SQL returns a target for a handler that needs nothing but a database/sql
// pool. The caller imports the driver.
func SQL[E any](driver string, handle func(ctx context.Context, db *sql.DB, event E) error) targets.Target {
	return pooled(func(ctx context.Context, env targets.Env) (*sql.DB, error) {
		db, err := sql.Open(driver, env.DatabaseURL)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = db.Close() })
		}
		return db, err
	}, handle)
}

// Pool opens a pgx pool for a factory, and closes it when the instance ends.
func Pool(ctx context.Context, env targets.Env) (*pgxpool.Pool, error) {
	db, err := pgxpool.New(ctx, env.DatabaseURL)
	if err == nil {
		context.AfterFunc(ctx, db.Close)
	}
	return db, err
}

func pooled[DB, E any](open func(context.Context, targets.Env) (DB, error), handle func(context.Context, DB, E) error) targets.Target {
	return New(func(ctx context.Context, env targets.Env) (Handler[E], error) {
		db, err := open(ctx, env)
		return func(ctx context.Context, event E) (any, error) { return nil, handle(ctx, db, event) }, err
	})
}
