package shrink

import (
	"iter"
	"slices"

	"github.com/redeliver/redeliver/models"
)

const (
	// Short is the most events that History should be given: it tries each alone.
	Short = 400
	// Long cuts a stream into no more than finest parts, and stops at enough events.
	finest = 16
	enough = 16
)

// Long shrinks a long stream by large cuts only, since each try is dear.
func Long(h *models.History, fails Fails) *models.History {
	for _, smaller := range []func(models.Plan) iter.Seq[models.Plan]{calmer, shorter, calmer} {
		for gained := true; gained; {
			gained = false
			for plan := range smaller(h.Plan) {
				if next := fails(plan); next != nil {
					h, gained = next, true
					break
				}
			}
		}
	}
	return h
}

// calmer leaves out the overlap, or all faults of a sort.
func calmer(plan models.Plan) iter.Seq[models.Plan] {
	return func(yield func(models.Plan) bool) {
		serial := plan
		if serial.Free = 0; plan.Free > 0 && !yield(serial) {
			return
		}
		for _, ofPostgres := range []bool{false, true} {
			without := plan
			without.Faults = slices.DeleteFunc(slices.Clone(plan.Faults), func(f models.Fault) bool { return (f.How == models.OfPostgres) == ofPostgres })
			if len(without.Faults) < len(plan.Faults) && !yield(without) {
				return
			}
		}
	}
}

// shorter leaves out runs of events, the last first.
func shorter(plan models.Plan) iter.Seq[models.Plan] {
	return func(yield func(models.Plan) bool) {
		for parts, n := 2, len(plan.Events); parts <= finest && n > enough; parts *= 2 {
			for i := parts; i > 0; i-- {
				if !yield(withoutEvents(plan, plan.Events[n*(i-1)/parts:n*i/parts])) {
					return
				}
			}
		}
	}
}
