package trial

import (
	"errors"
	"time"
)

// restartPostgres crashes the server under whatever is in flight. The instances
// live on, and the wait counts toward nobody's time-out.
func (t *trial) restartPostgres() {
	if t.Restart == nil {
		t.fail(errors.New("the plan restarts Postgres, which takes a server that redeliver started for that"))
		return
	}
	err := t.gate.Outage(t.ctx, t.Restart)
	if err == nil {
		err = t.tracker.Reconnect(t.ctx)
	}
	t.fail(err)
	t.now, t.stale = time.Now(), true
	if t.habits.background {
		t.owesTime, t.dirtySince = true, t.now
		t.touch()
	}
}
