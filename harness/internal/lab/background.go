package lab

import (
	"context"
	"time"

	"github.com/redeliver/redeliver/harness/internal/trial"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/properties"
)

// FollowBackground prepares to Learn again after a trial has ended in trial.ErrBackground.
func (l *Lab) FollowBackground() {
	// A poller has to be seen three times over.
	l.window = max(l.window, min(l.Habits.Lag()*7/2, 3*l.Rules.Timeout))
	l.Habits.FollowBackground()
}

// patience is how long a careful trial watches for more background work.
func (l *Lab) patience() time.Duration {
	if !l.Habits.Background() {
		return 0
	}
	return max(l.Rules.Watch, l.window)
}

// learnBackground watches an idle instance and then times a busy one. It
// returns the tables that the consumer writes with no event to handle.
func (r *Rig) learnBackground(ctx context.Context) (restless []models.Table, err error) {
	l := r.lab
	if l.timed = nil; !l.booted && !l.Habits.Background() {
		return nil, nil
	}
	if l.Traits.Queue { // a queue's upkeep is slow
		l.window = max(l.window, l.Rules.Timeout)
	}
	idle, err := r.run(ctx, models.Plan{}, trial.Options{Fresh: true, Idle: max(l.patience(), 50*time.Millisecond)})
	if err != nil || !l.Habits.Background() {
		if err == nil {
			restless = idle.State.Tables
		}
		return restless, err
	}
	if !l.Habits.Polls() { // it may begin to poll with its first event
		if _, err := r.run(ctx, models.Clean(l.Events[:1]), trial.Options{First: true, Idle: l.patience()}); err != nil {
			return nil, err
		}
	}
	for range 3 {
		lag := l.Habits.Lag()
		h, err := r.run(ctx, models.Clean(l.Events), trial.Options{Fresh: true, First: true, Probe: true, Patience: l.patience()})
		if err != nil {
			return nil, err
		}
		if !properties.Completed(h) {
			break
		}
		if l.Habits.Lag() < 2*lag+l.patience()/16 {
			l.timed = h
			break
		}
	}
	// So long a pause may be the period of a heartbeat that the idle watch was too short to see.
	if l.Habits.Lag() > l.patience()/2 && l.window < l.Rules.Timeout && l.Rules.Settled == "" {
		return nil, trial.ErrBackground
	}
	return idle.State.Tables, nil
}
