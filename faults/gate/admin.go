package gate

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/redeliver/redeliver/internal/pgconnect"
)

// serverPatience bounds each thing that the gate asks of the server for itself.
const serverPatience = 30 * time.Second

// admin is the gate's own connection, for looking at and signalling backends.
type admin struct {
	mu   sync.Mutex
	conn *pgx.Conn
}

func connectAdmin(ctx context.Context, config *pgconn.Config) (*admin, error) {
	conn, err := pgconnect.Pgx(ctx, config)
	return &admin{conn: conn}, err
}

func (a *admin) ask(ctx context.Context, into any, sql string, args ...any) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.conn.QueryRow(ctx, sql, args...).Scan(into)
}

// writers returns the names of the database's own functions that may write.
func (a *admin) writers(ctx context.Context) (names []string, err error) {
	err = a.ask(ctx, &names, `
		SELECT coalesce(array_agg(lower(proname)), '{}') FROM pg_proc p JOIN pg_language l ON l.oid = prolang
		WHERE p.oid >= 16384 AND provolatile = 'v' AND lanname NOT IN ('c', 'internal')`)
	return names, err
}

func (a *admin) blockers(ctx context.Context, pid uint32) (pids []uint32, err error) {
	// Cancelling would close the connection, and leave nothing to end a blocked statement with.
	ctx, done := context.WithTimeout(context.WithoutCancel(ctx), serverPatience)
	defer done()
	err = a.ask(ctx, &pids, `SELECT (pg_blocking_pids($1) || pg_safe_snapshot_blocking_pids($1))::oid[]`, pid)
	return pids, err
}

func (a *admin) cancel(pid uint32) error {
	ctx, done := context.WithTimeout(context.Background(), serverPatience)
	defer done()
	return a.ask(ctx, new(bool), `SELECT pg_cancel_backend($1)`, pid)
}

// terminate ends a backend and returns once it is gone: until then it keeps its
// locks and could still commit. The server's own way of waiting takes 100ms.
func (a *admin) terminate(pid uint32) (err error) {
	ctx, done := context.WithTimeout(context.Background(), serverPatience)
	defer done()
	for alive := true; alive && err == nil; {
		err = a.ask(ctx, &alive, `
			SELECT count(pg_terminate_backend(pid)) > 0 FROM pg_stat_get_activity($1)
			WHERE datid = (SELECT oid FROM pg_database WHERE datname = current_database())`, pid)
	}
	return err
}

func (a *admin) close() error { return a.conn.Close(context.Background()) }
