package postgres

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// marker is the comment on each of our databases. Without it a database is not ours, whatever its name.
const marker = "Made by redeliver, and dropped once its run has ended."

// A claim tells other runs that this one is alive. It is an advisory lock whose
// key is in the name of each of the run's databases.
type claim struct {
	key     int64
	release func()
}

func newClaim(ctx context.Context, config *pgconn.Config) (*claim, error) {
	c := &claim{key: rand.Int64()}
	conn, err := c.lock(ctx, config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		c.keep(ctx, conn, config)
	}()
	c.release = func() { cancel(); <-done }
	return c, nil
}

func (c *claim) name(n int) string { return fmt.Sprintf("redeliver_%016x_%d", c.key, n) }

func (c *claim) lock(ctx context.Context, config *pgconn.Config) (*pgconn.PgConn, error) {
	conn, err := pgconn.ConnectConfig(ctx, config.Copy())
	if err != nil {
		return nil, err
	}
	err = conn.Exec(ctx, fmt.Sprintf(`SELECT pg_advisory_lock_shared(%d);
		SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'idle_session_timeout'`, c.key)).Close()
	if err != nil {
		_ = conn.Close(ctx)
		return nil, err
	}
	return conn, nil
}

// keep holds the lock until ctx ends, and takes it again whenever its connection is lost.
func (c *claim) keep(ctx context.Context, conn *pgconn.PgConn, config *pgconn.Config) {
	for {
		if conn != nil {
			_ = conn.WaitForNotification(ctx) // none comes: this returns when the connection or ctx ends
			_ = conn.Close(context.WithoutCancel(ctx))
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(50 * time.Millisecond):
		}
		conn, _ = c.lock(ctx, config)
	}
}

// sweep drops the databases of dead runs: those with our name and marker, whose
// lock nobody holds and to which nobody is connected. It reads pg_locks since
// advisory locks are per database, and runs may have been given different ones.
// What it cannot drop is left for the next run.
func (s *Server) sweep(ctx context.Context) {
	rows, _ := s.admin.Query(ctx, `
		SELECT datname FROM pg_database d
		WHERE datname ~ '^redeliver_[0-9a-f]{16}_[0-9]+$' AND shobj_description(oid, 'pg_database') = $1
		  AND pg_get_userbyid(datdba) = current_user
		  AND NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1
		                  AND lpad(to_hex(classid::int8 << 32 | objid::int8), 16, '0') = split_part(datname, '_', 2))
		  AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE datid = d.oid AND usesysid IS NOT NULL)
		  AND now() > pg_postmaster_start_time() + interval '1 second' -- live runs are still reconnecting`, marker)
	names, _ := pgx.CollectRows(rows, pgx.RowTo[string])
	for _, name := range names {
		_, _ = s.admin.Exec(ctx, "DROP DATABASE IF EXISTS "+name)
	}
}
