package properties

import (
	"fmt"
	"slices"

	"github.com/redeliver/redeliver/models"
)

// completes: every event is acked or rejected in the end, and background work drains.
func completes(h *models.History) []models.Violation {
	if a, stuck := Stuck(h); stuck {
		tries := len(slices.DeleteFunc(slices.Clone(h.Attempts), func(other models.Attempt) bool { return other.Event != a.Event }))
		message := fmt.Sprintf("%s was delivered %d times and its last delivery ended in %s", a.Event, tries, a.Answer.Outcome)
		if a.Answer.Detail != "" {
			message += ": " + a.Answer.Detail
		}
		return []models.Violation{{Property: models.Completes, Kind: models.Stuck, Event: a.Event, Message: message}}
	}
	if h.Undrained {
		return []models.Violation{{Property: models.Completes, Kind: models.Undrained, Message: "background work never drained"}}
	}
	return nil
}

// Stuck returns the first delivery that the queue gave up on, unless a later copy got a final answer.
func Stuck(h *models.History) (models.Attempt, bool) {
	for i, a := range h.Attempts {
		if a.Abandoned && a.Event != "" && !slices.ContainsFunc(h.Attempts[i:], func(later models.Attempt) bool {
			return later.Event == a.Event && later.Answer.Outcome.Final()
		}) {
			return a, true
		}
	}
	return models.Attempt{}, false
}

// Completed reports whether a history satisfies completes.
func Completed(h *models.History) bool { return completes(h) == nil }
