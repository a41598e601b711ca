package properties

import (
	"fmt"

	"github.com/redeliver/redeliver/models"
)

// completes: every event is acked or rejected in the end, and background work drains.
func completes(h *models.History) []models.Violation {
	last, tries := map[string]models.Attempt{}, map[string]int{}
	for _, a := range h.Attempts {
		if tries[a.Event]++; !a.Moot {
			last[a.Event] = a
		}
	}
	for _, e := range h.Plan.Events {
		if a, sent := last[e.ID]; sent && !a.Answer.Outcome.Final() {
			message := fmt.Sprintf("%s was delivered %d times and its last delivery ended in %s", e.ID, tries[e.ID], a.Answer.Outcome)
			if a.Answer.Detail != "" {
				message += ": " + a.Answer.Detail
			}
			return []models.Violation{{Property: models.Completes, Kind: models.Stuck, Event: e.ID, Message: message}}
		}
	}
	if h.Undrained {
		return []models.Violation{{Property: models.Completes, Kind: models.Undrained, Message: "background work never drained"}}
	}
	return nil
}

// Completed reports whether a history satisfies completes.
func Completed(h *models.History) bool { return completes(h) == nil }
