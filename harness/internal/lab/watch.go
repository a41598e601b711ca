package lab

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/redeliver/redeliver/harness/internal/trial"
	"github.com/redeliver/redeliver/models"
)

// Watch runs the events and then stays idle, for Rules.Watch at least and until
// done is closed, but no longer than a delivery may be silent. It returns
// trial.ErrBackground if the consumer does anything meanwhile.
func (r *Rig) Watch(ctx context.Context, done <-chan struct{}) error {
	l := r.lab
	if l.Habits.Background() {
		return nil
	}
	until, stop := context.WithTimeout(ctx, l.Rules.Timeout)
	defer stop()
	go func() {
		select {
		case <-done:
			stop()
		case <-until.Done():
		}
	}()
	h, err := r.run(ctx, models.Clean(l.Events), trial.Options{Patience: l.Rules.Watch, Until: until.Done()})
	if err == nil && len(h.Steps) > 0 {
		l.watched.Store(int64(time.Since(h.State.Clock) - h.Steps[len(h.Steps)-1].At))
	}
	return err
}

// unlessBackground returns a Doubt only after making sure that work which comes late does not explain it.
func (r *Rig) unlessBackground(ctx context.Context, err error) error {
	if _, doubt := errors.AsType[*Doubt](err); !doubt {
		return err
	}
	l := r.lab
	if l.Habits.Background() && !l.Habits.Works() && l.window < l.Rules.Timeout {
		l.Habits.Lagged(l.Rules.Timeout / 3)
		return trial.ErrBackground
	}
	done := make(chan struct{})
	defer time.AfterFunc(2*l.Rules.Watch, func() { close(done) }).Stop()
	return cmp.Or(r.Watch(ctx, done), err)
}
