package catalog

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/inproc"
)

// A conn is a pool, on which each statement commits by itself, or a transaction.
type conn interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// work is what a consumer does about one event.
type work[E any] func(ctx context.Context, db conn, event E) error

// A handler is a consumer that opens its own transactions.
type handler[E any] func(ctx context.Context, db *pgxpool.Pool, event E) error

// autocommit attaches a consumer whose statements each commit by themselves.
func autocommit[E any](do work[E]) targets.Target {
	return inproc.Pgx(func(ctx context.Context, db *pgxpool.Pool, e E) error { return do(ctx, db, e) })
}

// transaction attaches a consumer whose statements share one transaction.
func transaction[E any](do work[E]) targets.Target { return isolated("", do) }

// isolated is transaction at a given level. A serialization failure is a nack.
func isolated[E any](level pgx.TxIsoLevel, do work[E]) targets.Target {
	return inproc.Pgx(func(ctx context.Context, db *pgxpool.Pool, e E) error {
		return atLevel(ctx, db, level, do, e)
	})
}

// atomically does the work in a transaction of its own.
func atomically[E any](ctx context.Context, db *pgxpool.Pool, do work[E], e E) error {
	return atLevel(ctx, db, "", do, e)
}

func atLevel[E any](ctx context.Context, db *pgxpool.Pool, level pgx.TxIsoLevel, do work[E], e E) error {
	return pgx.BeginTxFunc(ctx, db, pgx.TxOptions{IsoLevel: level}, func(tx pgx.Tx) error { return do(ctx, tx, e) })
}

// exec runs a statement.
func exec(ctx context.Context, db conn, sql string, args ...any) error {
	_, err := db.Exec(ctx, sql, args...)
	return err
}

// affects runs a statement and reports whether it changed a row.
func affects(ctx context.Context, db conn, sql string, args ...any) (bool, error) {
	tag, err := db.Exec(ctx, sql, args...)
	return tag.RowsAffected() > 0, err
}

// get returns the one value that a query selects.
func get[T any](ctx context.Context, db conn, sql string, args ...any) (value T, err error) {
	err = db.QueryRow(ctx, sql, args...).Scan(&value)
	return value, err
}

const processedTable = `CREATE TABLE processed (id text PRIMARY KEY);`

// firstTime records an id and reports whether it is new.
func firstTime(ctx context.Context, db conn, id string) (bool, error) {
	return affects(ctx, db, `INSERT INTO processed (id) VALUES ($1) ON CONFLICT DO NOTHING`, id)
}

// sqlState returns the SQLSTATE of an error, or "" if Postgres did not send it.
func sqlState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}
