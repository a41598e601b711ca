package snapshot

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// MakeDurable lets the undo log outlive a crash of the server, and returns the
// tables that will not: the unlogged ones. It refuses one that has starting rows.
func (c *Catalog) MakeDurable(ctx context.Context, conn *pgx.Conn) (unlogged []string, err error) {
	if _, err := conn.Exec(ctx, "ALTER TABLE redeliver.log SET LOGGED"); err != nil {
		return nil, err
	}
	rows, _ := conn.Query(ctx, "SELECT oid FROM pg_class WHERE relpersistence = 'u' AND relkind = 'r' ORDER BY oid")
	oids, err := pgx.CollectRows(rows, pgx.RowTo[uint32])
	for _, oid := range oids {
		t, seeded := c.tables[oid], false
		if err := conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM "+t.quoted+")").Scan(&seeded); err != nil {
			return nil, err
		}
		if seeded {
			return nil, fmt.Errorf("a crash of Postgres would take the starting rows of the unlogged table %s for good", t.Name)
		}
		unlogged = append(unlogged, t.Name)
	}
	return unlogged, err
}

// Reconnect replaces the connections that a restart of the server has ended.
func (t *Tracker) Reconnect(ctx context.Context) error {
	_ = t.Close(ctx) // they are dead
	next, err := Open(ctx, t.config, t.catalog)
	if err == nil {
		t.conn, t.reader = next.conn, nil
	}
	return err
}
