package gate

import (
	"context"
	"maps"
	"slices"

	"github.com/redeliver/redeliver/internal/pgconnect"
)

// Outage calls restart, which takes the server down and brings it back. Every
// client loses its connection, new ones wait, and none of it counts as Trouble.
func (g *Gate) Outage(ctx context.Context, restart func(context.Context) error) error {
	g.backends.outage.Lock()
	defer g.backends.outage.Unlock()
	if err := g.admin.across(ctx, restart); err != nil {
		return err
	}
	g.backends.drop()
	g.mu.Lock()
	sessions := slices.Collect(maps.Values(g.sessions))
	g.mu.Unlock()
	for _, s := range sessions {
		s.abort()
	}
	return nil
}

// across keeps questions waiting during a restart, and connects again after it.
func (a *admin) across(ctx context.Context, restart func(context.Context) error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	_ = a.conn.Close(ctx)
	if err := restart(ctx); err != nil {
		return err
	}
	conn, err := pgconnect.Pgx(ctx, &a.conn.Config().Config)
	if err == nil {
		a.conn = conn
	}
	return err
}
