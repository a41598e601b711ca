package lab

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/redeliver/redeliver/harness/internal/trial"
	"github.com/redeliver/redeliver/models"
)

// Background work runs in real time, so that a consumer's clean runs can
// outlast the budget. This file keeps them from waiting longer than they must.

// paced tells a trial how far its plan follows the run that timed the background work.
// No run that confirms a violation is paced.
func (l *Lab) paced(plan models.Plan, o trial.Options) trial.Options {
	if l.timed == nil || plan.Free+len(plan.Turns) > 0 || !inOneGo(l.timed) {
		return o
	}
	for i, e := range l.Events[:min(len(l.Events), len(plan.Events), len(plan.Deliveries))] {
		if !slices.Equal(plan.Deliveries[i].Events, []string{e.ID}) || plan.Events[i].ID != e.ID || !bytes.Equal(plan.Events[i].Body, e.Body) {
			break
		}
		o.Timed++
	}
	return o
}

// inOneGo reports whether the work that followed each delivery had no pause to speak of, once it had begun.
func inOneGo(h *models.History) bool {
	var last time.Duration
	for _, s := range h.Steps {
		if _, worker := s.Actor.Worker(); worker && s.Gated() {
			if last > 0 && s.At-last > 50*time.Millisecond {
				return false
			}
			last = s.At
		} else if s.Kind == models.Sent {
			last = 0
		}
	}
	return true
}

// cleanRuns are the runs of the sample events that Learn compares. One that is nil has still to be made.
type cleanRuns struct{ first, shifted, warm *models.History }

// runClean makes the first run, and the others beside it if they would mostly wait.
// Those that fail are left for later, when their errors can be told.
func (r *Rig) runClean(ctx context.Context, o trial.Options) (runs cleanRuns, err error) {
	l, clean := r.lab, models.Clean(r.lab.Events)
	var beside sync.WaitGroup
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if l.timed != nil && time.Duration(len(l.Events))*l.Habits.Wait() > time.Second && !l.spec.Alone && l.HasRoom() {
		used, other := *r, l.Rig()
		*r = *l.Rig()
		beside.Go(func() {
			if !l.Habits.Cold() {
				runs.warm = onlyIfRun(used.run(ctx, clean, l.paced(clean, trial.Options{})))
			}
			_ = used.Close()
		})
		beside.Go(func() {
			time.Sleep(time.Second) // so that it reads other times
			runs.shifted = onlyIfRun(other.undisturbed(ctx, clean, l.paced(clean, l.probing(true, true))))
			_ = other.Close()
		})
	}
	first, err := r.undisturbed(ctx, clean, l.paced(clean, o))
	if err != nil {
		stop()
	}
	beside.Wait()
	runs.first = first
	return runs, err
}

func onlyIfRun(h *models.History, err error) *models.History {
	if err != nil {
		return nil
	}
	return h
}
