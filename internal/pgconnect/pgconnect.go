// Package pgconnect opens the harness's own connections.
package pgconnect

import (
	"context"
	"maps"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Pgx connects with settings that make values print alike on every server and
// that no time-out of the server's can undo.
func Pgx(ctx context.Context, config *pgconn.Config) (*pgx.Conn, error) {
	own := &pgx.ConnConfig{}
	if parsed, err := pgx.ParseConfig("host=localhost sslmode=disable"); err == nil {
		own = parsed
	}
	own.Config = *config.Copy()
	maps.Copy(own.RuntimeParams, map[string]string{
		"timezone": "UTC", "datestyle": "ISO, MDY", "intervalstyle": "postgres", "client_encoding": "UTF8", "jit": "off",
		"statement_timeout": "0", "idle_in_transaction_session_timeout": "0", "default_transaction_isolation": "read committed",
	})
	return pgx.ConnectConfig(ctx, own)
}
