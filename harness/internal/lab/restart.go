package lab

import (
	"context"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/redeliver/redeliver/models"
)

// restarts keeps a crash of the server away from the trials of other rigs.
type restarts struct {
	sync.RWMutex
	count int
}

// allowRestarts prepares the template of a lab whose server can be crashed. A
// crash empties unlogged tables by design, so those are not compared.
func (l *Lab) allowRestarts(ctx context.Context, conn *pgx.Conn) error {
	if !l.server.Durable() {
		return nil
	}
	unlogged, err := l.Catalog.MakeDurable(ctx, conn)
	l.Restart, l.Rules.Ignore = l.server.Crash, slices.Concat(l.spec.Rules.Ignore, unlogged)
	return err
}

// admit waits until a plan may run, and gives up a rig that has been through a crash. Call leave after the trial.
func (r *Rig) admit(plan models.Plan) (leave func()) {
	restarts := &r.lab.restarts
	if plan.RestartsPostgres() {
		restarts.Lock()
		leave = func() { restarts.count++; restarts.Unlock() }
	} else {
		restarts.RLock()
		leave = restarts.RUnlock
	}
	if r.restarts != restarts.count {
		_ = r.Close() // its connections are dead
		r.restarts = restarts.count
	}
	return leave
}
