package diagnosis

import (
	"slices"
	"strings"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/trace"
)

// This file explains what never took effect.

// errorSwallowed finds a final answer from a delivery whose work an error had undone.
func (e evidence) errorSwallowed() *Finding {
	for _, a := range e.Actors {
		if !e.concerns(a) || !a.Outcome().Final() || a.Lost {
			continue
		}
		failed := first(a.Steps, func(s *trace.Step) bool {
			// A broken constraint may well be how a consumer learns of a duplicate.
			transient := strings.HasPrefix(s.Code, "40") || strings.HasPrefix(s.Code, "5")
			return s.Index < a.Answer.Index && s.Gated() && (injected(s) || transient) && !s.Tx.Committed
		})
		if failed == nil || first(e.Steps[failed.Index+1:], func(s *trace.Step) bool { return s.By != nil && sameEvent(s.By, a) && retries(s, failed) }) != nil {
			continue
		}
		answered := "acked"
		if a.Outcome() == models.Reject {
			answered = "rejected the event for good"
		}
		if commit := first(a.Steps, func(s *trace.Step) bool { return s.Tx == failed.Tx && s.Verb == trace.Commit && s.Result == "ROLLBACK" }); commit != nil {
			return because(errorSwallowed, "%s failed, so Postgres answered %s with ROLLBACK. %s still %s (%s), and the event never came again.",
				failed, commit, a, answered, a.Answer)
		}
		return because(errorSwallowed, "%s failed, yet %s %s (%s), so the event never came again.", failed, a, answered, a.Answer)
	}
	return nil
}

// batchDropped finds a batch that was acked whole after a unique violation had undone it.
func (e evidence) batchDropped() *Finding {
	for _, a := range e.Actors {
		failed := first(a.Steps, func(s *trace.Step) bool { return s.Code == "23505" && s.Gated() && s.Tx.Undone })
		if len(a.Events) > 1 && e.concerns(a) && a.Outcome() == models.Ack && failed != nil && first(a.Steps, (*trace.Step).Lasts) == nil {
			return because(batchDropped, "%s met a duplicate and failed, which undid the whole batch. All of it was still acked (%s).", failed, a.Answer)
		}
	}
	return nil
}

// retries reports whether s is a second go, that held, at the transaction in which failed broke.
func retries(s, failed *trace.Step) bool {
	return s.Tx != nil && s.Tx != failed.Tx && !s.Tx.Undone && !s.Failed() && s.Fingerprint == failed.Fingerprint && s.Verb != trace.Commit ||
		s.Lasts() && first(failed.Tx.Steps, func(was *trace.Step) bool { return was.Fingerprint == s.Fingerprint }) != nil
}

// halfDone returns the last write of a that lasted before a fault stopped it, and the step where that struck.
func halfDone(a *trace.Actor) (kept, stopped *trace.Step) {
	if stopped = first(a.Steps, injected); stopped == nil {
		return nil, nil
	}
	kept = last(a.Steps, func(s *trace.Step) bool { return s.Lasts() && s.Tx.End <= stopped.Done })
	return kept, stopped
}

// turnedAway returns the step at which a later delivery met what kept had written, if it then did no work of its own.
func (e evidence) turnedAway(kept *trace.Step, outcome func(models.Outcome) bool) *trace.Step {
	return first(e.Steps[kept.Index+1:], func(s *trace.Step) bool {
		if !s.Gated() || s.By == nil || s.By == kept.By || !sameEvent(s.By, kept.By) || !touches(s, kept.Table) || s.Index < kept.Tx.End {
			return false
		}
		works := func(w *trace.Step) bool { return w.Lasts() && w.Table != kept.Table }
		return outcome(s.By.Outcome()) && first(s.By.Steps, works) == nil && first(s.By.Steps, injected) == nil
	})
}

// markerFirst finds a marker that lasted without its effect and made the retry skip the work.
func (e evidence) markerFirst() *Finding {
	for _, a := range e.Actors {
		kept, stopped := halfDone(a)
		// After a clean-up there is no telling what was left.
		if kept == nil || !e.concerns(a) || first(a.Steps, func(s *trace.Step) bool { return s.Index > stopped.Index && s.Lasts() && s.Verb != trace.Redis }) != nil {
			continue
		}
		// Of all that lasted, the marker is what the retry looked at.
		for _, marker := range a.Steps {
			if !marker.Lasts() || marker.Tx.End > kept.Tx.End {
				continue
			}
			if met := e.turnedAway(marker, models.Outcome.Final); met != nil {
				cause, work := markerBeforeEffect, "the work was done"
				if e.Property == models.EffectOnce {
					cause, work = dualWrite, "the call was made"
				} else if marker.Verb == trace.Redis {
					cause = markerInRedis
				}
				return because(cause, "%s was committed before %s, and the fault came between the two. The retry met it at %s and skipped the rest.",
					marker, work, number{met})
			}
		}
	}
	return nil
}

// ackBeforeWork finds an ack that went out with nothing stored, and a fault after it.
func (e evidence) ackBeforeWork() *Finding {
	for _, a := range e.Actors {
		if !e.concerns(a) || a.Outcome() != models.Ack || a.Lost {
			continue
		}
		tried := func(s *trace.Step) bool {
			return s.By != nil && sameEvent(s.By, a) && (s.Lasts() && s.Tx.End < a.Answer.Index || injected(s))
		}
		fault := first(e.Steps[a.Answer.Index:], func(s *trace.Step) bool {
			return s.Instance == a.Answer.Instance && (injected(s) || s.Kind == models.Died)
		})
		if fault != nil && first(e.Steps[:a.Answer.Index], tried) == nil {
			return because(ackBeforeWork, "%s was acked (%s) before anything was committed. When the fault struck at %s, no broker had a reason to send it again.",
				a, a.Answer, fault)
		}
	}
	return nil
}

// stuckClaim finds a write that outlived its interrupted owner and kept everyone else from the work.
func (e evidence) stuckClaim() *Finding {
	for _, a := range e.Actors {
		claim, stopped := halfDone(a)
		if claim == nil || !e.concerns(a) {
			continue
		}
		if a.IsWorker() {
			progress := func(s *trace.Step) bool { return s.Lasts() && s.Table == claim.Table }
			if claim.Verb == trace.Update && first(e.Steps[stopped.Index+1:], progress) == nil {
				return because(stuckClaim, "%s committed %s and was stopped before it had finished. No worker ever took that row up again.", a, claim)
			}
			continue
		}
		refused := func(o models.Outcome) bool { return !o.Final() }
		accepted := func(b *trace.Actor) bool { return sameEvent(a, b) && b.Outcome().Final() && !b.Lost }
		if met := e.turnedAway(claim, refused); met != nil && !slices.ContainsFunc(e.Actors, accepted) {
			return because(stuckClaim, "%s committed %s and was stopped before its answer. Every redelivery meets that write, as at %s, and gives up.", a, claim, number{met})
		}
	}
	return nil
}
