package shrink

import (
	"context"
	"iter"
	"slices"

	"github.com/redeliver/redeliver/models"
)

const (
	// Short is the most events that History should be given: it tries each alone.
	Short = 400
	// Long cuts a stream into no more than finest parts, and stops at enough events.
	finest = 16
	enough = 10
)

// Long shrinks a long stream until ctx ends, by large cuts only, since each try is dear.
func Long(ctx context.Context, h *models.History, fails Fails) *models.History {
	for _, smaller := range []func(models.Plan) iter.Seq[models.Plan]{stretches, calmer, shorter, calmer} {
		for gained := true; gained; {
			gained = false
			for plan := range smaller(h.Plan) {
				if ctx.Err() != nil {
					return h
				}
				if next := fails(plan); next != nil {
					h, gained = next, true
					break
				}
			}
		}
	}
	return h
}

// stretches keeps a few neighbouring events and lets them take turns. Most mistakes need
// no more. It starts where Postgres crashes, and gives up after a share of the stream.
func stretches(plan models.Plan) iter.Seq[models.Plan] {
	return func(yield func(models.Plan) bool) {
		n := len(plan.Events)
		var ends []int
		for _, f := range plan.Faults {
			if id, _, _ := f.At.Actor.Delivery(); f.How == models.OfPostgres {
				ends = append(ends, 1+slices.IndexFunc(plan.Events, func(e models.Event) bool { return e.ID == id }))
			}
		}
		for end := enough; end <= min(n, Short); end += enough {
			ends = append(ends, end)
		}
		for i := 0; i < len(ends) && n > enough; i++ {
			kept := withoutEvents(plan, slices.Concat(plan.Events[:max(ends[i]-enough, 0)], plan.Events[ends[i]:]))
			// What it then forgets shows only if an event comes again.
			if kept.Free = 0; kept.RestartsPostgres() {
				kept.Deliveries = append(kept.Deliveries, models.Clean(kept.Events).Deliveries[0])
			}
			if !yield(kept) {
				return
			}
		}
	}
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
