package soak

import (
	"fmt"
	"io"
	"iter"

	"github.com/redeliver/redeliver/models"
)

// behaviours yields what a history shows of the consumer, each with the index of
// its step: how the step went, after which of its actor's own, and just after
// whose. Values are left out, so there are only so many.
func behaviours(h *models.History) iter.Seq2[int, uint64] {
	return func(yield func(int, uint64) bool) {
		var previous models.Step
		own := map[models.Actor]string{}
		for i, s := range h.Steps {
			event, attempt, _ := s.Actor.Delivery()
			this := outcome(s)
			shown := []string{this, fmt.Sprint(own[s.Actor], "\nthen\n", this, min(attempt, 3))}
			if other, _, _ := previous.Actor.Delivery(); s.Gated() && previous.Gated() && previous.Actor != s.Actor {
				shown = append(shown, fmt.Sprint(outcome(previous), "\nbeside\n", this, other == event))
			}
			for _, text := range shown {
				if !yield(i, hash(func(w io.Writer) { _, _ = io.WriteString(w, text) })) {
					return
				}
			}
			own[s.Actor], previous = this, s
		}
	}
}

func outcome(s models.Step) string {
	what := s.Fingerprint
	if s.Kind == models.Answered || s.Kind == models.Died {
		what = s.Text
	}
	var struck models.FaultKind
	if len(s.Faults) > 0 {
		struck = s.Faults[0].Kind
	}
	return fmt.Sprintln(s.Kind, what, min(s.Rows, 1), s.Code, s.Committed, s.BlockedBy != "", struck)
}
